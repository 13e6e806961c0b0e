#include "rules/rollup.h"

#include "model/findings.h"
#include "model/phrase.h"
#include "model/update.h"

#include <string.h>

enum {
    JOBS_NAMED = 12
};

static void raise_severity(struct row *row, enum field field, int64_t severity)
{
    if (row && row_int(row, field) < severity)
        update_int(row, field, severity);
}

static void raise_link(struct row *port, int64_t severity)
{
    raise_severity(port, PORT_SEVERITY, severity);
    raise_severity(port ? port_peer(port) : NULL, PORT_SEVERITY, severity);
}

static void raise_ports(struct model *model, const struct row *finding, int64_t severity)
{
    uint64_t guid = row_uint(finding, FINDING_GUID), number = row_uint(finding, FINDING_PORT);

    if (number) {
        raise_link(model_port(model, guid, number), severity);
        return;
    }
    row_each_child (port, model_find(model, KIND_DEVICE, KEY(.number = {guid})), KIND_PORT)
        raise_link(port, severity);
}

static bool apply_acknowledgement(const struct model *model, struct row *finding)
{
    const struct row *ack = model_find(
        model, KIND_ACK, KEY(.text = {row_text(finding, FINDING_RULE), row_text(finding, FINDING_SUBJECT)}));
    bool holds = ack && row_int(ack, ACK_UNTIL) > model_time_ms(model) &&
                 row_int(finding, FINDING_SEVERITY) <= row_int(ack, ACK_SEVERITY);

    if (holds)
        update_int(finding, FINDING_ACKED_UNTIL, row_int(ack, ACK_UNTIL));
    else
        update_state(finding, FINDING_ACKED_UNTIL, VALUE_UNKNOWN);
    return holds;
}

static void add_job_ids(const char *list, struct vec *ids)
{
    for (; *list; list += *list == ',') {
        size_t length = strcspn(list, ",");

        vec_push(ids, mem_strndup(list, length));
        list += length;
    }
}

static void name_jobs(const struct model *model, struct row *finding, const struct vec *hosts)
{
    struct vec ids = {0};
    struct buf text = {0};

    add_job_ids(row_string(finding, FINDING_JOB), &ids);
    vec_each (const char *, host, hosts) {
        if (!row_known(finding, FINDING_JOB))
            add_job_ids(row_string(model_node(model, host), NODE_JOBS), &ids);
    }
    vec_sort_unique(&ids);
    for (size_t i = 0; i < ids.count && i < JOBS_NAMED; i++) {
        const char *user = row_text(model_find(model, KIND_JOB, KEY(.text = {ids.items[i]})), JOB_USER);

        buf_separate(&text, ", ");
        buf_puts(&text, ids.items[i]);
        if (user)
            buf_printf(&text, " " P_USER, user);
    }
    if (ids.count > JOBS_NAMED)
        buf_printf(&text, " and %zu more", ids.count - JOBS_NAMED);
    update_text(finding, FINDING_JOBS, text.data);
    buf_free(&text);
    vec_free_all(&ids);
}

void rollup_findings(struct model *model)
{
    model_each (node, model, KIND_NODE)
        update_int(node, NODE_SEVERITY, SEVERITY_OK);
    model_each (port, model, KIND_PORT)
        update_int(port, PORT_SEVERITY, SEVERITY_OK);
    model_each (finding, model, KIND_FINDING) {
        int64_t severity =
            apply_acknowledgement(model, finding) ? SEVERITY_OK : row_int(finding, FINDING_SEVERITY);
        struct vec hosts = {0};

        finding_hosts(finding, &hosts);
        name_jobs(model, finding, &hosts);
        vec_each (const char *, host, &hosts)
            raise_severity(model_node(model, host), NODE_SEVERITY, severity);
        if (row_known(finding, FINDING_GUID))
            raise_ports(model, finding, severity);
        vec_free_all(&hosts);
    }
}
