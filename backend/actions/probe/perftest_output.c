#include "actions/probe/perftest_output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    COLUMN_LIMIT = 9
};

static void read_heading(struct perftest_output *output, const char *line)
{
    if (strstr(line, "t_typical")) {
        output->table = PERFTEST_LATENCY;
    } else if (strstr(line, "BW average")) {
        output->table = PERFTEST_BANDWIDTH;
        /* What older releases call MB is MiB too. */
        output->bandwidth_unit = strstr(line, "Gb/sec") ? 1e9 / 8 : 1 << 20;
    }
}

static size_t read_columns(const char *line, double *columns)
{
    size_t count = 0;
    for (char *end; count < COLUMN_LIMIT; line = end) {
        double value = strtod(line, &end);
        if (end == line || !strchr(" \t\r", *end))
            break;
        columns[count++] = value;
    }
    return count;
}

static void read_row(struct perftest_output *output, const double *columns)
{
    if (output->table == PERFTEST_LATENCY && !output->has_result) {
        output->message_bytes = columns[0];
        output->min_us = columns[2];
        output->max_us = columns[3];
        output->typical_us = columns[4];
        output->p99_us = columns[7];
        output->infinite = !isfinite(columns[4]) || columns[4] <= 0;
    } else if (output->table == PERFTEST_BANDWIDTH) {
        double rate = columns[3] * output->bandwidth_unit;
        if (isfinite(rate) && rate > output->bytes_per_second) {
            output->message_bytes = columns[0];
            output->bytes_per_second = rate;
        }
        /* With a frequency of zero the rate comes out as zero. */
        output->infinite = output->bytes_per_second <= 0;
    }
    output->has_result = true;
}

void perftest_read_line(struct perftest_output *output, const char *line)
{
    double columns[COLUMN_LIMIT] = {0};
    if (strstr(line, "Conflicting CPU frequency"))
        output->conflict = true;
    else if (strstr(line, "#bytes"))
        read_heading(output, line);
    else if (output->table != PERFTEST_NO_TABLE && read_columns(line, columns) >= 4 && columns[0] >= 1 &&
             columns[0] < 1e12)
        read_row(output, columns);
}
