/* The running jobs with what ails their nodes and links, then those that have ended, and the queues below
 * them. */
#include "views/view.h"

#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>

/* To the minute, since "2d" would hide most of a day. */
static void add_walltime(struct buf *out, const struct row *job, enum field field)
{
    long long minutes = row_int(job, field) / 60;
    struct label label;

    if (minutes >= 24 * 60)
        snprintf(label.text, sizeof(label.text), "%lldd%02lldh", minutes / (24 * 60), minutes / 60 % 24);
    else if (minutes >= 60)
        snprintf(label.text, sizeof(label.text), "%lldh%02lldm", minutes / 60, minutes % 60);
    else
        label = units_age((double)row_int(job, field));
    if (row_state(job, field) == VALUE_UNSUPPORTED)
        buf_puts(out, "none");
    else
        value_add_as(out, job, field, ROLE_TEXT, label.text);
}

static bool has_ended(const struct item *item)
{
    return row_kind(item->row) == KIND_ENDED;
}

static int compare_ends(const void *left, const void *right)
{
    int64_t a = row_int(*(void *const *)left, ENDED_TIME), b = row_int(*(void *const *)right, ENDED_TIME);
    return (a < b) - (a > b);
}

static void list_jobs(struct table *table, const struct model *model)
{
    struct vec ended = {0};

    model_each (job, model, KIND_JOB)
        table_add(table, job);
    model_each (job, model, KIND_ENDED)
        vec_push(&ended, job);
    if (ended.count)
        qsort(ended.items, ended.count, sizeof(void *), compare_ends);
    vec_each (const struct row *, job, &ended)
        table_add(table, job);
    vec_free(&ended);
}

static void draw_used(const struct item *item, struct buf *out)
{
    add_walltime(out, item->row, has_ended(item) ? ENDED_ELAPSED : JOB_ELAPSED);
}

static void draw_limit(const struct item *item, struct buf *out)
{
    /* The column of states may not fit. */
    if (has_ended(item))
        styled_text(out, ROLE_DIM, "ended");
    else
        add_walltime(out, item->row, JOB_LIMIT);
}

static bool spent_percent(const struct item *item, double *percent)
{
    double used, limit;

    if (has_ended(item) || !row_real(item->row, JOB_ELAPSED, &used) ||
        !row_real(item->row, JOB_LIMIT, &limit) || limit <= 0)
        return false;
    *percent = 100 * used / limit;
    return true;
}

static const struct column job_columns[] = {
    {"job", "JOB", .field = JOB_ID, .min_width = 12, .listed_order = true},
    {"user", "USER", .field = JOB_USER, .min_width = 8},
    {"queue", "QUEUE", .field = JOB_QUEUE, .min_width = 8, .priority = 2},
    {"name", "NAME", .field = JOB_NAME, .min_width = 12, .priority = 5},
    {"state", "STATE", .field = JOB_STATE, .priority = 7},
    {"node", "NODES", .field = JOB_NODES, .min_width = 22, .is_name = true, .priority = 1, .optional = true},
    {"used", "USED", .field = JOB_ELAPSED, .draw = draw_used, .descending = true},
    {"limit", "LIMIT", .field = JOB_LIMIT, .draw = draw_limit, .descending = true},
    {"spent", "SPENT", "Time used, of its limit", .number = spent_percent, .unit = UNIT_PERCENT, .bar = true,
     .optional = true, .descending = true, .priority = 6},
    {"traffic", "TRAFFIC", .field = JOB_TRAFFIC, .descending = true, .priority = 3},
    {"level", "LEVEL", .field = JOB_SEVERITY, .level = true, .descending = true},
    {"problem", "PROBLEM", "The worst finding on its nodes and links", .field = JOB_FINDING, .min_width = 14,
     .priority = 4, .optional = true},
    {0},
};

static void draw_shortest(const struct item *item, struct buf *out)
{
    if (row_state(item->row, QUEUE_MIN_WALLTIME) == VALUE_UNSUPPORTED)
        buf_puts(out, "none");
    else
        value_add_limit(out, item->row, QUEUE_MIN_WALLTIME);
}

static void draw_longest(const struct item *item, struct buf *out)
{
    value_add_limit(out, item->row, QUEUE_MAX_WALLTIME);
}

/* A scheduler with no such switch takes them. */
static void draw_interactive(const struct item *item, struct buf *out)
{
    if (row_state(item->row, QUEUE_INTERACTIVE) == VALUE_UNSUPPORTED)
        buf_puts(out, "yes");
    else
        value_add(out, item->row, QUEUE_INTERACTIVE);
}

static const char *queue_state(const struct item *item, struct buf *scratch UNUSED)
{
    static const char *const words[2][2] = {{"stopped, disabled", "stopped"}, {"disabled", "open"}};

    return value_exists(item->row, QUEUE_STARTED)
               ? words[row_int(item->row, QUEUE_STARTED) != 0][row_int(item->row, QUEUE_ENABLED) != 0]
               : NULL;
}

static void draw_queue_state(const struct item *item, struct buf *out)
{
    bool open = row_int(item->row, QUEUE_STARTED) && row_int(item->row, QUEUE_ENABLED);

    value_add_as(out, item->row, QUEUE_STARTED, open ? ROLE_TEXT : ROLE_WARNING, queue_state(item, NULL));
}

static const struct column queue_columns[] = {
    {"queue", "QUEUE", .field = QUEUE_NAME, .min_width = 12, .listed_order = true},
    {"state", "STATE", "stopped: it starts no jobs; disabled: it takes none", .text = queue_state,
     .draw = draw_queue_state},
    {"min", "MIN WALLTIME", .field = QUEUE_MIN_WALLTIME, .draw = draw_shortest, .priority = 2},
    {"max", "MAX WALLTIME", .field = QUEUE_MAX_WALLTIME, .draw = draw_longest},
    {"interactive", "INTERACTIVE", .field = QUEUE_INTERACTIVE, .draw = draw_interactive, .priority = 1},
    {0},
};

static const struct table_spec jobs = {
    "jobs", "job", KIND_JOB, job_columns, list_jobs, .printed = "job user queue state used:TIME limit node"};
static const struct table_spec queues = {"queues", "queue", KIND_QUEUE, .columns = queue_columns,
                                         .printed = "queue started:STARTED enabled:ENABLED min max"};

static void explain_empty(const struct model *model, struct buf *out)
{
    view_explain_source(model, "scheduler", "No jobs are running.", out);
}

const struct view jobs_view = {"Jobs", {&jobs, &queues}, .explain_empty = explain_empty};
