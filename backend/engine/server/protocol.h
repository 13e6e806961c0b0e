/* What a server and its clients say to each other, in the messages of base/frame.h. Numbers are varints.
 *
 * The client says HELLO, and the server WELCOME or REFUSAL. These three never change, so that any two
 * versions can refuse each other in words. Then SAMPLES come unasked. The client's other messages start with
 * a number that it chooses, and each gets one ANSWER, in order: that number, whether it worked, an error, and
 * what is named here. */
#pragma once

#include "actions/plan.h"
#include "base/buf.h"
#include "base/map.h"
#include "record/player_ops.h"

#define SERVER_GREETING "fabtop"

enum {
    SERVER_PROTOCOL_VERSION = 1,
    /* An admin's message may name every row of a large cluster. */
    ADMIN_MESSAGE_LIMIT = 8 << 20,
    OTHER_MESSAGE_LIMIT = 4096,
    SERVER_MESSAGE_LIMIT = 1 << 30,
    TIMELINE_PARTS_LIMIT = 2000,
};

enum client_message {
    /* The greeting and the version. */
    CLIENT_HELLO = 1,
    /* A focus, or an empty one. */
    CLIENT_FOCUS,
    /* An action's name. It fails if there is none such. */
    CLIENT_KNOWS,
    /* Rows. Gives the name and title of each action. */
    CLIENT_OFFERS,
    /* An action's name and rows. Gives the plan, which goes by this message's number. */
    CLIENT_PLAN,
    /* These start with a plan's number, and give the plan. An input's name and value follow for the first. */
    CLIENT_INPUT,
    CLIENT_RUN,
    CLIENT_CANCEL,
    CLIENT_RELEASE,
    /* An enum player_verb, its amount, and the parts of a timeline. Gives the player's state, and a frame if
     * it moved. */
    CLIENT_PAST,
    CLIENT_PRESENT,
    /* A job, since, until and at, each perhaps empty. Gives the report's JSON, when it is ready and so out of
     * order. It takes the place of an earlier one, which then gets no answer. */
    CLIENT_REPORT,
};

enum server_message {
    /* The client's id, its access, and whether the server is read-only. */
    SERVER_WELCOME = 1,
    /* Why; the server then hangs up. */
    SERVER_REFUSAL,
    /* Whether the sources have settled, the file being recorded, and frames of the recording's format. */
    SERVER_SAMPLES,
    SERVER_ANSWER,
    /* The number of a plan that runs, and the plan. */
    SERVER_PROGRESS,
};

/* The caller frees it. Empty once the cursor has failed. */
char *protocol_read_string(struct cursor *in);

void protocol_add_rows(struct buf *out, const struct vec *rows);
/* Appends those that the model still has. */
void protocol_read_rows(struct cursor *in, const struct model *model, struct vec *rows);

/* All that a client shows of a plan. */
void protocol_add_plan(struct buf *out, const struct plan *plan);
/* Replaces the plan's contents. `names` keeps the texts that a plan does not own; free it with map_free. */
void protocol_read_plan(struct cursor *in, struct plan *plan, struct map *names);
/* Reads a string into that map. */
const char *protocol_read_name(struct cursor *in, struct map *names);

void protocol_add_player(struct buf *out, const struct player_state *state, const struct player_mark *parts,
                         size_t count);
void protocol_read_player(struct cursor *in, struct player_state *state, struct player_mark *parts,
                          size_t count);
