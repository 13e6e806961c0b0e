/* Asking the batch system, on the loop: which one it is, and what it lists. A query frees itself after its
 * callback, which never runs inside the call that starts it. */
#pragma once

#include "config/config.h"
#include "sources/scheduler/batch.h"

#include <uv.h>

#define QUERY_NO_SCHEDULER "no scheduler: neither sinfo nor pbsnodes is on PATH"

struct batch_query;

/* With a report or else a failure, which is one clean line. To keep the report, copy and then zero it. */
typedef void query_listed(void *context, struct batch_report *report, const char *failure);
typedef void query_detected(void *context, const struct scheduler_ops *ops);

/* The output is parsed off the loop. */
struct batch_query *query_list(uv_loop_t *loop, const struct config *config, const struct scheduler_ops *ops,
                               enum batch_subject subject, query_listed *listed, void *context);
/* The same for one job, by one of the scheduler's `lookups`. The id passes batch_job_id_is_safe. */
struct batch_query *query_look_up(uv_loop_t *loop, const struct config *config,
                                  const struct batch_listing *lookup, const char *id, query_listed *listed,
                                  void *context);

/* False if the config says none, or says auto and PATH has none. Leaves *ops NULL if PATH has Torque or
 * OpenPBS, whose commands have the same names: query_detect tells which. */
bool query_choose(const struct config *config, const struct scheduler_ops **ops);
struct batch_query *query_detect(uv_loop_t *loop, const struct config *config, query_detected *detected,
                                 void *context);
/* No callback. Not for use in or after it. */
void query_stop(struct batch_query *query);
