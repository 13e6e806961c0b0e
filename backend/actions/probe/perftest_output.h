/* Reads what ib_write_lat and ib_write_bw print, a line at a time. It knows the five columns of 2013, the
 * nine of today, and bandwidth in MB/sec, MiB/sec and Gb/sec. */
#pragma once

#include <stdbool.h>

/* Starts as {0}. A figure that was not printed is zero. */
struct perftest_output {
    bool has_result;
    /* A figure was inf or nan: perftest could not tell the CPU's frequency. */
    bool infinite;
    /* It printed "Conflicting CPU frequency values". */
    bool conflict;
    double message_bytes;
    /* For the smallest message, in microseconds. */
    double typical_us, min_us, max_us, p99_us;
    /* The best average of any message size. */
    double bytes_per_second;

    enum {
        PERFTEST_NO_TABLE,
        PERFTEST_LATENCY,
        PERFTEST_BANDWIDTH,
    } table;
    double bandwidth_unit;
};

void perftest_read_line(struct perftest_output *output, const char *line);
