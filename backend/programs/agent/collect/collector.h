/* All of one node's collectors: which runs when, in which process, and within what share of a CPU. It needs
 * only libc. Nothing here waits for longer than a moment: whatever may block is left to workers. */
#pragma once

#include "programs/agent/collect/supervisor.h"

/* The least time between the first two scans. */
#define COLLECTOR_SETTLE_SECONDS 0.55

enum {
    COLLECTOR_POLL_LIMIT = SUPERVISOR_WORKER_LIMIT + 1
};

struct collector;

struct collector *collector_new(void);
void collector_free(struct collector *collector);
/* For fuzzing: no worker is forked. */
void collector_work_in_place(struct collector *collector);
/* Takes a settings, site-check, kernel-pattern, memo, clock or resend line. False for any other. */
bool collector_obey(struct collector *collector, const struct message *message);
/* NULL before the first settings. Lines gather in its `out`, for the caller to send and empty. */
struct collect_context *collector_context(struct collector *collector);

/* Runs or starts what is due. */
void collector_sample(struct collector *collector);
/* Between samples, after the first: fills in entries to poll, and brings *wake_at forward if it must. */
size_t collector_prepare_poll(const struct collector *collector, struct pollfd *entries, double *wake_at);
void collector_attend(struct collector *collector, const struct pollfd *entries, size_t count);

/* Whether it has made the two scans that verdicts on processes need. */
bool collector_settled(const struct collector *collector);
/* Whether each worker has answered once, or is known to be late. */
bool collector_heard_all(const struct collector *collector);
/* Makes everything due at the next sample, after an action has changed the node. */
void collector_refresh(struct collector *collector);
