#include "reports/scan.h"

#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>

enum {
    SETTLING_MS = 120000
};

json_t *report_time(int64_t unix_ms)
{
    return unix_ms ? json_string(units_time(unix_ms).text) : json_null();
}

/* `source` is NULL if nothing at all was recorded. */
static json_t *add_gap(struct scan *scan, int64_t from_ms, int64_t until_ms, const char *source,
                       const char *why)
{
    json_t *gap = json_pack("{so so ss? ss}", "from", report_time(from_ms), "until", report_time(until_ms),
                            "source", source, "why", why);
    json_array_append_new(scan->gaps, gap);
    return gap;
}

static void end_troubles(struct scan *scan)
{
    map_each (entry, &scan->troubles)
        json_object_set_new(entry->value, "until", report_time(scan->last_ms));
    map_free(&scan->troubles, NULL);
}

/* Returns whether the fabric or the nodes were seen. */
static bool scan_sources(struct scan *scan, const struct summaries *summaries)
{
    int64_t now_ms = summaries->place.frame.time_ms;
    bool sees = false;

    for (size_t row = 0; row < summaries_rows(summaries, KIND_SOURCE); row++) {
        const char *name = summaries_string(summaries, SOURCE_NAME, row);
        int64_t status = summaries_int(summaries, SOURCE_STATUS, row);
        bool fabric = text_starts_with(name, "fabric"), nodes = text_equal(name, "nodes");
        bool troubled = status == STATUS_FAILED || status == STATUS_DEGRADED;
        if (!fabric && !nodes && !text_equal(name, "scheduler"))
            continue;
        scan->saw_fabric |= fabric && status == STATUS_OK;
        scan->saw_nodes |= nodes && status == STATUS_OK;
        sees |= (fabric || nodes) && status == STATUS_OK;
        if (troubled && !map_get(&scan->troubles, name))
            map_put(&scan->troubles, name,
                    add_gap(scan, now_ms, now_ms, name, summaries_string(summaries, SOURCE_PROBLEM, row)));
        else if (!troubled && map_get(&scan->troubles, name))
            json_object_set_new(map_remove(&scan->troubles, name), "until", report_time(now_ms));
    }
    return sees;
}

static size_t find_own_events(const struct summaries *summaries)
{
    size_t first = summaries_rows(summaries, KIND_EVENT);
    while (first && summaries_int(summaries, EVENT_TIME, first - 1) == summaries->place.frame.time_ms)
        first--;
    return first;
}

static void scan_sample(struct scan *scan, const struct summaries *summaries, bool first, bool restarted)
{
    int64_t now_ms = summaries->place.frame.time_ms, passed_ms = now_ms - scan->last_ms;
    size_t first_event = find_own_events(summaries);
    bool gap = restarted || passed_ms > (first ? summaries_patience_ms(summaries) : scan->patience_ms);

    if (gap) {
        end_troubles(scan);
        add_gap(scan, scan->last_ms, now_ms, NULL, "nothing was recorded");
        scan->settling_until_ms = now_ms + SETTLING_MS;
    }
    if (scan_sources(scan, summaries) && !gap && passed_ms > 0)
        scan->watched_ms += passed_ms;
    scan->samples++;
    scan_findings(scan, summaries, first, gap);
    for (size_t event = first_event; event < summaries_rows(summaries, KIND_EVENT); event++)
        scan_action(scan, summaries, event);
    if (scan->on_sample)
        scan->on_sample(scan, summaries, first_event);
    scan->last_ms = now_ms;
    scan->patience_ms = summaries_patience_ms(summaries);
}

void scan_range(struct scan *scan, struct summaries *summaries, int64_t since_ms, int64_t until_ms)
{
    struct frame_index *frames = summaries->frames;
    struct place place, before = {0};
    bool first = true;

    scan->actions = scan->actions ? scan->actions : json_array();
    scan->gaps = scan->gaps ? scan->gaps : json_array();
    scan->last_ms = since_ms;
    for (bool more = frame_index_first(frames, &place);
         more && frame_index_find_between(frames, since_ms, until_ms, &place) &&
         summaries_load(summaries, place, 1);
         more = frame_index_step(frames, &place, 1)) {
        place = summaries->place;
        if (place.frame.time_ms < since_ms || place.frame.time_ms > until_ms)
            continue;
        scan_sample(scan, summaries, first, !first && frame_index_gap_between(frames, &before, &place));
        before = place;
        first = false;
    }
    end_troubles(scan);
    if (first || until_ms - scan->last_ms > scan->patience_ms)
        add_gap(scan, scan->last_ms, until_ms, NULL, "nothing was recorded");
    else if (scan->watched_ms)
        scan->watched_ms += until_ms - scan->last_ms;
}

static void free_incident(void *item)
{
    struct incident *incident = item;

    for (size_t i = 0; i < INCIDENT_TEXTS; i++)
        shared_text_release(incident->texts[i]);
    map_free(&incident->nodes, NULL);
    map_free(&incident->jobs, NULL);
    map_free(&incident->possible_jobs, NULL);
    free(incident->rule);
    free(incident);
}

void scan_free(struct scan *scan)
{
    map_free(&scan->by_subject, free_incident);
    map_free(&scan->job_sizes, free);
    vec_free(&scan->incidents);
    vec_free(&scan->open);
    guid_table_free(&scan->by_row_id);
    json_decref(scan->actions);
    json_decref(scan->gaps);
}
