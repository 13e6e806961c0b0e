/* The jitter probe: how evenly each node's CPUs get through a fixed amount of work. */
#include "actions/probe/jitter.h"

#include "actions/probe/probe.h"
#include "base/hostlist.h"
#include "base/map.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SPARE_SECONDS = 30,
    /* A neighbour that takes a CPU seldom but for long moves no percentile. */
    LOSS_LIMIT_PERCENT = 10,
};

/* Healthy nodes stay near 1.2, and those that ruin a collective are at 7 and more. */
static const double noisy_spread = 2, slow_ratio = 1.25;

static double spread_of(const struct jitter *node)
{
    return (double)node->cpu_p99 / (double)node->cpu_p50;
}

bool jitter_is_noisy(const struct jitter *node)
{
    return spread_of(node) >= noisy_spread;
}

static int compare_times(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

double jitter_slowness(const struct jitter *node, const struct jitter *all, size_t count)
{
    /* Counting tells whether the median is that far below, so only an outlier costs a sort. */
    int64_t *medians = mem_new(count, sizeof(*medians));
    size_t alike = 0, far_below = 0;
    for (size_t i = 0; i < count; i++) {
        if (all[i].cpus <= 0 || all[i].processor != node->processor)
            continue;
        medians[alike++] = all[i].p50;
        far_below += (double)node->p50 >= slow_ratio * (double)all[i].p50;
    }
    double ratio = 0;
    if (far_below > 0 && 2 * far_below >= alike) {
        qsort(medians, alike, sizeof(*medians), compare_times);
        int64_t usual = medians[(alike - 1) / 2];
        ratio = (double)node->p50 / (double)usual;
    }
    free(medians);
    return ratio;
}

static bool read_seconds(const struct plan *plan, double *seconds, struct error *error)
{
    if (!units_parse_duration(plan_input(plan, 0), seconds, error))
        return false;
    return (*seconds >= 0.1 && *seconds <= 600) ||
           error_set(error, "the time must be from 0.1 to 600 seconds");
}

static bool plan_jitter(struct plan *plan, const struct vec *rows, struct error *error)
{
    char *seconds = mem_printf("%g", plan->live->config->probe_seconds);
    plan_add_input(plan, "Seconds", seconds);
    free(seconds);
    return probe_plan(plan, rows, error);
}

static bool describe(struct plan *plan, struct error *error)
{
    double seconds;
    if (!read_seconds(plan, &seconds, error))
        return false;
    plan_add_command(plan, "the agent keeps every CPU busy for %g s, timing a fixed amount of work", seconds);
    return probe_check_jobs(plan, error);
}

static void begin(struct probe_run *run)
{
    run->state = mem_new(run->count, sizeof(struct jitter));
}

static void release(struct probe_run *run)
{
    free(run->state);
}

static double arguments(const struct probe_node *node, struct vec *pairs)
{
    double seconds = 0;
    struct error ignored;
    read_seconds(node->run->plan, &seconds, &ignored);
    vec_push_copy(pairs, "seconds");
    vec_push(pairs, mem_printf("%g", seconds));
    return seconds + SPARE_SECONDS;
}

static void on_progress(struct probe_node *node, const struct message *progress)
{
    struct plan *plan = node->run->plan;
    if (message_get(progress, "elapsed")) {
        plan_progress(plan, node->target, "running for %" PRId64 " s", message_int(progress, "elapsed", 0));
        return;
    }
    const char *processor = row_string(model_node(plan->live->model, node->target->node), NODE_CPU_MODEL);
    struct jitter figures = {message_int(progress, "cpus", 0),         message_int(progress, "p50", 0),
                             message_int(progress, "p90", 0),          message_int(progress, "p97", 0),
                             message_int(progress, "p99", 0),          message_int(progress, "max", 0),
                             message_int(progress, "cpu", 0),          message_int(progress, "cpu_p50", 0),
                             message_int(progress, "cpu_p99", 0),      message_int(progress, "losing_cpu", 0),
                             message_int(progress, "lost_percent", 0), map_hash_text(0, processor)};
    if (figures.p50 > 0 && figures.cpu_p50 > 0)
        ((struct jitter *)node->run->state)[node->index] = figures;
}

static void on_end(struct probe_node *node)
{
    struct jitter *figures = (struct jitter *)node->run->state + node->index;
    if (figures->cpus <= 0)
        probe_fail(node, "its agent sent no figures");
    if (node->failure)
        figures->cpus = 0;
}

/* Returns whether it is an outlier. */
static bool report_node(struct probe_node *node)
{
    const struct jitter *all = node->run->state, *own = all + node->index;
    double slowness = jitter_slowness(own, all, node->run->count);
    struct buf verdict = {0};
    if (jitter_is_noisy(own))
        buf_printf(&verdict, "  OUTLIER: noisy, p99 is %.1f times p50 on CPU %" PRId64, spread_of(own),
                   own->cpu);
    if (own->lost_percent >= LOSS_LIMIT_PERCENT)
        buf_printf(&verdict, "%s CPU %" PRId64 " loses %" PRId64 "%% of its time",
                   verdict.length ? ";" : "  OUTLIER: noisy,", own->losing_cpu, own->lost_percent);
    if (slowness > 0)
        buf_printf(&verdict, "%s slow, p50 is %.1f times the usual",
                   verdict.length ? ";" : "  OUTLIER:", slowness);
    bool outlier = verdict.length > 0;
    probe_result(node, outlier ? SEVERITY_WARNING : SEVERITY_OK,
                 "p50 %4.0f  p90 %4.0f  p97 %5.0f  p99 %5.0f  max %6.0f µs%s", (double)own->p50 / 1000,
                 (double)own->p90 / 1000, (double)own->p97 / 1000, (double)own->p99 / 1000,
                 (double)own->max / 1000, buf_text(&verdict));
    buf_free(&verdict);
    return outlier;
}

static void conclude(struct probe_run *run)
{
    struct vec outliers = {0};
    size_t measured = 0;
    for (struct probe_node *node = run->nodes; node < run->nodes + run->count; node++) {
        measured += !node->failure;
        if (!node->failure && report_node(node))
            vec_push(&outliers, node->target->node);
    }
    char *folded = hostlist_fold(&outliers);
    if (outliers.count > 0)
        probe_remark(run, SEVERITY_WARNING,
                     "Uneven or slow on %zu of %zu: " P_HOSTS
                     ". Look for stray processes, then at governors, "
                     "C-states, ASPM and scheduler features.",
                     outliers.count, measured, folded);
    else if (measured > 0)
        probe_remark(run, SEVERITY_OK, "Even on all of the %zu measured.", measured);
    free(folded);
    vec_free(&outliers);
}

const struct action jitter_action = {
    .name = "probe-jitter",
    .title = "Probe: measure CPU jitter",
    .applies = probe_applies,
    .plan = plan_jitter,
    .describe = describe,
    .run = probe_run,
    .cancel = probe_cancel,
    .reports_results = true,
    .data = &(const struct probe_kind){.request = "probe-jitter",
                                       .parallel = SIZE_MAX,
                                       .begin = begin,
                                       .release = release,
                                       .arguments = arguments,
                                       .on_progress = on_progress,
                                       .on_end = on_end,
                                       .conclude = conclude},
};
