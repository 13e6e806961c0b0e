/* The player of a server's past. Each move is a question, whose answer has the sample. */
#include "engine/attached/attached.h"

#include <stdlib.h>
#include <string.h>

struct attached_player {
    struct player base;
    struct attached *attached;
    uint64_t line_number;
    struct follower *follower;
    struct player_state state;
    struct player_mark parts[TIMELINE_PARTS_LIMIT];
    size_t part_count;
};

static bool ask(struct attached_player *player, enum player_verb verb, int64_t amount, bool *done,
                struct error *error)
{
    struct attached *attached = player->attached;
    struct buf message = attached_begin(attached, CLIENT_PAST);
    struct cursor result;

    buf_add_varint(&message, verb);
    buf_add_zigzag(&message, amount);
    buf_add_varint(&message, player->part_count);
    if (!attached_ask(attached, &message, &result, error))
        return false;
    player->line_number = attached->line_number;
    *done = cursor_u8(&result);
    protocol_read_player(&result, &player->state, player->parts, player->part_count);
    if (!result.left)
        return true;
    follower_add(player->follower, &result);
    return follower_show(player->follower, player->base.model) ||
           error_set(error, "the server's sample is damaged");
}

static bool move(struct player *base, enum player_verb verb, int64_t amount)
{
    struct attached_player *player = (struct attached_player *)base;
    bool done = false;

    /* A server that has started again has another player, which only a move may bring to the same time. */
    if (player->line_number != player->attached->line_number &&
        (verb == PLAYER_REFRESH ||
         !ask(player, PLAYER_SEEK_TIME, model_time_ms(base->model), &done, &(struct error){0})))
        return false;
    return ask(player, verb, amount, &done, &(struct error){0}) && done;
}

static void tell(const struct player *base, struct player_state *state)
{
    *state = ((const struct attached_player *)base)->state;
}

static void timeline(struct player *base, struct player_mark *parts, size_t count)
{
    struct attached_player *player = (struct attached_player *)base;

    count = count < TIMELINE_PARTS_LIMIT ? count : TIMELINE_PARTS_LIMIT;
    if (count != player->part_count) {
        player->part_count = count;
        move(base, PLAYER_REFRESH, 0);
    }
    memcpy(parts, player->parts, count * sizeof(*parts));
}

static void destroy(struct player *base)
{
    struct attached_player *player = (struct attached_player *)base;
    struct buf message = attached_begin(player->attached, CLIENT_PRESENT);

    attached_tell(player->attached, &message);
    follower_free(player->follower);
}

struct player *attached_rewind(struct session *session, struct error *error)
{
    static const struct player_ops ops = {move, tell, timeline, destroy};
    struct attached_player *player = mem_new(1, sizeof(*player));
    bool done;

    player->base = (struct player){&ops, model_new()};
    player->attached = (struct attached *)session;
    player->follower = follower_new();
    if (ask(player, PLAYER_REFRESH, 0, &done, error))
        return &player->base;
    player_free(&player->base);
    return NULL;
}
