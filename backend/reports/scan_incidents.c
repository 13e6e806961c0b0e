/* From the findings of each sample to incidents. It goes by their table, and not by events, so that none is
 * missed. */
#include "reports/scan.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "model/findings.h"
#include "reports/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A finding is dated back to its first error, which may be days old. An incident is by no more than this.
     */
    LONGEST_LEAD_MS = 900000,
    /* What is done so soon after its end still belongs to it. */
    AFTERMATH_MS = 600000,
};

static const enum field text_fields[INCIDENT_TEXTS] = {
    FINDING_NODES, FINDING_JOB_IDS, FINDING_POSSIBLE_JOB_IDS, FINDING_JOBS, FINDING_ACKED_BY,
    FINDING_NOTE,  FINDING_WHERE,   FINDING_MESSAGE,          FINDING_SEEN, FINDING_NEXT_STEP};

const char *incident_text(const struct incident *incident, enum incident_text which)
{
    return incident->texts[which] ? incident->texts[which]->plain : "";
}

/* Returns whether it differs. */
static bool keep_text(struct incident *incident, enum incident_text which, const struct summaries *summaries,
                      size_t row)
{
    struct shared_text *text = summaries_text(summaries, text_fields[which], row),
                       *old = incident->texts[which];

    if (text == old)
        return false;

    bool differs = !text || !old || strcmp(text->plain, old->plain) != 0;
    incident->texts[which] = shared_text_hold(text);
    shared_text_release(old);
    return differs;
}

/* An anonymized recording has no subjects. */
static struct incident *find_incident(struct scan *scan, const struct summaries *summaries, size_t row)
{
    uint64_t id = summaries->tables[KIND_FINDING]->ids[row];
    struct incident *incident = guid_table_get(&scan->by_row_id, id, 0);

    if (incident)
        return incident;

    const char *rule = summaries_string(summaries, FINDING_RULE, row),
               *subject = summaries_string(summaries, FINDING_SUBJECT, row);
    char *key =
        mem_printf("%s\t%s", rule, *subject ? subject : summaries_string(summaries, FINDING_WHERE, row));
    if (!(incident = map_get(&scan->by_subject, key))) {
        map_put(&scan->by_subject, key, incident = mem_new(1, sizeof(*incident)));
        incident->rule = mem_strdup(rule);
        incident->counters = finding_counters(rule);
    }
    guid_table_add(&scan->by_row_id, id, 0, incident);
    free(key);
    return incident;
}

static int64_t job_size(struct scan *scan, const struct summaries *summaries, const char *id)
{
    int64_t *size = map_get(&scan->job_sizes, id);
    size_t row = size ? 0 : summaries_search(summaries, JOB_ID, id);

    if (!size && text_equal(summaries_string(summaries, JOB_ID, row), id)) {
        struct vec names = {0};
        hostlist_expand(summaries_string(summaries, JOB_NODES, row), &names, &(struct error){0});
        map_put(&scan->job_sizes, id, size = mem_new(1, sizeof(*size)));
        *size = (int64_t)names.count;
        vec_free_all(&names);
    }
    return size ? *size : 0;
}

/* Each item of the list starts with an id. Returns their nodes. */
static int64_t add_jobs(struct scan *scan, const struct summaries *summaries, struct map *set,
                        const char *list)
{
    char *copy = mem_strdup(list), *rest = copy;
    int64_t nodes = 0;

    for (char *id; *list && (id = strsep(&rest, ","));) {
        id += strspn(id, " ");
        id[strcspn(id, " ")] = '\0';
        map_put(set, id, set);
        nodes += job_size(scan, summaries, id);
    }
    free(copy);
    return nodes;
}

/* Format 1 names only a finding's first jobs, and for a link between switches the wrong ones. */
static void note_places(struct scan *scan, const struct summaries *summaries, size_t row,
                        struct incident *incident)
{
    const char *hosts = incident_text(incident, INCIDENT_NODES);
    const char *jobs = summaries->columns[FINDING_JOB_IDS] ? incident_text(incident, INCIDENT_JOB_IDS)
                       : *hosts || summaries_has(summaries, FINDING_JOB, row)
                           ? incident_text(incident, INCIDENT_JOBS)
                           : "";
    struct vec names = {0};

