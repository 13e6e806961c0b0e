/* What a kind of player implements. Each starts with a struct player. */
#pragma once

#include "record/player.h"

enum player_verb {
    PLAYER_REFRESH,
    /* The amount is a direction. */
    PLAYER_STEP,
    PLAYER_STEP_EVENT,
    /* It is a position, or a time. */
    PLAYER_SEEK,
    PLAYER_SEEK_TIME,
};

struct player_state {
    struct player_span span;
    bool after_gap, fell_short, thinned;
    struct error why;
};

struct player {
    const struct player_ops *ops;
    struct model *model;
};

struct player_ops {
    bool (*move)(struct player *player, enum player_verb verb, int64_t amount);
    void (*tell)(const struct player *player, struct player_state *state);
    void (*timeline)(struct player *player, struct player_mark *parts, size_t count);
    /* Frees all but the player itself and its model. */
    void (*destroy)(struct player *player);
};
