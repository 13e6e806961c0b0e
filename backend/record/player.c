#include "record/player_ops.h"

#include "base/units.h"
#include "record/frame_index.h"

#include <stdlib.h>

struct player *player_open(const char *path, struct error *error)
{
    return player_open_at(path, NULL, error);
}

void player_free(struct player *player)
{
    if (!player)
        return;
    player->ops->destroy(player);
    model_free(player->model);
    free(player);
}

const struct model *player_model(const struct player *player)
{
    return player->model;
}

static struct player_state state_of(const struct player *player)
{
    struct player_state state;

    player->ops->tell(player, &state);
    return state;
}

struct player_span player_span(const struct player *player)
{
    return state_of(player).span;
}

bool player_after_gap(const struct player *player)
{
    return state_of(player).after_gap;
}

bool player_thinned(const struct player *player)
{
    return state_of(player).thinned;
}

bool player_fell_short(const struct player *player, struct error *why)
{
    struct player_state state = state_of(player);

    if (state.fell_short)
        *why = state.why;
    return state.fell_short;
}

bool player_refresh(struct player *player)
{
    return player->ops->move(player, PLAYER_REFRESH, 0);
}

bool player_step(struct player *player, int direction)
{
    return player->ops->move(player, PLAYER_STEP, direction);
}

bool player_step_event(struct player *player, int direction)
{
    return player->ops->move(player, PLAYER_STEP_EVENT, direction);
}

bool player_seek(struct player *player, int64_t position_ms)
{
    return player->ops->move(player, PLAYER_SEEK, position_ms);
}

bool player_seek_time(struct player *player, int64_t unix_ms)
{
    return player->ops->move(player, PLAYER_SEEK_TIME, unix_ms);
}

bool player_seek_text(struct player *player, const char *time, struct error *error)
{
    struct player_span span = player_span(player);
    int64_t unix_ms;

    if (!frame_index_parse_time_between(span.first_time_ms, span.last_time_ms, time, &unix_ms, error))
        return false;
    return player_seek_time(player, unix_ms) ||
           error_set(error, "no whole sample at or before %s; the recording runs from %s to %s",
                     units_time(unix_ms).text, units_time(span.first_time_ms).text,
                     units_time(span.last_time_ms).text);
}

void player_timeline(struct player *player, struct player_mark *parts, size_t count)
{
    player->ops->timeline(player, parts, count);
}
