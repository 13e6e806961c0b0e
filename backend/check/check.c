#include "check/check.h"

#include "actions/audit.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "check/known_links.h"
#include "check/memory.h"
#include "model/findings.h"
#include "model/sysfs_ports.h"
#include "rules/rules.h"
#include "sources/history/history.h"
#include "sources/nodes/local.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LACKING = NEEDS_PEERS | NEEDS_DURATION | NEEDS_SWEEP | NEEDS_SCHEDULER,
};

static bool name_node(struct check *check, struct error *error)
{
    char host[HOST_NAME_LIMIT + 1] = "";
    const char *name = check->config->check_node ? check->config->check_node : getenv("SLURMD_NODENAME");

    if (!name || !*name) {
        gethostname(host, HOST_NAME_LIMIT);
        host[strcspn(host, ".")] = '\0';
        name = host;
    }
    check->node = mem_strdup(name);
    return hostlist_name_is_safe(name) || error_set(error, "'%s' is not a node's name", name);
}

static void list_runnable_rules(struct vec *names)
{
    for (const struct rule *const *rule = rule_table; *rule; rule++) {
        if (!((*rule)->needs & LACKING))
            vec_push(names, (void *)(*rule)->name);
    }
}

static bool read_drain_rules(struct check *check, struct error *error)
{
    char *list = mem_strdup(check->config->check_drain_rules ? check->config->check_drain_rules : ""), *rest;
    struct vec runnable = {0};
    bool known = true;

    list_runnable_rules(&runnable);
    for (const char *name = strtok_r(list, ", \t", &rest); known && name;
         name = strtok_r(NULL, ", \t", &rest)) {
        const char *nearest = text_nearest(name, &runnable);
        vec_push_copy(&check->drain_rules, name);
        if (!text_equal(nearest, name))
            known = error_set(
                error, "check_drain_rules: '%s' is no rule that can judge one node; the nearest is '%s'",
                name, nearest ? nearest : "");
    }
    vec_free(&runnable);
    free(list);
    return known;
}

static void add_unchecked(struct check *check, const char *what, const char *why)
{
    free(map_put(&check->unchecked, what, mem_strdup(why)));
}

static void raise_severity(struct check *check, enum severity severity)
{
    if (severity > check->severity)
        check->severity = severity;
}

bool check_runs_rule(const struct check *check, const char *rule)
{
    const struct config_section *section = config_section_find(check->config, "rule", rule);

    return !section || !text_equal(config_section_get(section, "enabled"), "no");
}

/* Cards that do not answer must not be taken for gone. */
static bool hcas_hang(const struct check *check)
{
    return model_find(check->model, KIND_STALL, KEY(.text = {check->node, "driver-mismatch"}));
}

/* A node with no link has no errors to miss. One whose link cannot be read may have any number. */
static void gather_blind_links(struct check *check, const struct history *history)
{
    bool any_up = false, any_baseline = false;

    if (!check_runs_rule(check, "symbol-errors"))
        return;
    if (hcas_hang(check)) {
        add_unchecked(check, "symbol-errors", "the HCAs do not answer");
        return;
    }
    /* The HCAs' own ports, since one that cannot be read may be missing from the links. */
    model_each (hca_port, check->model, KIND_HCA_PORT) {
        if (row_is(hca_port, HCA_PORT_STATE, LINK_DOWN) || hca_port_layer(hca_port) != LAYER_INFINIBAND ||
            row_int(row_parent(hca_port), HCA_VIRTUAL))
            continue;
        const struct row *hca = row_parent(hca_port);
        unsigned number = (unsigned)row_uint(hca_port, HCA_PORT_NUMBER);
        const struct row *port = model_port(check->model, sysfs_device_guid(hca), number);
        any_up = true;
        if (row_known(port, PORT_SYMBOL_ERRORS)) {
            any_baseline |= !history_port(history, port);
            continue;
        }
        char *why = mem_printf("the %s of %s/%u cannot be read",
                               row_known(hca_port, HCA_PORT_STATE) ? "counter" : "state",
                               row_string(hca, HCA_NAME), number);
        add_unchecked(check, "symbol-errors", why);
        raise_severity(check, SEVERITY_WARNING);
        free(why);
    }
    if (!any_up)
        add_unchecked(check, "symbol-errors", "no InfiniBand link is up");
    if (any_baseline)
        vec_push_copy(&check->remarks,
                      "this first reading of the link's counters is a baseline for the next run");
}

