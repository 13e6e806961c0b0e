/* Running jobs that do not get on: one that has stalled, and one that a slow node or GPU holds back. */
#include "rules/node/node.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* With fewer, nobody can say which is the odd one. */
    FEWEST_TO_COMPARE = 3,
    BUSY_PERCENT = 50,
};

/* A node's CPUs, or one GPU. */
struct job_part {
    const struct row *row;
    double value, weight;
};

static int compare_parts(const void *left, const void *right)
{
    double a = ((const struct job_part *)left)->value, b = ((const struct job_part *)right)->value;
    return (a > b) - (a < b);
}

/* `parts` holds struct job_part. Sorts them, and returns how many there are. */
static size_t sort_parts(struct buf *parts)
{
    size_t count = parts->length / sizeof(struct job_part);
    if (count)
        qsort(parts->data, count, sizeof(struct job_part), compare_parts);
    return count;
}

static void add_part(struct buf *parts, const struct row *row, double value, double weight)
{
    buf_add(parts, &(struct job_part){row, value, weight}, sizeof(struct job_part));
}

static void list_nodes(const struct row *job, struct vec *nodes)
{
    struct vec names = {0};
    hostlist_expand(row_string(job, JOB_NODES), &names, &(struct error){0});
    vec_each (const char *, name, &names)
        if (model_node(row_model(job), name))
            vec_push(nodes, model_node(row_model(job), name));
    vec_free_all(&names);
}

static const char *oddity_of(const struct row *node)
{
    double load = 0, gpu_load = 0;
    if (!row_is(node, NODE_REACH, REACH_OK))
        return "does not answer";
    if (known_int(node, NODE_STUCK_COUNT))
        return "has processes stuck in the kernel";
    row_real(node, NODE_LOAD, &load);
    row_real(node, NODE_GPU_LOAD, &gpu_load);
    return fmax(load, gpu_load) < BUSY_PERCENT ? "is idle" : NULL;
}

static void report_stall(const struct judge *judge, const struct row *job)
{
    const char *id = row_text(job, JOB_ID), *odd = NULL, *oddity = NULL;
    struct vec nodes = {0};
    size_t odd_count = 0;

    list_nodes(job, &nodes);
    vec_each (const struct row *, node, &nodes) {
        if (oddity_of(node) && !odd_count++) {
            odd = row_text(node, NODE_NAME);
            oddity = oddity_of(node);
        }
    }
    odd = odd_count == 1 ? odd : NULL;
    judge_report(judge,
                 &(struct finding){.subject = id,
                                   .severity = SEVERITY_WATCH,
                                   .job = id,
                                   .node = odd,
                                   .where = judge_printf(judge, "job %s", id),
                                   .message = judge_printf(
                                       judge, "it has sent nothing for %s, and its nodes stay busy%s",
                                       units_age((double)row_int(job, JOB_PAUSE) / 1000).text,
                                       odd ? judge_printf(judge, "; only " P_HOST " %s", odd, oddity) : ""),
                                   .seen = "it was communicating before",
                                   .expected = "traffic, or idle nodes",
                                   .next_step = "Its ranks may be waiting for one that is stuck. Ask its "
                                                "owner whether its output still grows.",
                                   .since_ms = judge->now_ms - row_int(job, JOB_PAUSE)});
    vec_free(&nodes);
}

/* A job that sent only as it started computes by itself, and one that has paused as long before does so by
 * design. */
static void judge_stalls(const struct judge *judge)
{
    double after_ms = 1000 * judge->config->job_stall_after;
    model_each (job, judge->model, KIND_JOB) {
        double spin_ms = (double)row_int(job, JOB_SPIN);
        if (spin_ms >= after_ms && spin_ms > 2 * (double)row_int(job, JOB_LONGEST_PAUSE) &&
            (double)row_int(job, JOB_TALKED) >= after_ms / 5)
            report_stall(judge, job);
    }
}

