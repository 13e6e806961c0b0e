/* Makes an old recording some forty times smaller. docs/recording-format.md says what stays. Both block. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* False for one that is thinned already, or of format 1. */
bool thin_is_possible(const char *path);
/* Puts the thinned file in the other's place in one step, and returns its size. A file with damage is left as
 * it is, and gives -1 like any failure. */
int64_t thin_file(const char *path);
