#include "rules/rules.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/map.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/units.h"
#include "model/findings.h"
#include "model/update.h"
#include "rules/fabric/switches.h"
#include "rules/node/activity.h"
#include "rules/rollup.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A subject that a rule has reported. Times are the model's elapsed time, which never steps. */
struct tracked {
    /* NULL until it opens. */
    struct row *row;
    int64_t first_ms, last_ms, since_unix_ms;
    /* How long before `first_ms` it began. */
    int64_t older_ms;
    bool reported;
    /* From finding_add_places, as last written. */
    char *places;
};

struct active_rule {
    const struct rule *rule;
    /* SEVERITY_OK leaves the rule's own. */
    enum severity severity;
    struct hostset only, excluded;
    /* From subject to struct tracked. */
    struct map subjects;
    /* In this sample: those that have not lasted long enough, and the longest that one still needs. */
    int64_t undecided, wait_seconds;
};

struct rules {
    const struct config *config;
    struct vec active;
    uint64_t last_id;
    /* In the last sample, and then in this one, some port has PORT_FOLDED_IN. */
    bool has_unlisted;
    /* These hold while rules_run does. */
    struct model *model;
    struct active_rule *current;
    struct scratch scratch;
    int64_t elapsed_ms;
};

static void free_tracked(void *tracked)
{
    free(((struct tracked *)tracked)->places);
    free(tracked);
}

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
        map_free(&active->subjects, free_tracked);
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
    update_text(row, FINDING_GPUS, finding->gpus);
    update_text(row, FINDING_MARKS, finding->marks);
    update_optional(row, FINDING_SHARED, finding->shared, true);
    update_text(row, FINDING_QUEUE, finding->queue);
    update_text(row, FINDING_WHERE,
                finding->where ? finding->where
                : hosts        ? judge_printf(judge, P_HOSTS, hosts)
                               : "cluster");
}

/* Members and victims have the same fields, of which `where` is the first after the key. */
static void write_members(struct model *model, struct row *row, enum field where, const struct vec *members)
{
    static_assert(MEMBER_PORT == MEMBER_WHERE + 2 && VICTIM_PORT == VICTIM_WHERE + 2, "where, guid, port");
    const struct key *key = row_key(row);
    enum kind kind = field_table[where].kind;

    update_mark(model, row, kind);
    for (size_t i = 0; members && i < members->count; i++) {
        const struct member *member = members->items[i];
        struct row *child =
            update_row(model, kind, KEY(.text = {key->text[0]}, .number = {key->number[0], i}));
        update_text(child, where, member->where);
        update_optional(child, where + 1, member->guid, member->guid);
        update_optional(child, where + 2, member->guid, member->port);
    }
    update_sweep(model, row, kind);
}

static void mark_unlisted(const struct row *row, const struct vec *ports)
{
    vec_each (struct row *, port, ports)
        if (row_int(finding_folding(port), FINDING_SEVERITY) < row_int(row, FINDING_SEVERITY))
            update_uint(port, PORT_FOLDED_IN, row_uint(row, FINDING_ID));
}

/* `news` stands between the place and the message. */
static struct row *announce(struct model *model, const struct row *finding, enum event_type type,
                            const char *news)
{
    enum severity severity =
        type == EVENT_CLOSED ? SEVERITY_OK : (enum severity)row_int(finding, FINDING_SEVERITY);
    struct row *event =
        update_event(model, type, severity, row_text(finding, FINDING_NODE), "%s: %s%s",
                     row_phrase(finding, FINDING_WHERE), news, row_phrase(finding, FINDING_MESSAGE));

    update_text(event, EVENT_RULE, row_text(finding, FINDING_RULE));
    update_uint(event, EVENT_FINDING, row_uint(finding, FINDING_ID));
    finding_give_jobs_to_event(finding, event);
    return event;
}

/* `before` is the list of its places in the last sample, which this cuts up. */
static void announce_newcomers(const struct judge *judge, const struct row *finding, char *before)
{
    struct map old = {0};
    struct vec hosts = {0}, joined = {0};
    const char *first_link = NULL;
    size_t links = 0, new_links = 0;

    for (const char *place; (place = strsep(&before, " "));)
        map_put(&old, place, &old);
    row_each_child (member, finding, KIND_MEMBER) {
        links += row_known(member, MEMBER_GUID);
        if (row_known(member, MEMBER_GUID) && !map_get(&old, member_place(member).text) && !new_links++)
            first_link = row_phrase(member, MEMBER_WHERE);
    }
    if (!links)
        finding_hosts(finding, &hosts);
    vec_each (char *, host, &hosts)
        if (!map_get(&old, host))
            vec_push(&joined, host);
    if (joined.count || new_links) {
        const char *news =
            joined.count    ? judge_printf(judge, "now on " P_HOSTS " too: ", judge_fold(judge, &joined))
            : new_links > 1 ? judge_printf(judge, "now on %s and %zu more: ", first_link, new_links - 1)
                            : judge_printf(judge, "now on %s too: ", first_link);
        struct row *event = announce(judge->rules->model, finding, EVENT_CHANGED, news);

        if (joined.count == 1)
            update_text(event, EVENT_NODE, joined.items[0]);
    }
    vec_free(&joined);
    vec_free_all(&hosts);
    map_free(&old, NULL);
}

