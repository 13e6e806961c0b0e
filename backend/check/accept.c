#include "check/accept.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "model/counters.h"
#include "model/findings.h"
#include "model/subnets.h"

#include <stdlib.h>
#include <string.h>

static struct candidate *find(const struct acceptance *acceptance, const char *name)
{
    return name ? map_get(&acceptance->candidates, name) : NULL;
}

/* Acknowledged or silenced ones count too: a new rack is often silenced. Where the rest of the cluster has
 * been the measure, a majority that the rack itself may make is none. */
static void judge_finding(const struct acceptance *acceptance, const struct row *finding, bool compared)
{
    const char *rule = row_text(finding, FINDING_RULE);
    bool fails = row_int(finding, FINDING_SEVERITY) >= SEVERITY_WARNING ||
                 list_has_word("miswired,uplinks,uniformity,selinux", rule);
    struct vec hosts = {0};

    if (list_has_word("stale-session,walltime,queue-limit,job-stalled,job-straggler", rule) ||
        (compared && list_has_word("uniformity,selinux", rule)))
        return;
    finding_hosts(finding, &hosts);
    /* A fault above the hosts fails them only if they are all that it serves. */
    if (!hosts.count) {
        hostlist_expand(row_string(finding, FINDING_AFFECTED), &hosts, &(struct error){0});
        vec_each (const char *, host, &hosts)
            fails &= find(acceptance, host) != NULL;
    }
    vec_each (const char *, host, &hosts)
        if (find(acceptance, host))
            vec_push(fails ? &find(acceptance, host)->reasons : &find(acceptance, host)->remarks,
                     mem_printf("%s: %s: %s", rule, row_string(finding, FINDING_WHERE),
                                row_string(finding, FINDING_MESSAGE)));
    vec_free_all(&hosts);
}

static void judge_coverage(struct candidate *candidate, const struct model *model, const struct row *node)
{
    const struct row *cluster = model_cluster(model), *unseen = subnet_unsurveyed(model);
    const struct row *fabric = unseen ? subnet_source(unseen) : NULL;

    if (!row_is(node, NODE_REACH, REACH_OK) && !candidate->reasons.count)
        vec_push_copy(&candidate->reasons,
                      node ? "it does not report, so it could not be checked" : "it is not being watched");
    if (row_is(fabric, SOURCE_STATUS, STATUS_OFF))
        vec_push_copy(&candidate->remarks,
                      "not checked: the cabling and the switches' ports, since the fabric is left out");
    else if (unseen)
        vec_push(&candidate->reasons, mem_printf("its cabling and links could not be checked: %s",
                                                 row_string(fabric, SOURCE_PROBLEM)));
    else if (!node_first_device(node) && row_is(node, NODE_REACH, REACH_OK))
        vec_push_copy(&candidate->reasons, "it has no link to the fabric");
    else if (!row_uint(cluster, CLUSTER_PLANS_HOSTS))
        vec_push_copy(&candidate->remarks, "not checked: the cabling against a plan; give --plan");
    row_each_child (gap, node, KIND_UNCHECKED)
        vec_push(&candidate->remarks, mem_printf("not checked: %s: %s", row_text(gap, UNCHECKED_RULE),
                                                 row_string(gap, UNCHECKED_REASON)));
}

void accept_judge(struct acceptance *acceptance, const struct config *config, const struct model *model,
                  const struct vec *names)
{
    struct hostset nodes = {0};
    struct vec findings = {0};

    model_each (node, model, KIND_NODE)
        hostset_add(&nodes, row_text(node, NODE_NAME));
    vec_each (const char *, name, names) {
        const char *listed = hostset_find(&nodes, name) ? hostset_find(&nodes, name) : name;

        if (!find(acceptance, listed))
            map_put(&acceptance->candidates, listed, mem_new(1, sizeof(struct candidate)));
    }

    bool compared = accept_compare_versions(acceptance, config, model);

    findings_ranked(model, &findings);
    vec_each (const struct row *, finding, &findings)
        judge_finding(acceptance, finding, compared);
    map_each (entry, &acceptance->candidates)
        judge_coverage(entry->value, model, model_node(model, entry->key));
    vec_free(&findings);
    hostset_free(&nodes);
}

/* What the port has received damaged, and how often it has gone down. UINT64_MAX if that cannot be told. */
static uint64_t count_errors(const struct row *port)
{
    uint64_t sum = 0;

    for (unsigned counter = 0; counter < CTR_COUNT; counter++) {
        if (counter == CTR_REMOTE_ERRORS || !(CTRS_PHYSICAL & CTR_BIT(counter)))
            continue;
        if (row_counter_state(port, counter_field(counter)) == COUNTER_SATURATED)
            return UINT64_MAX;
        sum += row_uint(port, counter_field(counter));
    }
    return row_known(port, PORT_SYMBOL_ERRORS) ? sum : UINT64_MAX;
}

void accept_note_errors(struct acceptance *acceptance, const struct model *model)
{
    uint64_t *total =
        (void *)buf_reserve(&acceptance->totals, model_count(model, KIND_PORT) * sizeof(*total));

    model_each (port, model, KIND_PORT) {
        *total = count_errors(port);
        guid_table_add(&acceptance->errors_before, row_uint(port, PORT_GUID),
                       (unsigned)row_uint(port, PORT_NUMBER), total++);
    }
}

void accept_judge_errors(struct acceptance *acceptance, const struct model *model)
{
    model_each (port, model, KIND_PORT) {
        struct candidate *candidate = find(acceptance, port_link_host(port));
        const uint64_t *before = guid_table_get(&acceptance->errors_before, row_uint(port, PORT_GUID),
                                                (unsigned)row_uint(port, PORT_NUMBER));
        uint64_t now = count_errors(port);
        const char *name = row_string(port, PORT_SHORT_NAME);
        unsigned number = (unsigned)row_uint(port, PORT_NUMBER);

        if (!candidate || !candidate->load || row_int(port, PORT_ETHERNET))
            continue;
        if (!before || *before == UINT64_MAX || now == UINT64_MAX)
            vec_push(&candidate->remarks,
                     mem_printf("not checked: the errors of %s/%u under load", name, number));
        else if (now != *before && now)
            vec_push(&candidate->reasons, mem_printf("%s/%u gained %s errors under load", name, number,
                                                     units_count(now > *before ? now - *before : now).text));
    }
}

static void free_candidate(void *item)
{
    struct candidate *candidate = item;

    vec_free_all(&candidate->reasons);
    vec_free_all(&candidate->remarks);
    free(candidate->load);
    free(candidate);
}

void accept_free(struct acceptance *acceptance)
{
    map_free(&acceptance->candidates, free_candidate);
    guid_table_free(&acceptance->errors_before);
    buf_free(&acceptance->totals);
}
