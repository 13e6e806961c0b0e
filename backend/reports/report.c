/* Opens a recording for a report, and makes the digest of a time range. */
#include "reports/report.h"

#include "base/units.h"
#include "export/json.h"
#include "reports/job.h"

#include <string.h>

int64_t report_time_ms(const json_t *time)
{
    int64_t unix_ms = 0;
    if (json_is_string(time))
        units_parse_time(json_string_value(time), 0, &unix_ms, &(struct error){0});
    return unix_ms;
}

/* Times of day count back from `now_ms`, but an end never comes before its start. */
static bool parse_range(const struct report_request *request, int64_t now_ms, int64_t first_ms,
                        int64_t *since_ms, int64_t *until_ms, struct error *error)
{
    *since_ms = first_ms;
    *until_ms = now_ms;
    if ((request->since &&
         !units_parse_time(request->since, *request->since == '+' ? first_ms : now_ms, since_ms, error)) ||
        (request->until &&
         !units_parse_time(request->until, *request->until == '+' ? *since_ms : now_ms, until_ms, error)))
        return false;
    if (request->until && *until_ms < *since_ms && !strpbrk(request->until, "+-"))
        units_parse_time(request->until, *since_ms + FRAME_INDEX_DAY_MS - 1, until_ms, error);
    if (*until_ms > wall_clock_ms() && *until_ms > now_ms)
        *until_ms = now_ms;
    return *since_ms <= *until_ms || error_set(error, "the range begins at %s, after its end at %s",
                                               units_time(*since_ms).text, units_time(*until_ms).text);
}

struct digest {
    /* First, so that a scan leads here. */
    struct scan scan;
    /* The last sample that was scanned. */
    struct place last;
};

static void note_sample(struct scan *scan, const struct summaries *at, size_t first_event UNUSED)
{
    ((struct digest *)scan)->last = at->place;
}

static json_t *list_silences(const struct summaries *at)
{
    json_t *silences = json_array();
    for (size_t row = 0; row < summaries_rows(at, KIND_SILENCE); row++)
        json_array_append_new(silences,
                              json_pack("{ss ss ss so}", "where", summaries_string(at, SILENCE_WHERE, row),
                                        "user", summaries_string(at, SILENCE_USER, row), "note",
                                        summaries_string(at, SILENCE_NOTE, row), "until",
                                        report_time(summaries_int(at, SILENCE_UNTIL, row))));
    return silences;
}

static json_t *digest_report(const struct report_request *request, struct summaries *summaries,
                             const struct place *first, const struct place *last, struct error *error)
{
    struct digest digest = {.scan = {request->hides_logins, .on_sample = note_sample}};
    struct scan *scan = &digest.scan;
    int64_t since_ms, until_ms;

    if (!parse_range(request, request->live ? wall_clock_ms() : last->frame.time_ms, first->frame.time_ms,
                     &since_ms, &until_ms, error))
        return NULL;
    scan_range(scan, summaries, since_ms, until_ms);

    json_t *incidents = json_array();
    vec_each (const struct incident *, incident, &scan->incidents)
        json_array_append_new(incidents, incident_json(incident, scan->actions));

    bool has_sample = scan->samples && summaries_load(summaries, digest.last, -1);
    json_t *report =
        json_pack("{si so so sI so sO so sO sb sb}", "schema", 1, "since", report_time(since_ms), "until",
                  report_time(until_ms), "samples", (json_int_t)scan->samples, "incidents", incidents,
                  "actions", scan->actions, "silences", has_sample ? list_silences(summaries) : json_array(),
                  "gaps", scan->gaps, "fabric_watched", scan->saw_fabric, "nodes_watched", scan->saw_nodes);
    scan_free(scan);
    return report;
}

json_t *report_make(const struct report_request *request, const char *path, const struct ring *ring,
                    const struct vec *runs, struct error *error)
{
    struct frame_index *frames = path ? frame_index_open(path, error) : frame_index_of_ring(ring);
    struct place first, last;
    json_t *report = NULL;

    if (frames && frame_index_first(frames, &first) && frame_index_last(frames, &last)) {
        struct summaries *summaries = summaries_new(frames);
        report = request->job ? job_report(request, summaries, runs, error)
                              : digest_report(request, summaries, &first, &last, error);
        summaries_free(summaries);
    } else if (frames) {
        error_set(error, "%s holds no finished sample yet", path ? path : "the run");
    }
    if (report)
        json_object_set_new(report, "recording", json_of_phrase(path));
    frame_index_free(frames);
    return report;
}
