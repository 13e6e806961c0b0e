/* What actions may ask of the running history source. */
#pragma once

#include "sources/history/history.h"
#include "sources/source.h"

extern const struct source_ops history_source;

/* `problem` is NULL, or why the history could not be saved. */
typedef void history_saved(void *context, const char *problem);

/* NULL once the source has stopped. */
struct history *history_of(const struct live *live);
/* Saves soon, off the loop, and then calls back once. The source must be running. */
void history_save_soon(struct live *live, history_saved *saved, void *context);