/* Only the clock of what is busy counts, so a rank with less to do does not. */
static void add_cpus(struct buf *parts, const struct row *node)
{
    double mhz = INFINITY, busy = 0;
    row_each_child (socket, node, KIND_SOCKET) {
        if (!known_int(socket, SOCKET_BUSY_CPUS) || !known_int(socket, SOCKET_BUSY_MHZ))
            continue;
        mhz = fmin(mhz, (double)row_int(socket, SOCKET_BUSY_MHZ));
        busy += (double)row_int(socket, SOCKET_BUSY_CPUS);
    }
    if (busy > 0)
        add_part(parts, node, mhz, busy);
}

static void add_gpus(struct buf *parts, const struct row *node, const char *id)
{
    double load;
    row_each_child (gpu, node, KIND_GPU)
        if (text_equal(row_text(gpu, GPU_JOB) ? row_text(gpu, GPU_JOB) : row_text(node, NODE_JOBS), id) &&
            row_real(gpu, GPU_LOAD, &load) && load >= BUSY_PERCENT && known_int(gpu, GPU_MHZ))
            add_part(parts, gpu, (double)row_int(gpu, GPU_MHZ), load);
}

/* One that has more to do than the others rightly has less turbo. It frees the parts. */
static void judge_parts(const struct judge *judge, const char *id, struct buf *list, enum field model)
{
    size_t count = sort_parts(list);
    const struct job_part *parts = (const void *)list->data;

    if (count >= FEWEST_TO_COMPARE) {
        const struct job_part *slowest = parts, *median = parts + count / 2;
        bool is_gpu = model == GPU_MODEL;
        const char *node = row_text(slowest->row, is_gpu ? GPU_NODE : NODE_NAME);
        const char *what =
            is_gpu ? judge_printf(judge, "GPU %lld", (long long)row_int(slowest->row, GPU_INDEX)) : "CPUs";
        if (100 * slowest->value < judge->config->job_straggler_percent * median->value &&
            slowest->weight <= 1.25 * median->weight &&
            text_equal(row_text(slowest->row, model), row_text(median->row, model)))
            judge_report(
                judge,
                &(struct finding){
                    .subject = judge_printf(judge, "%s/%s/%s", id, node, what),
                    .severity = SEVERITY_WATCH,
                    .job = id,
                    .node = node,
                    .gpus = is_gpu ? row_text(slowest->row, GPU_ADDRESS) : NULL,
                    .message = judge_printf(judge, "%s at %.0f MHz, where the others of job %s run at %.0f",
                                            what, slowest->value, id, median->value),
                    .seen = judge_printf(judge, "%.0f%% of the job's median",
                                         100 * slowest->value / median->value),
                    .expected = judge_printf(judge, "at least %g%%", judge->config->job_straggler_percent),
                    .next_step = "A job goes at the pace of its slowest part. Look at that node's cooling, "
                                 "power limit and governor.",
                    .after_seconds = judge->config->job_straggler_after});
    }
    buf_free(list);
}

static void judge_stragglers(const struct judge *judge)
{
    model_each (job, judge->model, KIND_JOB) {
        const char *id = row_text(job, JOB_ID), *hosts = row_string(job, JOB_NODES);
        struct buf cpus = {0}, gpus = {0};
        struct vec nodes = {0};

        if (!text_equal(known_text(job, JOB_STATE), "running") ||
            !(strpbrk(hosts, "[,") || (model_count(judge->model, KIND_GPU) &&
                                       known_int(model_node(judge->model, hosts), NODE_GPU_COUNT))))
            continue;
        list_nodes(job, &nodes);
        vec_each (const struct row *, node, &nodes) {
            add_cpus(&cpus, node);
            add_gpus(&gpus, node, id);
        }
        judge_parts(judge, id, &cpus, NODE_CPU_MODEL);
        judge_parts(judge, id, &gpus, GPU_MODEL);
        vec_free(&nodes);
    }
}

const struct rule job_stalled_rule = {
    .name = "job-stalled",
    .help = "A job that was communicating sends nothing, while its nodes stay busy",
    .needs = NEEDS_SCHEDULER | NEEDS_DURATION,
    .evaluate = judge_stalls,
};

const struct rule job_straggler_rule = {
    .name = "job-straggler",
    .help = "One node or GPU of a job runs lastingly slower than its others",
    .needs = NEEDS_SCHEDULER | NEEDS_DURATION,
    .linger_seconds = 30,
    .evaluate = judge_stragglers,
};
