/* What actions may ask of scheduler_source. Pointers into its reports are good until the loop's next turn. */
#pragma once

#include "sources/scheduler/batch.h"
#include "sources/source.h"

extern const struct source_ops scheduler_source;

/* NULL if there is none, or it has not been identified yet. */
const struct scheduler_ops *scheduler_in_use(const struct live *live);
/* The rest are only for when there is one. */

/* The latest, which may be empty or out of date. */
const struct batch_report *scheduler_report(const struct live *live, enum batch_subject subject);
bool scheduler_is_fresh(const struct live *live, enum batch_subject subject);
/* What a node of the model is to the scheduler, or NULL. */
const struct batch_node *scheduler_node(const struct live *live, const char *host);
/* Asks for everything again, now. Does nothing once the source has stopped. */
void scheduler_refresh(const struct live *live);
