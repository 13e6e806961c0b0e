/* The error history: what each port's counters have gained and when, repairs, and acknowledgements. It
 * outlives a run in the state folder, where any number of runs merge what they saw, so that an error counts
 * once.
 *
 * A single run goes: history_new, history_load, history_observe, the rules, history_save, history_free. */
#pragma once

#include "base/guid_table.h"
#include "config/config.h"
#include "model/model.h"
#include "sources/history/port_history.h"

/* The latest change of one wins, so one that is withdrawn stays, with no time left. */
struct acknowledgement {
    char *rule, *subject, *user;
    /* From finding_add_places. NULL for one from version 1, until its finding is seen. */
    char *places;
    enum severity severity;
    int64_t until_ms, changed_ms;
    /* May be NULL. */
    char *note;
};

/* One of this rule is a silence. Its subject is its id, a space, and its rules with commas between; its
 * places are hosts, links and switches. */
#define SILENCE_RULE "silence"

enum {
    HISTORY_VERSION = 2
};

/* The clock has leapt ahead: by a long pause, or because it is wrong. For one window nothing is dropped that
 * would have been kept before the leap. */
struct leap {
    int64_t from_ms, to_ms;
};

struct history {
    char *path;
    /* The longest window. */
    int64_t keep_ms;
    /* Of the last observation. */
    int64_t now_ms;
    /* The last observation that was saved or made, and the last leap, or zeros. */
    int64_t seen_ms;
    struct leap leap;
    /* Tells this run from others. */
    uint64_t run;
    /* Of struct port_history and struct acknowledgement. */
    struct vec ports, acknowledgements;
    struct guid_table index;
    /* From the last observation: the model's ports that have gains, an old total or a full counter. */
    struct vec troubled;
    /* observe.c's own. */
    struct port_observation *observations;
    size_t observation_count;
};

/* Empty. */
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

/* For the rules of the same sample. The history may be NULL. */
const struct vec *history_troubled(const struct history *history);
/* NULL if the port is NULL or has never been read. */
struct port_history *history_port(const struct history *history, const struct row *port);
/* Restarts the windows of both ends of the port's link. */
void history_repair(struct history *history, const struct row *port, int64_t now_ms);
/* The link is about to go down on purpose, which is not held against it. */
void history_excuse_outage(struct history *history, const struct row *port, int64_t now_ms);
/* NULL if there is none. The history may be NULL. */
struct acknowledgement *history_acknowledgement(const struct history *history, const char *rule,
                                                const char *subject);
/* Copies it, unless a later change is known. */
void history_acknowledge(struct history *history, const struct acknowledgement *acknowledgement);

/* Ends what a node's finding rests on, given by its FINDING_MARKS, until it happens again. */
void history_repair_marks(struct history *history, const char *marks, const char *user, int64_t now_ms);

/* Puts the acknowledgements and silences that are in force into the model, as history_observe does. */
void history_show_acknowledgements(const struct history *history, struct model *model);
/* Sets the time of an observation. */
void history_set_time(struct history *history, int64_t now_ms);

/* For saving on another thread: a copy can be saved there, and then merged back. */
struct history *history_copy(const struct history *history);
void history_merge(struct history *mine, const struct history *theirs);
/* Takes the port history over. Its port must be new. */
void history_add_port(struct history *history, struct port_history *past);

void history_encode(const struct history *history, struct buf *out);
/* Into an empty history, from this or an earlier version. */
bool history_decode(struct history *history, struct cursor *in, uint32_t version);
