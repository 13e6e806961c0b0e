/* Turns the frames of a reel back into sheets. A frame that fails its checks, and those that build on it, are
 * never given out. */
#pragma once

#include "record/reel.h"
#include "record/sheet.h"

struct unpacker;

/* The reel must outlive it. */
struct unpacker *unpacker_new(struct reel *reel);
void unpacker_free(struct unpacker *unpacker);
/* Decodes the frame at the place or, if it is damaged, the nearest whole one in a direction (1 or -1), and
 * moves the place there. NULL if there is none. The sheet is good until the next call. */
const struct sheet *unpacker_load(struct unpacker *unpacker, struct place *place, int direction);
/* Whether the frame's own bytes pass their checksum. Far cheaper than loading it, and leaves the sheet alone.
 */
bool unpacker_is_intact(struct unpacker *unpacker, const struct place *place);
