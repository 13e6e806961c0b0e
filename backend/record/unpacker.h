/* Turns the frames of an index back into samples. A frame that fails its checks, and those that build on it,
 * are never given out. */
#pragma once

#include "record/frame_index.h"
#include "record/sample_tables.h"

struct unpacker;

/* The index must outlive it. */
struct unpacker *unpacker_new(struct frame_index *frames);
/* One that reads only each sample's summary, and leaves the other tables empty. */
struct unpacker *unpacker_of_summaries(struct frame_index *frames);
void unpacker_free(struct unpacker *unpacker);
/* Decodes the frame at the place or, if it is damaged, the nearest whole one in a direction (1 or -1), and
 * moves the place there. NULL if there is none. The sample is good until the next call. */
const struct sample_tables *unpacker_load(struct unpacker *unpacker, struct place *place, int direction);
/* Whether the frame's own bytes pass their checksum. Far cheaper than loading it, and leaves the sample
 * alone.
 */
bool unpacker_is_intact(struct unpacker *unpacker, const struct place *place);
/* Why samples could not be loaded: "is damaged", unless one asked for too much memory. */
const char *unpacker_complaint(const struct unpacker *unpacker);
