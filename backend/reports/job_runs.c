/* Which runs a job's id stands for. A requeued job has several, and an id may have served several jobs. */
#include "reports/job.h"

#include "base/text.h"
#include "base/units.h"
#include "base/words.h"

#include <stdlib.h>

enum {
    SAME_START_MS = 2000,
    SAME_ESTIMATE_MS = 150000,
    /* How far before a run an earlier one is looked for: by the lists of ended jobs, and in format 1, which
     * has none. */
    LOOK_BACK_MS = 2 * 86400000,
    SLOW_LOOK_BACK_MS = 3600000,
    /* Above this size, only the key frames of format 1 are searched. */
    SMALL_FRAME_BYTES = 65536,
    MOST_TASKS_NAMED = 12,
};

struct run_search {
    const char *id;
    struct vec runs;
    /* The ids of the array's tasks, if the id is an array's. */
    struct vec tasks;
};

void job_run_free(struct job_run *run)
{
    char *texts[] = {run->id, run->name, run->user, run->queue, run->state, run->nodes, run->exit};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    free(run);
}

static bool has_outcome(const struct job_run *run)
{
    return run->ended_ms && !text_equal(run->state, ENDED_SOMEHOW);
}

/* What is known for sure takes the place of what was guessed. The run's texts are copied. */
static void add_run(struct run_search *search, struct job_run run)
{
    struct job_run *known = NULL;

    vec_each (struct job_run *, other, &search->runs)
        if (text_equal(other->id, run.id) &&
            (text_equal(other->name, run.name) || other->started_ms == run.started_ms) &&
            llabs(other->started_ms - run.started_ms) <=
                (other->estimated || run.estimated ? SAME_ESTIMATE_MS : SAME_START_MS))
            known = other;
    if (!known) {
        vec_push(&search->runs, known = mem_new(1, sizeof(*known)));
        *known =
            (struct job_run){mem_strdup(run.id),           mem_strdup(run.name),      mem_strdup(run.user),
                             mem_strdup(run.queue),        mem_strdup(run.state),     mem_strdup(run.nodes),
                             .started_ms = run.started_ms, .estimated = run.estimated};
    }
    if (run.ended_ms && (!known->ended_ms || (has_outcome(&run) && !has_outcome(known)))) {
        known->ended_ms = run.ended_ms;
        mem_replace(&known->state, run.state);
    }
    if (run.exit)
        mem_replace(&known->exit, run.exit);
    known->seen_ms = run.seen_ms > known->seen_ms ? run.seen_ms : known->seen_ms;
}

static bool is_task(const char *id, const char *array)
{
    return text_starts_with(id, array) && id[strlen(array)] && strchr("_[+", id[strlen(array)]);
}

static bool is_wanted(struct run_search *search, const char *id, const char *raw_id)
{
    if (is_task(id, search->id))
        vec_push_copy(&search->tasks, id);
    return text_equal(id, search->id) || (text_equal(raw_id, search->id) && !is_task(id, search->id));
}

static void search_sample(struct run_search *search, const struct summaries *at)
{
    int64_t now_ms = at->place.frame.time_ms;

    for (size_t row = 0; row < summaries_rows(at, KIND_JOB); row++) {
        bool dated = summaries_has(at, JOB_STARTED, row);
#define TEXT(field) (char *)summaries_string(at, field, row)
        if (is_wanted(search, TEXT(JOB_ID), TEXT(JOB_RAW_ID)))
            add_run(search, (struct job_run){TEXT(JOB_ID), TEXT(JOB_NAME), TEXT(JOB_USER), TEXT(JOB_QUEUE),
                                             TEXT(JOB_STATE), TEXT(JOB_NODES),
                                             .started_ms =
                                                 dated ? summaries_int(at, JOB_STARTED, row)
                                                       : now_ms - 1000 * summaries_int(at, JOB_ELAPSED, row),
                                             .estimated = !dated, .seen_ms = now_ms});
    }
    for (size_t row = 0; row < summaries_rows(at, KIND_ENDED); row++)
        if (is_wanted(search, TEXT(ENDED_ID), TEXT(ENDED_RAW_ID)))
            add_run(search, (struct job_run){TEXT(ENDED_ID), TEXT(ENDED_NAME), TEXT(ENDED_USER),
                                             TEXT(ENDED_QUEUE), TEXT(ENDED_STATE), TEXT(ENDED_NODES),
                                             .started_ms = summaries_int(at, ENDED_STARTED, row),
                                             .ended_ms = summaries_int(at, ENDED_TIME, row)});
#undef TEXT
}