    if (!hostlist_expand(hosts, &names, &(struct error){0}) && *hosts)
        map_put(&incident->nodes, hosts, incident);
    vec_each (const char *, name, &names)
        map_put(&incident->nodes, name, incident);
    incident->job_nodes = add_jobs(scan, summaries, &incident->jobs, jobs);
    add_jobs(scan, summaries, &incident->possible_jobs, incident_text(incident, INCIDENT_POSSIBLE_JOB_IDS));
    incident->guid = (uint64_t)summaries_int(summaries, FINDING_GUID, row);
    incident->port = (uint64_t)summaries_int(summaries, FINDING_PORT, row);
    vec_free_all(&names);
}

static void open_incident(struct scan *scan, struct incident *incident, const struct summaries *summaries,
                          size_t row, bool unseen)
{
    int64_t now_ms = summaries->place.frame.time_ms, since_ms = summaries_int(summaries, FINDING_SINCE, row);

    if (!incident->first_ms) {
        incident->opened_ms = since_ms && since_ms < now_ms && (unseen || now_ms - since_ms < LONGEST_LEAD_MS)
                                  ? since_ms
                                  : now_ms;
        incident->older = unseen && incident->opened_ms < scan->last_ms;
        incident->first_ms = now_ms;
        incident->lasted_ms = now_ms - incident->opened_ms;
        vec_push(&scan->incidents, incident);
    } else if (!incident->lost || now_ms > scan->settling_until_ms) {
        incident->returns++;
    }
    incident->errors_so_far =
        unseen && since_ms < scan->last_ms ? summaries_int(summaries, FINDING_ERRORS, row) : 0;
    incident->closed_ms = 0;
    incident->lost = false;
    incident->last_ms = now_ms;
    vec_push(&scan->open, incident);
}

static void note_gain(const struct scan *scan, struct incident *incident, const struct summaries *summaries,
                      size_t row)
{
    int64_t total = summaries_int(summaries, FINDING_ERRORS, row);
    int64_t gain = summaries->columns[FINDING_ERRORS]
                       ? total - (total < incident->errors_so_far ? 0 : incident->errors_so_far)
                       : summaries_port_gain(summaries, incident->guid, incident->port, incident->counters);

    incident->errors_so_far = total;
    if (gain <= 0)
        return;
    incident->gained_from_ms = incident->gained ? incident->gained_from_ms : scan->last_ms;
    incident->gained_until_ms = summaries->place.frame.time_ms;
    incident->gained = (incident->gained + gain) % TIME_LIMIT_MS;
}

static void note_finding(struct scan *scan, const struct summaries *summaries, size_t row, bool first,
                         bool after_gap)
{
    struct incident *incident = find_incident(scan, summaries, row);
    int64_t now_ms = summaries->place.frame.time_ms,
            severity = summaries_int(summaries, FINDING_SEVERITY, row);
    bool moved = first || !incident->stamp;

    if (incident->stamp == scan->samples ||
        (scan->hides_logins && text_equal(incident->rule, "stale-session")))
        return;
    for (enum incident_text which = 0; which <= INCIDENT_JOBS; which++)
        moved |= keep_text(incident, which, summaries, row);
    incident->stamp = scan->samples;
    if (moved)
        incident->relation_now = scan->relate ? scan->relate(scan, summaries, row) : RELATION_NODE;
    if (!incident->relation_now)
        return;
    if (moved)
        note_places(scan, summaries, row, incident);
    if (!incident->first_ms || incident->closed_ms)
        open_incident(scan, incident, summaries, row, first || after_gap);
    else if (first)
        incident->errors_so_far = summaries_int(summaries, FINDING_ERRORS, row);
    if (!first && !after_gap && now_ms > incident->last_ms) {
        incident->lasted_ms += now_ms - incident->last_ms;
        incident->job_node_ms += (double)incident->job_nodes * (double)(now_ms - incident->last_ms);
    }
    incident->last_ms = now_ms;
    incident->relation =
        incident->relation_now > incident->relation ? incident->relation_now : incident->relation;
    for (enum incident_text which = INCIDENT_ACKED_BY; which < INCIDENT_TEXTS; which++)
        if (which <= INCIDENT_NOTE ? summaries_has(summaries, FINDING_ACKED_BY, row)
                                   : severity >= incident->severity)
            keep_text(incident, which, summaries, row);
    if (severity > incident->severity && severity <= SEVERITY_CRITICAL)
        incident->severity = (enum severity)severity;
    if (incident->counters)
        note_gain(scan, incident, summaries, row);
}

