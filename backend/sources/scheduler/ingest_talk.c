/* How a job of several nodes has used the fabric so far: what the rule job-stalled judges. */
#include "sources/scheduler/ingest.h"

#include "base/text.h"
#include "model/update.h"

#include <math.h>

enum {
    /* For each node. Management packets alone stay far below the second. */
    TALKING_BYTES_PER_SECOND = 10000000,
    SILENT_BYTES_PER_SECOND = 100000,
    BUSY_PERCENT = 50,
};

/* Returns whether all of them are busy, or all but a few. */
static bool survey_nodes(const struct model *model, const struct vec *hosts, int64_t *gpu_watts)
{
    size_t idle = 0;
    vec_each (const char *, host, hosts) {
        const struct row *node = model_node(model, host);
        double load = 0, gpu_load = 0;
        row_real(node, NODE_LOAD, &load);
        row_real(node, NODE_GPU_LOAD, &gpu_load);
        idle += fmax(load, gpu_load) < BUSY_PERCENT;
        if (gpu_load >= BUSY_PERCENT)
            row_each_child (gpu, node, KIND_GPU)
                *gpu_watts += row_int(gpu, GPU_POWER) % INT32_MAX;
    }
    return 2 * idle < hosts->count && idle <= 1 + hosts->count / 10;
}

static void add_to(struct row *job, enum field field, int64_t amount)
{
    update_int(job, field, row_int(job, field) + amount);
}

void batch_ingest_follow_talk(const struct config *config, struct row *job, const struct vec *hosts,
                              int64_t passed_ms)
{
    int64_t watts = 0, talking_watts = row_int(job, JOB_TALKING_WATTS);
    double traffic;

    if (hosts->count < 2 || !row_real(job, JOB_TRAFFIC, &traffic))
        return;
    traffic /= (double)hosts->count;

    bool busy =
        survey_nodes(row_model(job), hosts, &watts) && text_equal(row_text(job, JOB_STATE), "running");
    if (traffic < SILENT_BYTES_PER_SECOND && row_int(job, JOB_TALKED)) {
        /* GPUs that wait in a collective are busy too, but draw far less than those that compute. */
        bool computes = watts && 5 * watts >= 4 * talking_watts;
        add_to(job, JOB_PAUSE, passed_ms);
        update_int(job, JOB_SPIN, busy && !computes ? row_int(job, JOB_SPIN) + passed_ms : 0);
        return;
    }
    if (row_int(job, JOB_PAUSE) > row_int(job, JOB_LONGEST_PAUSE))
        update_int(job, JOB_LONGEST_PAUSE, row_int(job, JOB_PAUSE));
    update_int(job, JOB_PAUSE, 0);
    update_int(job, JOB_SPIN, 0);
    if (traffic < TALKING_BYTES_PER_SECOND)
        return;
    if ((double)row_int(job, JOB_TALKED) < 1000 * config->job_stall_after)
        add_to(job, JOB_TALKED, passed_ms);
    add_to(job, JOB_TALKING_WATTS, (watts - talking_watts) / (talking_watts ? 16 : 1));
}