/* The sample's list of ended jobs lacks none since this time. */
static int64_t listed_since_ms(const struct summaries *at)
{
    int64_t now_ms = at->place.frame.time_ms, oldest_ms = now_ms,
            run_ms = summaries_int(at, CLUSTER_ELAPSED_MS, 0);

    for (size_t row = 0; row < summaries_rows(at, KIND_ENDED); row++)
        oldest_ms = summaries_int(at, ENDED_NOTICED, row) < oldest_ms ? summaries_int(at, ENDED_NOTICED, row)
                                                                      : oldest_ms;
    if (summaries_rows(at, KIND_ENDED) >= ENDED_JOBS_KEPT)
        return oldest_ms;
    return now_ms - (run_ms < 0 ? 0 : run_ms < ENDED_JOBS_KEPT_MS ? run_ms : ENDED_JOBS_KEPT_MS);
}

/* Searches the stretch of format 1 that ends at the loaded sample, and returns the time of its key frame. */
static int64_t search_old_stretch(struct run_search *search, struct summaries *at)
{
    struct place last = at->place, place = last;

    segment_key_of(frame_index_segment(at->frames, place.segment), &place.frame);

    int64_t key_ms = place.frame.time_ms;
    while (place.frame.offset < last.frame.offset && summaries_load(at, place, 1) &&
           place_equal(&at->place, &place)) {
        search_sample(search, at);
        if (last.frame.raw_size > SMALL_FRAME_BYTES || !frame_index_step(at->frames, &place, 1) ||
            place.segment != last.segment)
            break;
    }
    return key_ms;
}

static int64_t earliest_start_ms(const struct run_search *search, int64_t after_ms, int64_t before_ms)
{
    int64_t earliest_ms = 0;
    vec_each (const struct job_run *, run, &search->runs)
        if ((!run->ended_ms || run->ended_ms >= after_ms) && run->started_ms <= before_ms &&
            (!earliest_ms || run->started_ms < earliest_ms))
            earliest_ms = run->started_ms;
    return earliest_ms;
}

/* Goes back from the end in long strides, until it is well before the job. */
static void search_recording(struct run_search *search, struct summaries *at, int64_t first_ms,
                             int64_t wanted_ms)
{
    struct place place;

    for (bool more = frame_index_last(at->frames, &place); more && summaries_load(at, place, -1);) {
        bool is_old = !at->tables[KIND_ENDED];
        int64_t now_ms = at->place.frame.time_ms;
        search_sample(search, at);

        int64_t next_ms = is_old ? search_old_stretch(search, at) : listed_since_ms(at);
        int64_t earliest_ms = earliest_start_ms(search, first_ms, wanted_ms);
        next_ms = (next_ms < now_ms ? next_ms : now_ms) - 1;
        more = (!earliest_ms || next_ms > earliest_ms - (is_old ? SLOW_LOOK_BACK_MS : LOOK_BACK_MS)) &&
               frame_index_at_time(at->frames, next_ms, &place);
        if (more && is_old && place.frame.raw_size > SMALL_FRAME_BYTES)
            segment_key_of(frame_index_segment(at->frames, place.segment), &place.frame);
    }
}

static int compare_runs(const void *left, const void *right)
{
    const struct job_run *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->started_ms > b->started_ms) - (a->started_ms < b->started_ms);
}

