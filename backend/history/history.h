/* The error history: what each port's counters have gained and when, repairs, and acknowledgements. It
 * outlives a run in the state folder, where any number of runs merge what they saw, so that an error counts
 * once.
 *
 * A single run goes: history_new, history_load, history_observe, the rules, history_save, history_free. */
#pragma once

#include "base/config.h"
#include "model/model.h"

struct history;

/* Empty. The config must outlive it. */
struct history *history_new(const struct config *config);
void history_free(struct history *history);

/* Both block, for a few seconds at most. A missing file is no error. After a failure the history is still
 * good to use. A damaged file is an error to load, and the next save sets it aside. */
bool history_load(struct history *history, struct error *error);
/* Merges with what other runs have saved meanwhile, both in the file and in memory. */
bool history_save(struct history *history, struct error *error);

/* Takes in the counters of the sample that update_clock began, and puts window counts, repairs and
 * acknowledgements into the model. No I/O. */
void history_observe(struct history *history, struct model *model);
