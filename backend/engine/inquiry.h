/* A report that is being made: the scheduler is asked about the job, and then a thread reads the recording.
 */
#pragma once

#include "config/config.h"
#include "reports/report.h"

#include <uv.h>

/* Gets the report, which is good during the call, or else why there is none. Never called inside the call
 * that asks. */
typedef void report_done(void *context, json_t *report, const char *failure);

/* It frees itself after its callback. */
struct inquiry {
    /* NULL once it has been cancelled. */
    report_done *done;
    void *context;
    void (*cancel)(struct inquiry *inquiry);
};

/* Reads the file or folder, or if that is NULL the ring as it is now. It copies the request. */
struct inquiry *inquiry_start(uv_loop_t *loop, const struct config *config,
                              const struct report_request *request, const char *path, const struct ring *ring,
                              report_done *done, void *context);
/* No callback comes. NULL is fine. */
void inquiry_cancel(struct inquiry *inquiry);
