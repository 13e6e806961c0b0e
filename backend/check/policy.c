#include "check/policy.h"

#include "actions/targets.h"
#include "base/text.h"
#include "rules/rules.h"
#include "sources/scheduler/reason.h"

#include <stdlib.h>
#include <string.h>

enum {
    ALWAYS_ALLOWED_DRAINS = 3
};

static bool calls_for_drain(const struct check *check, const struct row *finding)
{
    return check_severity_of(finding) == SEVERITY_CRITICAL && !row_int(finding, FINDING_SHARED) &&
           vec_has_text(&check->drain_rules, row_text(finding, FINDING_RULE));
}

bool policy_wants_drain(const struct check *check)
{
    vec_each (const struct row *, finding, &check->findings)
        if (calls_for_drain(check, finding))
            return true;
    return false;
}

bool policy_has_room(const struct check *check, const struct batch_report *report, struct error *error)
{
    size_t held = 0;

    map_each (entry, &report->nodes) {
        const struct batch_node *node = entry->value;

        held += node->drained && strstr(node->reason, REASON_CHECK);
    }
    return held < ALWAYS_ALLOWED_DRAINS ||
           100.0 * (double)held < check->config->check_drain_percent * (double)report->nodes.count ||
           error_set(
               error,
               "fabtop check has drained %zu of %zu nodes, which is all that check_drain_percent allows",
               held, report->nodes.count);
}

static bool is_link_rule(const char *name)
{
    for (const struct rule *const *rule = rule_table; *rule; rule++)
        if (text_equal((*rule)->name, name))
            return (*rule)->of_fabric;
    return false;
}

/* Each rule signs a part of the reason, once. */
static void add_parts(const struct check *check, bool of_links, size_t limit, struct vec *signers,
                      char **reason)
{
    vec_each (const struct row *, finding, &check->findings) {
        const char *rule = row_text(finding, FINDING_RULE);
        if (!calls_for_drain(check, finding) || is_link_rule(rule) != of_links || vec_has_text(signers, rule))
            continue;
        char *evidence = targets_evidence(finding);
        char *longer = reason_add(*reason, REASON_CHECK, evidence, rule, limit);
        /* A link fault must leave its mark, or the drain could be taken for one that may be undone. */
        if (!longer && of_links) {
            char *others = reason_without(*reason, REASON_CHECK, NULL);
            longer = reason_add(others, REASON_CHECK, evidence, rule, limit);
            free(others);
        }
        if (longer)
            mem_replace(reason, longer);
        vec_push_copy(signers, rule);
        free(longer);
        free(evidence);
    }
}

char *policy_drain_reason(const struct check *check, const struct batch_node *node, size_t limit)
{
    struct vec signers = {0};

    /* Our note on someone's unexplained drain would make it look like ours. */
    if (node->drained && !*node->reason)
        return NULL;
    char *reason = mem_strdup(node->reason);
    if (node->drained)
        reason_authors(node->reason, REASON_CHECK, &signers);
    add_parts(check, true, limit, &signers, &reason);
    add_parts(check, false, limit, &signers, &reason);
    vec_free_all(&signers);
    if (node->drained && text_equal(reason, node->reason))
        mem_replace(&reason, NULL);
    return reason;
}

static bool rule_is_clear(const struct check *check, const char *rule)
{
    if (!vec_has_text(&check->drain_rules, rule) || is_link_rule(rule) || !check_runs_rule(check, rule) ||
        map_get(&check->unchecked, rule))
        return false;
    vec_each (const struct row *, finding, &check->findings)
        if (text_equal(row_text(finding, FINDING_RULE), rule))
            return false;
    return true;
}

static bool is_fit(const struct check *check)
{
    vec_each (const struct row *, finding, &check->findings) {
        int64_t severity = row_int(finding, FINDING_SEVERITY);
        if (severity >=
            (is_link_rule(row_text(finding, FINDING_RULE)) ? SEVERITY_WARNING : SEVERITY_CRITICAL))
            return false;
    }
    row_each_child (site_check, model_node(check->model, check->node), KIND_SITE_CHECK)
        if (row_is(site_check, SITE_CHECK_RESULT, SITE_NOT_RUN))
            return false;
    return true;
}

bool policy_may_resume(const struct check *check, const struct batch_node *node)
{
    char *others = reason_without(node->reason, REASON_CHECK, NULL);
    struct vec signers = {0};

    reason_authors(node->reason, REASON_CHECK, &signers);
    /* `scontrol reboot ASAP` is a drain too, and leaves the reason as it was. */
    bool may =
        node->drained && !node->down && !node->reboot_pending && !*others && signers.count && is_fit(check);
    vec_each (const char *, rule, &signers)
        may = may && rule_is_clear(check, rule);
    vec_free_all(&signers);
    free(others);
    return may;
}
