/* Reads /dev/kmsg, from its oldest record on, and keeps what its lines add up to: faults, which last for the
 * boot, and events. A read of it never blocks. */
#pragma once

#include "programs/agent/collect/context.h"
#include "programs/agent/collect/kernel_patterns.h"

#include <poll.h>

/* Starts as {0}. */
struct kernel_log {
    struct kernel_patterns patterns;
    int fd;
    /* A plain file stands in for the device, and may be replaced. */
    bool open, is_file;
    const char *problem;
    struct buf pending;
    /* It has been read to its end once, so new lines are as old as their reading. */
    bool caught_up, started;
    /* While lines flow it is read by the clock, and not at each; else 0. */
    double read_at;
    int64_t boot_id, last_sequence, told_sequence, lost_lines;
    /* By their keys: of struct kernel_fault, and of struct kernel_event. */
    struct map faults, events;
    /* Of struct kernel_record, while the console wants them. */
    struct vec lines;
    bool keeps_lines, changed;
    /* A line has come about a GPU, or about a file server. The holder clears these. */
    bool gpu_news, server_news;
    struct report fault_report, line_report, gap_report;
};

void kernel_log_resend(struct kernel_log *log);
void kernel_log_free(struct kernel_log *log);
/* Reads what has come, and reports what has changed. */
void kernel_log_sample(struct kernel_log *log, struct collect_context *context);
/* Between samples, since a storm can push a line out of the kernel's buffer within a moment. The first fills
 * in the entry, and may bring *wake_at forward. */
void kernel_log_prepare_poll(const struct kernel_log *log, struct pollfd *entry, double *wake_at);
void kernel_log_attend(struct kernel_log *log, const struct pollfd *entry, struct collect_context *context);
/* Whether the kernel has said that the server does not answer, and not yet that it does. */
bool kernel_log_misses_server(const struct kernel_log *log, const char *server);