static bool goes_on_as(const struct job_run *earlier, const struct job_run *later)
{
    return text_equal(earlier->user, later->user) && text_equal(earlier->name, later->name) &&
           list_has_word(ENDED_SOMEHOW ",requeued,resizing,node_fail,preempted,boot_fail", earlier->state);
}

/* One that was last seen running, and is not there later, ended unseen. */
static void end_lost_runs(struct run_search *search, int64_t last_ms)
{
    vec_each (struct job_run *, run, &search->runs) {
        if (run->ended_ms || !run->seen_ms || run->seen_ms >= last_ms)
            continue;
        run->ended_ms = run->seen_ms;
        mem_replace(&run->state, ENDED_SOMEHOW);
    }
}

/* Takes the runs of the last job that began by that time, or else of the first. */
static void choose_job(struct job_study *study, struct run_search *search, int64_t wanted_ms)
{
    struct job_run **runs = (struct job_run **)search->runs.items;
    size_t first = 0, end;

    qsort(runs, search->runs.count, sizeof(void *), compare_runs);
    for (size_t i = 1; i < search->runs.count; i++)
        first = runs[i]->started_ms <= wanted_ms && !goes_on_as(runs[i - 1], runs[i]) ? i : first;
    for (end = first + 1; end < search->runs.count && goes_on_as(runs[end - 1], runs[end]);)
        end++;
    for (size_t i = 0; i < search->runs.count; i++)
        if (i + 1 == first || i == end)
            json_array_append_new(study->remarks,
                                  json_sprintf("Another job has had this id; --at %s shows it.",
                                               units_time(runs[i]->started_ms).text));
    while (end-- > first)
        vec_push(&study->runs, vec_remove_at(&search->runs, first));
}

static bool refuse_id(struct run_search *search, const struct place *first, const struct place *last,
                      struct error *error)
{
    struct buf tasks = {0};

    vec_sort_unique(&search->tasks);
    for (size_t i = 0; i < search->tasks.count && i < MOST_TASKS_NAMED; i++)
        buf_printf(&tasks, "%s%s", i ? ", " : "", (const char *)search->tasks.items[i]);
    if (tasks.length)
        error_set(error, "job %s has several parts, each with nodes of its own. Name one: %s%s", search->id,
                  tasks.data, search->tasks.count > MOST_TASKS_NAMED ? " and more" : "");
    else
        error_set(error,
                  "no job %s is known to have run: not to the scheduler, nor in the samples from %s to %s",
                  search->id, units_time(first->frame.time_ms).text, units_time(last->frame.time_ms).text);
    buf_free(&tasks);
    return false;
}

bool job_find_runs(struct job_study *study, const struct report_request *request, struct summaries *summaries,
                   const struct vec *scheduler_runs, struct error *error)
{
    char *id = mem_strndup(request->job, strcspn(request->job, "."));
    struct run_search search = {.id = id};
    struct place first = {0}, last = {0};

    frame_index_first(summaries->frames, &first);
    frame_index_last(summaries->frames, &last);

    int64_t wanted_ms = request->live ? INT64_MAX : last.frame.time_ms;
    bool good = !request->at || frame_index_parse_time(summaries->frames, request->at, &wanted_ms, error);
    vec_each (const struct job_run *, run, scheduler_runs) {
        if (is_task(run->id, id))
            vec_push_copy(&search.tasks, run->id);
        else
            add_run(&search, *run);
    }
    if (good)
        search_recording(&search, summaries, first.frame.time_ms, wanted_ms);
    end_lost_runs(&search, last.frame.time_ms);
    good = good && (search.runs.count || refuse_id(&search, &first, &last, error));
    if (good)
        choose_job(study, &search, wanted_ms);
    vec_each (struct job_run *, run, &search.runs)
        job_run_free(run);
    vec_free(&search.runs);
    vec_free_all(&search.tasks);
    free(id);
    return good;
}
