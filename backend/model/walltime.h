/* Which jobs the walltime rule counts. It folds many into one finding, which then names no job itself. */
#pragma once

#include "base/text.h"
#include "model/model.h"

/* The subject of the folded finding. */
#define WALLTIME_MANY_JOBS "many"

static inline bool walltime_is_near(const struct row *job, double percent)
{
    double elapsed, limit;

    return text_equal(row_text(job, JOB_STATE), "running") && row_real(job, JOB_ELAPSED, &elapsed) &&
           row_real(job, JOB_LIMIT, &limit) && limit > 0 && elapsed * 100 >= limit * percent;
}

static inline bool walltime_is_folded(const struct row *finding)
{
    return text_equal(row_text(finding, FINDING_RULE), "walltime") &&
           text_equal(row_text(finding, FINDING_SUBJECT), WALLTIME_MANY_JOBS);
}
