#include "rules/rules.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/map.h"
#include "base/scratch.h"
#include "base/text.h"
#include "model/update.h"
#include "rules/fabric/switches.h"
#include "rules/node/activity.h"
#include "rules/rollup.h"

#include <stdlib.h>
#include <string.h>

/* A subject that a rule has reported. Times are the model's elapsed time, which never steps. */
struct tracked {
    /* NULL until it opens. */
    struct row *row;
    int64_t first_ms, last_ms, since_unix_ms;
    bool reported;
};

struct active_rule {
    const struct rule *rule;
    /* SEVERITY_OK leaves the rule's own. */
    enum severity severity;
    struct hostset only, excluded;
    /* From subject to struct tracked. */
    struct map subjects;
};

struct rules {
    const struct config *config;
    struct vec active;
    uint64_t last_id;
    /* These hold while rules_run does. */
    struct model *model;
    struct active_rule *current;
    struct scratch scratch;
    int64_t elapsed_ms;
};

static bool check_sections(const struct config *config, struct error *error)
{
    struct vec names = {0};
    bool good = true;

    for (const struct rule *const *rule = rule_table; *rule; rule++)
        vec_push(&names, (void *)(*rule)->name);
    vec_each (const struct config_section *, section, &config->sections) {
        const char *nearest = text_nearest(section->name, &names);

        if (good && strcmp(section->kind, "rule") == 0 &&
            (!nearest || strcasecmp(nearest, section->name) != 0))
            good = error_set(error, "%s: unknown rule '%s'; the nearest is '%s'", section->origin,
                             section->name, nearest ? nearest : "");
    }
    vec_free(&names);
    return good;
}

static bool configure(struct active_rule *active, const struct config_section *section, struct error *error)
{
    const char *severity = config_section_get(section, "severity");

    for (enum severity level = SEVERITY_WATCH; level <= SEVERITY_CRITICAL; level++) {
        if (text_equal(severity, schema_choice_name(FINDING_SEVERITY, level)))
            active->severity = level;
    }
    return (hostset_add_list(&active->only, config_section_get(section, "nodes"), error) &&
            hostset_add_list(&active->excluded, config_section_get(section, "exclude"), error)) ||
           error_prefix(error, "%s", section->origin);
}

static bool activate(struct rules *rules, const struct rule *rule, struct error *error)
{
    const struct config_section *section = config_section_find(rules->config, "rule", rule->name);

    if (section && text_equal(config_section_get(section, "enabled"), "no"))
        return true;
    struct active_rule *active = mem_new(1, sizeof(*active));

    active->rule = rule;
    vec_push(&rules->active, active);
    return !section || configure(active, section, error);
}

struct rules *rules_new(const struct config *config, unsigned lacking, struct error *error)
{
    struct rules *rules = mem_new(1, sizeof(*rules));
    bool good = check_sections(config, error);

    rules->config = config;
    for (const struct rule *const *rule = rule_table; good && *rule; rule++)
        good = (!(*rule)->check_config || (*rule)->check_config(config, error)) &&
               ((*rule)->needs & lacking || activate(rules, *rule, error));
    if (good)
        return rules;
    rules_free(rules);
    return NULL;
}

void rules_free(struct rules *rules)
{
    if (!rules)
        return;
    vec_each (struct active_rule *, active, &rules->active) {
        hostset_free(&active->only);
        hostset_free(&active->excluded);
        map_free(&active->subjects, free);
    }
    vec_free_all(&rules->active);
    free(rules);
}

const char *judge_printf(const struct judge *judge, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = scratch_vprintf(&judge->rules->scratch, format, arguments);

    va_end(arguments);
    return text;
}

const char *judge_fold(const struct judge *judge, const struct vec *names)
{
    char *folded = hostlist_fold(names);
    const char *text = judge_printf(judge, "%s", folded);

    free(folded);
    return text;
}

bool judge_covers(const struct judge *judge, const char *node)
{
    const struct active_rule *active = judge->rules->current;

    return !node || ((!active->only.count || hostset_has(&active->only, node)) &&
                     !hostset_has(&active->excluded, node));
}

const struct row *judge_previous(const struct judge *judge, const char *subject)
{
    const struct tracked *tracked = map_get(&judge->rules->current->subjects, subject);

    return tracked ? tracked->row : NULL;
}

void judge_keep(const struct judge *judge, const char *subject)
{
    struct tracked *tracked = map_get(&judge->rules->current->subjects, subject);

    if (tracked && tracked->row) {
        tracked->reported = true;
        tracked->last_ms = judge->rules->elapsed_ms;
    }
}

static void update_optional(struct row *row, enum field field, bool present, uint64_t value)
{
    if (present)
        update_uint(row, field, value);
    else
        update_state(row, field, VALUE_UNKNOWN);
}

