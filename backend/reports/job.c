/* The report on a job: scans each of its runs, and puts the parts together. */
#include "reports/job.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"

#include <math.h>

enum {
    /* The scheduler's times are whole seconds. What has killed a job may take the rules a while to see. */
    END_SLACK_MS = 1000,
    FAILED_END_SLACK_MS = 30000,
};

static size_t count_own_hosts(const struct job_study *study, const char *hostlist)
{
    struct vec names = {0};
    size_t count = 0;

    hostlist_expand(hostlist, &names, &(struct error){0});
    vec_each (const char *, name, &names)
        count += hostset_has(&study->nodes, name);
    vec_free_all(&names);
    return count;
}

/* For a link between switches the finding says which jobs cross it. It cannot for a job that fell between two
 * polls, nor in format 1; such a job may have, if only some of its hosts lie below the link. */
static enum relation relate(const struct scan *scan, const struct summaries *at, size_t row)
{
    const struct job_study *study = (const struct job_study *)scan;
    const char *id = study->run->id, *rule = summaries_string(at, FINDING_RULE, row);

    if (summaries_has(at, FINDING_JOB, row))
        return text_equal(summaries_string(at, FINDING_JOB, row), id) ? RELATION_NODE : RELATION_NONE;
    if (count_own_hosts(study, summaries_string(at, FINDING_NODES, row)))
        return summaries_has(at, FINDING_GUID, row) || text_starts_with(rule, "link-") ? RELATION_HOST_LINK
                                                                                       : RELATION_NODE;
    if (list_has_word(summaries_string(at, FINDING_ROUTED_JOB_IDS, row), id))
        return RELATION_STATIC_ROUTE;
    if (list_has_word(summaries_string(at, FINDING_POSSIBLE_JOB_IDS, row), id))
        return RELATION_POSSIBLE_ROUTE;
    if (at->columns[FINDING_ROUTED_JOB_IDS] &&
        text_equal(summaries_string(at, JOB_ID, summaries_search(at, JOB_ID, id)), id))
        return RELATION_NONE;

    size_t below = count_own_hosts(study, summaries_string(at, FINDING_AFFECTED, row));
    return below && below < study->nodes.count ? RELATION_POSSIBLE_ROUTE : RELATION_NONE;
}

static void on_sample(struct scan *scan, const struct summaries *at, size_t first_event)
{
    struct job_study *study = (struct job_study *)scan;
    const char *id = study->run->id;
    size_t row = summaries_search(at, JOB_ID, id);
    struct traffic_reading reading = {at->place.frame.time_ms, summaries_real(at, JOB_TRAFFIC, row)};

    if (text_equal(summaries_string(at, JOB_ID, row), id) && !isnan(reading.bytes_per_second))
        buf_add(&study->traffic, &reading, sizeof(reading));
    for (size_t event = first_event; event < summaries_rows(at, KIND_EVENT); event++)
        if (text_equal(summaries_string(at, EVENT_JOB, event), id))
            json_array_append_new(study->events,
                                  json_pack("{so ss ss}", "time", report_time(reading.time_ms), "node",
                                            summaries_string(at, EVENT_NODE, event), "message",
                                            summaries_string(at, EVENT_MESSAGE, event)));
}

static int64_t end_of(const struct job_run *run, int64_t now_ms)
{
    return run->ended_ms ? run->ended_ms : now_ms > run->started_ms ? now_ms : run->started_ms;
}

static void scan_run(struct job_study *study, struct summaries *summaries, const struct job_run *run,
                     int64_t now_ms, int64_t last_ms)
{
    int64_t end_ms = end_of(run, now_ms);
    int64_t later_ms =
        end_ms +
        (list_has_word("failed,node_fail,out_of_memory", run->state) ? FAILED_END_SLACK_MS : END_SLACK_MS);

    study->run = run;
    hostset_free(&study->nodes);
    study->nodes = (struct hostset){0};

    struct vec names = {0};
    hostlist_expand(run->nodes, &names, &(struct error){0});
    vec_each (const char *, name, &names)
        hostset_add(&study->nodes, name);
    vec_free_all(&names);
    study->life_ms += end_ms - run->started_ms;
    scan_range(&study->scan, summaries, run->started_ms,
               later_ms < last_ms ? later_ms
               : end_ms > last_ms ? end_ms
                                  : last_ms);
}

