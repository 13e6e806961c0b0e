/* The long pauses in a folder's recording, which count towards no file's age. A pause cannot be told from a
 * clock that is wrong, and a wrong clock must destroy nothing. The folder keeps them in a small file, so that
 * a second start under the same clock knows. Every call blocks. */
#pragma once

#include "base/buf.h"

#include <time.h>

/* Starts as {0}; free it with buf_free. It holds pairs of times. */
typedef struct buf pause_list;

/* Reads the pauses, and adds one if `newest`, the time of the last recording, is long ago. Forgets those that
 * no file since `oldest` has seen, and those that the clock has gone back on. */
void pauses_update(pause_list *pauses, const char *folder, time_t oldest, time_t newest, time_t now);
/* The seconds since then, less the pauses. */
double pauses_age(const pause_list *pauses, time_t then, time_t now);
