/* Keeps the latest sample of a live run in a file of Prometheus metrics, for node_exporter's textfile
 * collector. The file is formatted and replaced whole, off the loop; a slow disk skips samples. It reports
 * itself as the source "textfile". */
#pragma once

#include "base/error.h"
#include "model/update.h"

#include <uv.h>

struct textfile;

/* `recording` is where the run will record. A path that would replace it is refused. */
struct textfile *textfile_new(uv_loop_t *loop, struct model *model, const char *path, const char *recording,
                              struct error *error);
/* Writes the sample that the model has just committed. */
void textfile_take(struct textfile *self);
/* Waits for the last write; false if that failed. NULL is fine. */
bool textfile_free(struct textfile *self, struct error *error);
