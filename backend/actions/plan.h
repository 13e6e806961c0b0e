/* What an action is about to do, and then how it went. A client of a session reads a plan to show it. All
 * text here is phrases, owned by the plan. */
#pragma once

#include "base/vec.h"
#include "model/model.h"
#include "model/phrase.h"

/* An action in a menu. The texts live as long as the run. */
struct action_offer {
    const char *name, *title;
};

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_DONE,
    OUTCOME_FAILED,
};

/* What an action saw of a target when the dialog opened, to recheck before it acts. */
union frozen {
    struct {
        uint64_t guid, port;
    } peer;
    struct {
        int64_t pid, start_ticks, input_mark, input_bytes;
        /* The dialog said that it is working. */
        bool working;
    } login;
    struct {
        int64_t tcp_port;
        /* It is there only as a partner. */
        bool borrowed;
    } perftest;
    enum severity severity;
    struct {
        uint64_t reason_hash;
        /* The dialog said that its time to resume is cancelled. */
        bool cancels_resume;
    } node;
    int64_t limit_seconds;
};

struct plan_target {
    struct row_ref row;
    /* The host that it is or is on, or NULL. */
    char *node;
    char *label;
    union frozen frozen;
    char *frozen_text;
    /* Of strings that it owns. */
    struct vec frozen_list;
    enum outcome outcome;
    /* While it is pending, this is progress. */
    char *result;
    /* Its own part is over, and it waits for the other targets. */
    bool waits;
    /* From a probe between nodes: its worst link's bytes a second or microseconds, or 0; and whether that is
     * why it failed. */
    double figure;
    bool past_limit;
};

struct plan_note {
    enum severity severity;
    char *text;
};

/* A field that the operator may edit: a reason, a duration. Its value is plain text. */
struct plan_input {
    const char *name, *label;
    char *value;
    /* It is edited only on request. */
    bool optional;
};

struct plan;
typedef void plan_changed(void *context, const struct plan *plan);

struct plan {
    const char *name, *title;
    char *operator_name;
    /* For a client of the server: the account at its end of the socket, which the plan owns, and its uid. */
    char *peer_name;
    int64_t peer_uid;
    bool can_cancel;
    /* Of struct plan_target, plan_note and plan_input. */
    struct vec targets, notes, inputs;
    /* From `describe`: exactly what will run, and what the inputs were taken to mean. */
    struct vec commands;
    char *meaning;
    /* If `describe` refused it: the input that would overrule that, or NULL. */
    const char *overruled_by;
    /* If not zero, the operator must type this number in place of `y`. */
    size_t typed_count;
    /* How many targets have finished each way. */
    size_t done_count, failed_count;

    /* The rest is the engine's. */
    const struct action *action;
    struct live *live;
    plan_changed *on_change;
    void *context;
    /* The action's own while it runs. */
    void *state;
};

size_t plan_count(const struct plan *plan, enum outcome outcome);