static void gather_unchecked(struct check *check)
{
    const struct row *node = model_node(check->model, check->node);
    struct vec runnable = {0};

    list_runnable_rules(&runnable);
    row_each_child (row, node, KIND_UNCHECKED) {
        const char *rule = row_text(row, UNCHECKED_RULE);
        if (vec_has_text(&runnable, rule) && check_runs_rule(check, rule))
            add_unchecked(check, rule, row_string(row, UNCHECKED_REASON));
    }
    model_each (row, check->model, KIND_UNDECIDED)
        add_unchecked(check, row_text(row, UNDECIDED_RULE), row_string(row, UNDECIDED_REASON));
    row_each_child (row, node, KIND_SITE_CHECK) {
        if (!row_is(row, SITE_CHECK_RESULT, SITE_NOT_RUN))
            continue;
        add_unchecked(check, row_text(row, SITE_CHECK_NAME), row_string(row, SITE_CHECK_SEEN));
        /* The site asked for this one, so the node cannot pass without it. */
        if (!row_int(node, NODE_AGENT_SYSROOT))
            raise_severity(check, SEVERITY_WARNING);
    }
    vec_free(&runnable);
}

/* driver-mismatch is left out: with no HCA in sight it passes without a look at anything. */
static bool judged_anything(const struct check *check, struct error *error)
{
    static const char *const without_link[] = {"governor", "limits", "usb-network", "kernel-fault",
                                               "memory-errors"};

    if (check->severity || model_count(check->model, KIND_PORT) ||
        model_count(check->model, KIND_SITE_CHECK) || model_count(check->model, KIND_GPU) ||
        model_count(check->model, KIND_MOUNT) || model_count(check->model, KIND_PCI))
        return true;
    for (size_t i = 0; i < COUNT_OF(without_link); i++)
        if (!map_get(&check->unchecked, without_link[i]))
            return true;
    return error_set(error, "no link is up, and the governor, limits and network interfaces cannot be read");
}

enum severity check_severity_of(const struct row *finding)
{
    return row_known(finding, FINDING_ACKED_UNTIL) ? SEVERITY_WATCH
                                                   : (enum severity)row_int(finding, FINDING_SEVERITY);
}

/* With no history every reading is a first one, so a failing link would pass for ever. */
static void save_history(struct check *check, struct history *history)
{
    struct error error;

    if ((!model_count(check->model, KIND_PORT) && !check->config->repaired) || history_save(history, &error))
        return;
    error_prefix(&error, "the error history cannot be saved");
    add_unchecked(check, "symbol-errors", error.text);
    raise_severity(check, SEVERITY_WARNING);
}

static void mark_repaired(struct check *check, struct history *history)
{
    model_each (port, check->model, KIND_PORT)
        history_repair(history, port, model_time_ms(check->model));
    update_clock(check->model, model_time_ms(check->model) + 1, 2);
    history_observe(history, check->model);
    vec_push_copy(&check->remarks, "the links are marked repaired: only errors from now on count");
}

