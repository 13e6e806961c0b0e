/* Copies a time range of a recording to a new one. Metrics that this release does not know are carried along.
 */
#pragma once

#include "config/config.h"

struct cut_summary {
    size_t samples, gaps;
    int64_t first_time_ms, last_time_ms;
};

/* Takes since, until, anonymize and record_group from the config. Leaves no file behind if it fails. */
bool cut_recording(const char *path, const char *out_path, const struct config *config,
                   struct cut_summary *summary, struct error *error);
