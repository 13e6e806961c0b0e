/* The memory of parts: faults and repairs, each with the parts that were there. Any number of runs merge what
 * they saw into one file in the state folder. Nothing is dropped for its age, so a wrong clock destroys
 * nothing. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/map.h"
#include "config/config.h"
#include "model/model.h"

enum {
    PARTS_VERSION = 1,
    /* With texts cut to this length, a full file has at most 32 MiB. */
    PARTS_ENTRY_LIMIT = 32768,
    PARTS_TEXT_LIMIT = 200,
};

/* `where` is a phrase. */
enum part_text {
    PART_LIST,
    PART_WHERE,
    PART_MESSAGE,
    PART_USER,
    PART_NODE,
    PART_TEXTS
};

struct part_entry {
    int64_t time_ms;
    /* For a fault: when its place was first seen without it again, or 0; and its node's boot. */
    int64_t ended_ms;
    uint64_t boot_id;
    bool repair;
    /* Empty, and never NULL, for none. */
    char *texts[PART_TEXTS];
};

/* Starts as {0}. */
struct parts_memory {
    /* Of struct part_entry, the oldest first. */
    struct vec entries;
    /* From a place to the list of its entries. */
    struct map places;
    /* It has changed since it was last saved, and since it was last put into the model. */
    bool unsaved, unshown;
    /* observe.c's own: from a place with a finding to when this run first saw that. */
    struct map faulty;
    int64_t shown_ms;
    uint64_t shown_for;
};

void parts_free(struct parts_memory *memory);
/* NULL if there is none. */
struct part_entry *parts_last_at(const struct parts_memory *memory, const char *parts);
/* Copies it. What two runs have both seen counts once. */
void parts_add(struct parts_memory *memory, const struct part_entry *entry);
/* It must be called after adding, before the entries are read. */
void parts_settle(struct parts_memory *memory);

void parts_encode(const struct parts_memory *memory, struct buf *out);
/* Adds to what is there. */
bool parts_decode(struct parts_memory *memory, struct cursor *in);
/* Merges the file into the memory and, if `save` is set, writes that. It blocks. A damaged file is set aside.
 */
bool parts_sync(struct parts_memory *memory, const char *path, bool save, struct error *error);

/* observe.c. No I/O. */

/* After the rules: notes new faults, and puts the past into the model and its findings. */
void parts_observe(struct parts_memory *memory, struct model *model, const struct config *config);
/* The part of that which the rule repeat-offender reads. */
void parts_count_for_nodes(const struct parts_memory *memory, struct model *model,
                           const struct config *config);
/* Takes a port, a GPU or a node. */
void parts_note_repair(struct parts_memory *memory, const struct row *row, const char *user, const char *note,
                       int64_t now_ms);