void scan_findings(struct scan *scan, const struct summaries *summaries, bool first, bool after_gap)
{
    size_t kept = 0;

    if (!summaries->continues || first)
        guid_table_free(&scan->by_row_id);
    for (size_t row = 0; row < summaries_rows(summaries, KIND_FINDING); row++)
        note_finding(scan, summaries, row, first, after_gap);
    vec_each (struct incident *, incident, &scan->open) {
        if (incident->stamp == scan->samples && incident->relation_now) {
            scan->open.items[kept++] = incident;
        } else {
            incident->closed_ms = summaries->place.frame.time_ms;
            incident->lost = first || after_gap;
        }
    }
    while (scan->open.count > kept)
        vec_remove_at(&scan->open, scan->open.count - 1);
}

/* Without those that `but` has. */
static json_t *json_of_set(const struct map *set, const struct map *but)
{
    struct vec items = {0};
    json_t *array = json_array();

    map_each (entry, set)
        if (!but || !map_get(but, entry->key))
            vec_push_copy(&items, entry->key);
    vec_sort_unique(&items);
    vec_each (const char *, item, &items)
        json_array_append_new(array, json_string(item));
    vec_free_all(&items);
    return array;
}

/* A link's place is "A ↔ B", and an action names one end of it or both. */
static bool names_place(const char *target, const char *where)
{
    const char *arrow = strstr(where, " \u2194 "), *other = arrow ? arrow + strlen(" \u2194 ") : where;
    size_t length = arrow ? (size_t)(arrow - where) : strlen(where);
    const char *first = memmem(target, strlen(target), where, length), *second = strstr(target, other);

    return length &&
           ((first && strchr(" :,", first[length])) || (second && strchr(" :,", second[strlen(other)])));
}

static bool is_about(const json_t *action, const struct incident *incident)
{
    const json_t *nodes = json_object_get(action, "nodes");
    int64_t time_ms = report_time_ms(json_object_get(action, "time"));
    bool found = false;

    if (time_ms < incident->opened_ms ||
        (incident->closed_ms && time_ms > incident->closed_ms + AFTERMATH_MS))
        return false;
    for (size_t i = 0; i < json_array_size(nodes) && !found; i++)
        found = map_get(&incident->nodes, json_string_value(json_array_get(nodes, i)));
    return found || names_place(json_string_value(json_object_get(action, "target")),
                                incident_text(incident, INCIDENT_WHERE));
}

static json_t *json_of_text(const struct incident *incident, enum incident_text which)
{
    return incident->texts[which] ? json_string(incident->texts[which]->plain) : json_null();
}

json_t *incident_json(const struct incident *incident, const json_t *actions)
{
    json_t *done = json_array();

    for (size_t i = 0; i < json_array_size(actions); i++) {
        json_t *action = json_array_get(actions, i);
        if (is_about(action, incident))
            json_array_append_new(done, json_pack("{sO sO sO}", "action", json_object_get(action, "action"),
                                                  "operator", json_object_get(action, "operator"), "time",
                                                  json_object_get(action, "time")));
    }
    return json_pack("{ss ss ss? so so so so so so so so sI sI so so sf so so so so}", "rule", incident->rule,
                     "severity", schema_choice_name(FINDING_SEVERITY, incident->severity), "node",
                     incident->nodes.count == 1 ? incident->nodes.first->key : NULL, "nodes",
                     json_of_set(&incident->nodes, NULL), "port",
                     incident->guid ? json_pack("{ss sI}", "guid", units_guid(incident->guid).text, "port",
                                                (json_int_t)incident->port)
                                    : json_null(),
                     "where", json_of_text(incident, INCIDENT_WHERE), "message",
                     json_of_text(incident, INCIDENT_MESSAGE), "seen", json_of_text(incident, INCIDENT_SEEN),
                     "next_step", json_of_text(incident, INCIDENT_NEXT_STEP), "opened",
                     report_time(incident->opened_ms), "closed", report_time(incident->closed_ms),
                     "lasted_seconds", (json_int_t)(incident->lasted_ms / 1000), "returns",
                     (json_int_t)incident->returns, "job_ids", json_of_set(&incident->jobs, NULL),
                     "possible_job_ids", json_of_set(&incident->possible_jobs, &incident->jobs), "node_hours",
                     incident->job_node_ms / 3.6e6, "errors_gained",
                     incident->counters ? json_integer(incident->gained) : json_null(), "acknowledged_by",
                     json_of_text(incident, INCIDENT_ACKED_BY), "note", json_of_text(incident, INCIDENT_NOTE),
                     "actions", done);
}