/* With no memory of its links, a node that loses one would pass. */
static bool compare_links(struct check *check, const struct history *history, struct error *error)
{
    switch (known_links_update(check->config, history, check->model, check->node, error)) {
    case KNOWN_LINKS_REFUSED:
        return false;
    case KNOWN_LINKS_AFRESH:
        vec_push(&check->remarks, mem_printf("the links are remembered afresh: %s", error->text));
        break;
    case KNOWN_LINKS_FAILED:
        if (check_runs_rule(check, "link-down")) {
            error_prefix(error, "the links cannot be remembered");
            add_unchecked(check, "link-down", error->text);
            raise_severity(check, SEVERITY_WARNING);
        }
        break;
    case KNOWN_LINKS_SAVED:
        if (check->config->forget)
            vec_push_copy(&check->remarks, "what was forgotten is taken as it is now");
        break;
    }
    return true;
}

/* The boot's own memo is not worth a file. */
static bool collect(struct check *check, struct error *error)
{
    struct map memos = {0};
    struct error save_error;

    check_load_memos(check->config, check->node, &memos);
    bool had_some = memos.count > 1,
         collected = agent_collect_local(check->config, check->model, check->node, &memos, error) ||
                     error_prefix(error, "nothing could be checked");

    if (collected && (had_some || memos.count > 1) &&
        !check_save_memos(check->config, check->node, &memos, &save_error))
        vec_push(&check->remarks,
                 mem_printf("rates and faults cannot be kept for the next run: %s", save_error.text));
    map_free(&memos, free);
    return collected;
}

static void mark_faults_repaired(struct check *check, struct rules *rules, struct history *history)
{
    char *user = audit_own_operator();
    bool any = false;

    model_each (finding, check->model, KIND_FINDING) {
        history_repair_marks(history, row_text(finding, FINDING_MARKS), user, model_time_ms(check->model));
        any |= row_known(finding, FINDING_MARKS);
    }
    free(user);
    if (!any)
        return;
    update_clock(check->model, model_time_ms(check->model) + 1, 3);
    history_observe(history, check->model);
    rules_run(rules, check->model, history);
    vec_push_copy(&check->remarks, "the faults that were logged and counted so far are marked repaired");
}

static bool judge(struct check *check, struct rules *rules, struct error *error)
{
    struct history *history = history_new(check->config);
    struct error load_error;

    /* Loading comes first, so that no run that read the counters later can have been saved before it. */
    if (!history_load(history, &load_error))
        vec_push(&check->remarks, mem_printf("errors are counted afresh: %s", load_error.text));
    update_clock(check->model, wall_clock_ms(), 0);
    bool collected = collect(check, error);
    update_clock(check->model, wall_clock_ms(), 1);
    collected = collected && (hcas_hang(check) || compare_links(check, history, error));
    if (collected) {
        gather_blind_links(check, history);
        history_observe(history, check->model);
        if (check->config->repaired)
            mark_repaired(check, history);
        rules_run(rules, check->model, history);
        if (check->config->repaired)
            mark_faults_repaired(check, rules, history);
        update_commit(check->model);
        findings_ranked(check->model, &check->findings);
        vec_each (const struct row *, finding, &check->findings)
            raise_severity(check, check_severity_of(finding));
        gather_unchecked(check);
        save_history(check, history);
    }
    history_free(history);
    return collected && (judged_anything(check, error) || error_prefix(error, "nothing could be checked"));
}

struct check *check_new(const struct config *config, struct error *error)
{
    struct check *check = mem_new(1, sizeof(*check));
    struct rules *rules = rules_new(config, LACKING, error);

    check->config = config;
    check->model = model_new();
    bool allowed =
        !config->read_only || (!config->repaired && !config->forget) ||
        error_set(error, "%s is off: fabtop is read-only", config->repaired ? "--repaired" : "--forget");
    bool judged = allowed && rules && read_drain_rules(check, error) && name_node(check, error) &&
                  judge(check, rules, error);
    rules_free(rules);
    if (judged)
        return check;
    check_free(check);
    return NULL;
}

void check_free(struct check *check)
{
    vec_free(&check->findings);
    map_free(&check->unchecked, free);
    vec_free_all(&check->remarks);
    vec_free_all(&check->drain_rules);
    model_free(check->model);
    free(check->node);
    free(check);
}