static json_t *json_of_run(const struct job_run *run, json_t *object)
{
    json_t *more =
        json_pack("{ss ss? so so ss}", "state", run->state, "exit", run->exit, "started",
                  report_time(run->started_ms), "ended", report_time(run->ended_ms), "hostlist", run->nodes);
    json_object_update(object, more);
    json_decref(more);
    return object;
}

/* The graphs are of the run that met the cause. */
static const struct job_run *run_at(const struct job_study *study, int64_t unix_ms)
{
    const struct job_run *found = study->runs.items[0];
    vec_each (const struct job_run *, run, &study->runs)
        found = run->started_ms <= unix_ms ? run : found;
    return found;
}

static json_t *put_together(struct job_study *study, struct frame_index *frames, int64_t now_ms)
{
    static const char *const relations[] = {"", "possible-route", "static-route", "node", "host-link"};
    const struct job_run *last = study->runs.items[study->runs.count - 1];
    json_t *incidents = json_array(), *runs = json_array();
    struct job_verdict verdict = {0};

    job_draw_graphs(study, frames, last, end_of(last, now_ms));

    size_t causes = job_rank_incidents(study);
    job_give_verdict(study, causes, &verdict);

    const struct job_run *shown = verdict.moment_ms ? run_at(study, verdict.moment_ms) : last;
    if (shown != last)
        job_draw_graphs(study, frames, shown, end_of(shown, now_ms));
    vec_each (const struct incident *, incident, &study->scan.incidents) {
        json_t *object = incident_json(incident, study->scan.actions);
        json_object_set_new(object, "relation", json_string(relations[incident->relation]));
        json_object_set_new(object, "cause", json_boolean(incident_at < causes));
        json_object_set_new(object, "first_seen", report_time(incident->first_ms));
        json_array_append_new(incidents, object);
    }
    vec_each (const struct job_run *, run, &study->runs)
        json_array_append_new(runs, json_of_run(run, json_object()));
    if (study->scan.samples && !(study->scan.saw_fabric && study->scan.saw_nodes))
        json_array_append_new(
            study->remarks,
            json_sprintf("%s not watched.", study->scan.saw_nodes
                                                ? "The links between switches were"
                                                : "The nodes' CPUs, GPUs, memory and logs were"));

    json_t *report = json_pack(
        "{si ss ss ss ss ss ss so so so sO sO sO sO sO}", "schema", 1, "id", last->id, "name", last->name,
        "user", last->user, "queue", last->queue, "verdict", verdict.word, "sentence",
        buf_text(&verdict.sentence), "moment", report_time(study->scan.samples ? verdict.moment_ms : 0),
        "runs", runs, "incidents", incidents, "events", study->events, "nodes", study->graphs, "medians",
        study->medians, "gaps", study->scan.gaps, "remarks", study->remarks);
    json_object_set_new(report, "until", report_time(end_of(last, now_ms)));
    buf_free(&verdict.sentence);
    return json_of_run(last, report);
}

json_t *job_report(const struct report_request *request, struct summaries *summaries,
                   const struct vec *scheduler_runs, struct error *error)
{
    struct job_study study = {{request->hides_logins, relate, .on_sample = on_sample},
                              .events = json_array(),
                              .graphs = json_array(),
                              .remarks = json_array()};
    struct place last = {0};
    json_t *report = NULL;

    frame_index_last(summaries->frames, &last);
    if (job_find_runs(&study, request, summaries, scheduler_runs, error)) {
        /* One that the scheduler says is running has run on since the recording ended. */
        int64_t now_ms = request->live || scheduler_runs->count ? wall_clock_ms() : last.frame.time_ms;
        vec_each (const struct job_run *, run, &study.runs)
            scan_run(&study, summaries, run, now_ms, last.frame.time_ms);
        report = put_together(&study, summaries->frames, now_ms);
    }
    vec_each (struct job_run *, run, &study.runs)
        job_run_free(run);
    vec_free(&study.runs);
    hostset_free(&study.nodes);
    buf_free(&study.traffic);
    json_decref(study.events);
    json_decref(study.graphs);
    json_decref(study.remarks);
    json_decref(study.medians);
    scan_free(&study.scan);
    return report;
}