static void note_places(const struct judge *judge, struct tracked *tracked)
{
    struct buf places = {0};

    finding_add_places(tracked->row, &places);
    if (tracked->places && places.length && !text_equal(tracked->places, places.data))
        announce_newcomers(judge, tracked->row, tracked->places);
    free(tracked->places);
    tracked->places = places.data;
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
    write_members(rules->model, row, MEMBER_WHERE, finding->members);
    write_members(rules->model, row, VICTIM_WHERE, finding->victims);
    if (finding->unlisted)
        mark_unlisted(row, finding->unlisted);
    rules->has_unlisted |= finding->unlisted != NULL;
    update_text(row, FINDING_MESSAGE, finding->message);
    update_text(row, FINDING_SEEN, finding->seen);
    update_text(row, FINDING_EXPECTED, finding->expected);
    update_text(row, FINDING_NEXT_STEP, finding->next_step);
    update_int(row, FINDING_SINCE, tracked->since_unix_ms);
    if (changes)
        announce(rules->model, row, opens ? EVENT_OPENED : EVENT_CHANGED, "");
    note_places(judge, tracked);
}

static void note_undecided(const struct judge *judge, const struct finding *finding, double wait_seconds)
{
    struct active_rule *active = judge->rules->current;
    struct row *row = update_row(judge->rules->model, KIND_UNDECIDED, KEY(.text = {active->rule->name}));

    if (!active->undecided++)
        update_printf(row, UNDECIDED_REASON, "not judged, since it must last %s: %s%s%s",
                      units_duration_words((int64_t)ceil(finding->after_seconds)).text,
                      finding->where ? finding->where : "", finding->where ? ": " : "", finding->message);
    active->wait_seconds = (int64_t)fmax((double)active->wait_seconds, ceil(wait_seconds));
    update_int(row, UNDECIDED_COUNT, active->undecided);
    update_int(row, UNDECIDED_WAIT, active->wait_seconds);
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
    if (finding->since_ms && finding->since_ms < tracked->since_unix_ms) {
        tracked->older_ms += tracked->since_unix_ms - finding->since_ms;
        tracked->since_unix_ms = finding->since_ms;
    }
    tracked->reported = true;
    tracked->last_ms = rules->elapsed_ms;

    double wait_seconds = finding->after_seconds - (double)(rules->elapsed_ms - tracked->first_ms) / 1000;

    if (tracked->row || wait_seconds <= 0)
        write_finding(judge, tracked, finding);
    else
        note_undecided(judge, finding, wait_seconds);
}

static void close_unreported(const struct judge *judge, struct active_rule *active)
{
    struct rules *rules = judge->rules;

    map_each (entry, &active->subjects) {
        struct tracked *tracked = entry->value;
        bool lingers = tracked->row &&
                       (double)(rules->elapsed_ms - tracked->last_ms) < 1000 * active->rule->linger_seconds;

        if (tracked->reported || lingers) {
            tracked->reported = false;
            continue;
        }
        int64_t lasted_ms = tracked->last_ms - tracked->first_ms + tracked->older_ms;

        if (tracked->row)
            announce(rules->model, tracked->row, EVENT_CLOSED,
                     judge_printf(judge, "ended after %s; was: ", units_age((double)lasted_ms / 1000).text));
        update_remove(tracked->row);
        free_tracked(map_remove(&active->subjects, entry->key));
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
    if (rules->has_unlisted)
        model_each (port, model, KIND_PORT)
            update_state(port, PORT_FOLDED_IN, VALUE_UNKNOWN);
    rules->has_unlisted = false;
    update_mark(model, NULL, KIND_UNDECIDED);
    vec_each (struct active_rule *, active, &rules->active) {
        rules->current = active;
        active->undecided = active->wait_seconds = 0;
        active->rule->evaluate(&judge);
        close_unreported(&judge, active);
        scratch_free(&rules->scratch);
    }
    update_sweep(model, NULL, KIND_UNDECIDED);
    switches_free(&lost);
    rollup_findings(model, history, rules->has_unlisted);
}
