/* The node's half of the active probes. Each is a request handler; actions/probe/ reads what they send. */
#pragma once

#include "programs/agent/requests/request.h"

/* seconds=N. Times a fixed amount of work on every CPU at once. Sends elapsed=N each second, and then the
 * percentiles in nanoseconds. */
bool probe_jitter(struct request *request, struct error *error);
/* word=W ..., the command line of ib_write_lat or ib_write_bw, and client=0|1. Sends line=TEXT for its
 * output. */
bool probe_perftest(struct request *request, struct error *error);
/* path=P ... exclude=PATTERN ... Sends path=P content=C owner=O for each file. */
bool probe_files(struct request *request, struct error *error);