static void write_place(const struct judge *judge, struct row *row, const struct finding *finding)
{
    size_t count = finding->nodes ? finding->nodes->count : 0;
    const char *node = finding->node ? finding->node : count == 1 ? finding->nodes->items[0] : NULL;
    const char *hosts = count ? judge_fold(judge, finding->nodes) : node;
    bool affects = finding->affected && finding->affected->count;

    update_text(row, FINDING_NODE, node);
    update_text(row, FINDING_NODES, hosts);
    update_text(row, FINDING_AFFECTED, affects ? judge_fold(judge, finding->affected) : NULL);
    update_optional(row, FINDING_GUID, finding->guid, finding->guid);
    update_optional(row, FINDING_PORT, finding->guid, finding->port);
    update_optional(row, FINDING_PID, finding->pid, (uint64_t)finding->pid);
    update_text(row, FINDING_JOB, finding->job);
    update_text(row, FINDING_QUEUE, finding->queue);
    update_text(row, FINDING_WHERE,
                finding->where ? finding->where
                : hosts        ? judge_printf(judge, P_HOSTS, hosts)
                               : "cluster");
}

static void write_members(struct model *model, struct row *row, const struct vec *members)
{
    const struct key *key = row_key(row);

    update_mark(model, row, KIND_MEMBER);
    for (size_t i = 0; members && i < members->count; i++) {
        const struct member *member = members->items[i];
        struct row *child =
            update_row(model, KIND_MEMBER, KEY(.text = {key->text[0]}, .number = {key->number[0], i}));

        update_text(child, MEMBER_WHERE, member->where);
        update_optional(child, MEMBER_GUID, member->guid, member->guid);
        update_optional(child, MEMBER_PORT, member->guid, member->port);
    }
    update_sweep(model, row, KIND_MEMBER);
}

static void announce(struct model *model, const struct row *finding, enum event_type type)
{
    enum severity severity =
        type == EVENT_CLOSED ? SEVERITY_OK : (enum severity)row_int(finding, FINDING_SEVERITY);
    struct row *event =
        update_event(model, type, severity, row_text(finding, FINDING_NODE), "%s: %s",
                     row_phrase(finding, FINDING_WHERE), row_phrase(finding, FINDING_MESSAGE));

    update_text(event, EVENT_RULE, row_text(finding, FINDING_RULE));
}

static void write_finding(const struct judge *judge, struct tracked *tracked, const struct finding *finding)
{
    struct rules *rules = judge->rules;
    enum severity severity = rules->current->severity ? rules->current->severity : finding->severity;
    bool opens = !tracked->row;

    if (opens)
        tracked->row = update_row(rules->model, KIND_FINDING,
                                  KEY(.text = {rules->current->rule->name}, .number = {++rules->last_id}));
    struct row *row = tracked->row;
    bool changes = !row_is(row, FINDING_SEVERITY, severity);

    update_text(row, FINDING_SUBJECT, finding->subject);
    update_int(row, FINDING_SEVERITY, severity);
    write_place(judge, row, finding);
    write_members(rules->model, row, finding->members);
    update_text(row, FINDING_MESSAGE, finding->message);
    update_text(row, FINDING_SEEN, finding->seen);
    update_text(row, FINDING_EXPECTED, finding->expected);
    update_text(row, FINDING_NEXT_STEP, finding->next_step);
    update_int(row, FINDING_SINCE, tracked->since_unix_ms);
    if (changes)
        announce(rules->model, row, opens ? EVENT_OPENED : EVENT_CHANGED);
}

void judge_report(const struct judge *judge, const struct finding *finding)
{
    struct rules *rules = judge->rules;
    struct tracked *tracked = map_get(&rules->current->subjects, finding->subject);

    if (finding->severity == SEVERITY_OK || !judge_covers(judge, finding->node))
        return;
    if (!tracked) {
        tracked = mem_new(1, sizeof(*tracked));
        *tracked = (struct tracked){.first_ms = rules->elapsed_ms, .since_unix_ms = judge->now_ms};
        map_put(&rules->current->subjects, finding->subject, tracked);
    }
    if (finding->since_ms && finding->since_ms < tracked->since_unix_ms)
        tracked->since_unix_ms = finding->since_ms;
    tracked->reported = true;
    tracked->last_ms = rules->elapsed_ms;
    if (tracked->row || (double)(rules->elapsed_ms - tracked->first_ms) >= 1000 * finding->after_seconds)
        write_finding(judge, tracked, finding);
}

static void close_unreported(struct rules *rules, struct active_rule *active)
{
    map_each (entry, &active->subjects) {
        struct tracked *tracked = entry->value;
        bool lingers = tracked->row &&
                       (double)(rules->elapsed_ms - tracked->last_ms) < 1000 * active->rule->linger_seconds;

        if (tracked->reported || lingers) {
            tracked->reported = false;
            continue;
        }
        if (tracked->row)
            announce(rules->model, tracked->row, EVENT_CLOSED);
        update_remove(tracked->row);
        free(map_remove(&active->subjects, entry->key));
    }
}

void rules_run(struct rules *rules, struct model *model, const struct history *history)
{
    struct lost_switches lost = {0};
    const struct judge judge = {model, rules->config, history, model_time_ms(model), &lost, rules};

    model_each (session, model, KIND_SESSION)
        activity_judge(session, rules->config, judge.now_ms);
    switches_find_lost(&lost, &judge);
    rules->model = model;
    rules->elapsed_ms = row_int(model_cluster(model), CLUSTER_ELAPSED_MS);
    vec_each (struct active_rule *, active, &rules->active) {
        rules->current = active;
        active->rule->evaluate(&judge);
        close_unreported(rules, active);
        scratch_free(&rules->scratch);
    }
    switches_free(&lost);
    rollup_findings(model);
}
