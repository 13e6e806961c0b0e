/* All of one node's collectors: which runs when, and within what share of a CPU. It needs only libc. */
#pragma once

#include "programs/agent/collect/context.h"
#include "programs/agent/protocol.h"

/* The least time between the first two scans. */
#define COLLECTOR_SETTLE_SECONDS 0.55

struct collector;

struct collector *collector_new(void);
void collector_free(struct collector *collector);
/* Takes a settings, site-check or resend line. False for any other. */
bool collector_obey(struct collector *collector, const struct message *message);
/* NULL before the first settings. Lines gather in its `out`, for the caller to send and empty. */
struct collect_context *collector_context(struct collector *collector);

/* Runs what is due. It never forks or waits. */
void collector_sample(struct collector *collector);
/* Whether it has made the two scans that verdicts on processes need. */
bool collector_settled(const struct collector *collector);
/* Makes everything due at the next sample, after an action has changed the node. */
void collector_refresh(struct collector *collector);

/* Whether there is more to collector_run_checks than a look at one folder. */
bool collector_has_checks(struct collector *collector);
/* Runs the checks of checks.h, which may block. `flush`, if given, is called after each. */
void collector_run_checks(struct collector *collector, void (*flush)(struct buf *out, void *context),
                          void *context);
