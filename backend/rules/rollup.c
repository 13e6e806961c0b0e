#include "rules/rollup.h"

#include "model/findings.h"
#include "model/update.h"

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

static void raise_ports(struct model *model, uint64_t guid, uint64_t number, int64_t severity)
{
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
        vec_each (const char *, host, &hosts)
            raise_severity(model_node(model, host), NODE_SEVERITY, severity);
        if (row_known(finding, FINDING_GUID))
            raise_ports(model, row_uint(finding, FINDING_GUID), row_uint(finding, FINDING_PORT), severity);
        row_each_child (member, finding, KIND_MEMBER) {
            if (row_known(member, MEMBER_GUID))
                raise_ports(model, row_uint(member, MEMBER_GUID), row_uint(member, MEMBER_PORT), severity);
        }
        vec_free_all(&hosts);
    }
}
