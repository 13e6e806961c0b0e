/* The parts behind a link, a GPU or a node, and what the memory of parts says of them.
 *
 * A list of parts has commas between items. The first is the place, which stays when parts are swapped:
 * port:GUID/N for a link, by its switch's port; slot:NODE/ADDRESS for a GPU; or node:NAME. The others are
 * cable:SERIAL, card:GUID and gpu:SERIAL, and the further port of a link between switches. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "model/model.h"

/* NODE:gpu3, NODE:0000:91:00.0, or a serial number. */
struct row *gpu_named(const struct model *model, const char *name);

/* The port, GPU or node whose hardware a finding is about. NULL for any other finding, and for one about
 * many. */
const struct row *finding_hardware(const struct row *finding);
/* Each takes a port, a GPU or a node, and returns a text for the caller to free. The second is a phrase. */
char *parts_of(const struct row *row);
char *parts_where(const struct row *row);
/* Whether the lists have the same place, and whether they share any item. */
bool parts_same_place(const char *parts, const char *others);
bool parts_overlap(const char *parts, const char *others);

/* Appends the rows of KIND_PAST that bear on it, the oldest first. A node's include its links' and GPUs'. */
void parts_find_past(const struct row *row, struct vec *entries);
/* Appends a phrase such as "the third fault here, after two repairs", or nothing. `faulty` says that the last
 * fault is the present one. */
void parts_describe_past(const struct row *row, bool faulty, struct buf *out);
/* Appends a phrase on which parts differ from those at its last fault, or are known to be the same. */
void parts_describe_swaps(const struct row *row, struct buf *out);
