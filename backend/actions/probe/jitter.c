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

/* By processor, then from the quickest. */
static int compare_nodes(const void *left_item, const void *right_item)
{
    const struct jitter *left = *(void *const *)left_item, *right = *(void *const *)right_item;
    if (left->processor != right->processor)
        return left->processor < right->processor ? -1 : 1;
    return (left->p50 > right->p50) - (left->p50 < right->p50);
}

static bool same_processor(const struct jitter *left, const struct jitter *right)
{
    return left->processor == right->processor;
}

static void judge_alike(void *const *nodes, size_t count)
{
    const struct jitter *usual = nodes[(count - 1) / 2];
    for (size_t i = 0; i < count; i++) {
        struct jitter *node = nodes[i];
        double ratio = (double)node->p50 / (double)usual->p50;
        node->slowness = ratio >= slow_ratio ? ratio : 0;
    }
}

void jitter_judge_slowness(struct jitter *all, size_t count)
{
    struct vec nodes = {0};
    for (size_t i = 0; i < count; i++) {
        if (all[i].cpus > 0)
            vec_push(&nodes, &all[i]);
    }
    if (nodes.count > 0)
        qsort(nodes.items, nodes.count, sizeof(*nodes.items), compare_nodes);
    for (size_t start = 0, end = 1; end <= nodes.count; end++) {
        if (end == nodes.count || !same_processor(nodes.items[start], nodes.items[end])) {
            judge_alike(nodes.items + start, end - start);
            start = end;
        }
    }
    vec_free(&nodes);
}

static bool read_seconds(const struct plan *plan, double *seconds, struct error *error)
{
    if (!units_parse_duration(plan_input(plan, "seconds"), seconds, error))
        return false;
    return (*seconds >= 0.1 && *seconds <= 600) ||
           error_set(error, "the time must be from 0.1 to 600 seconds");
}

static bool plan_jitter(struct plan *plan, const struct vec *rows, struct error *error)
{
    char *seconds = mem_printf("%g", plan->live->config->probe_seconds);
    plan_add_input(plan, "seconds", "Seconds", seconds);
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
    struct jitter figures = {
        .cpus = message_int(progress, "cpus", 0),
        .p50 = message_int(progress, "p50", 0),
        .p90 = message_int(progress, "p90", 0),
        .p97 = message_int(progress, "p97", 0),
        .p99 = message_int(progress, "p99", 0),
        .max = message_int(progress, "max", 0),
        .cpu = message_int(progress, "cpu", 0),
        .cpu_p50 = message_int(progress, "cpu_p50", 0),
        .cpu_p99 = message_int(progress, "cpu_p99", 0),
        .losing_cpu = message_int(progress, "losing_cpu", 0),
        .lost_percent = message_int(progress, "lost_percent", 0),
        .processor = map_hash_text(0, processor),
    };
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
    const struct jitter *own = (struct jitter *)node->run->state + node->index;
    struct buf verdict = {0};
    if (jitter_is_noisy(own))
        buf_printf(&verdict, "  OUTLIER: noisy, p99 is %.1f times p50 on CPU %" PRId64, spread_of(own),
                   own->cpu);
    if (own->lost_percent >= LOSS_LIMIT_PERCENT)
        buf_printf(&verdict, "%s CPU %" PRId64 " loses %" PRId64 "%% of its time",
                   verdict.length ? ";" : "  OUTLIER: noisy,", own->losing_cpu, own->lost_percent);
    if (own->slowness > 0)
        buf_printf(&verdict, "%s slow, p50 is %.1f times the usual",
                   verdict.length ? ";" : "  OUTLIER:", own->slowness);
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
    jitter_judge_slowness(run->state, run->count);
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
    "probe-jitter",
    "Probe: measure CPU jitter",
    PROBE_HOOKS(plan_jitter, describe),
    .data = &(const struct probe_kind){.request = "probe-jitter",
                                       .parallel = SIZE_MAX,
                                       .begin = begin,
                                       .release = release,
                                       .arguments = arguments,
                                       .on_progress = on_progress,
                                       .on_end = on_end,
                                       .conclude = conclude},
};
