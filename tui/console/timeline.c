#include "console/timeline.h"

#include "base/units.h"

#include <math.h>
#include <stdlib.h>

enum {
    SLOWEST_POWER = -2,
    FASTEST_POWER = 10,
    /* Faster play skips samples. */
    FRAME_MS = 50,
    /* A recording with long delays should not look frozen. */
    LONGEST_WAIT_MS = 10000,
    FOLLOW_MS = 250,
};

static bool at_end(const struct player *player)
{
    struct player_span span = player_span(player);

    return span.current_ms >= span.last_ms;
}

static double speed_of(const struct timeline *timeline)
{
    return ldexp(1, timeline->speed_power);
}

static double sample_wait_ms(const struct timeline *timeline)
{
    double delay = 2;

    row_real(model_cluster(player_model(timeline->player)), CLUSTER_DELAY, &delay);
    return fmin(fmax(delay * 1000, 1), LONGEST_WAIT_MS) / speed_of(timeline);
}

static void return_to_present(struct console *console)
{
    timeline_play(console, false);
    player_free(console->timeline.player);
    console->timeline.player = NULL;
    console->timeline.speed_power = 0;
}

static void advance(struct timeline *timeline)
{
    int64_t before_ms = player_span(timeline->player).current_ms;

    if (sample_wait_ms(timeline) < FRAME_MS)
        player_seek(timeline->player, before_ms + (int64_t)(FRAME_MS * speed_of(timeline)));
    if (player_span(timeline->player).current_ms == before_ms)
        player_step(timeline->player, 1);
}

static void on_timer(uv_timer_t *timer)
{
    struct console *console = timer->data;
    struct timeline *timeline = &console->timeline;
    bool caught_up = at_end(timeline->player);
    bool grew = timeline->following && player_refresh(timeline->player);

    if (timeline->playing && caught_up && grew)
        player_seek(timeline->player, player_span(timeline->player).last_ms);
    else if (timeline->playing && !caught_up)
        advance(timeline);
    if (grew || timeline->playing)
        console_model_changed(console);
    if (console->session && at_end(timeline->player))
        return_to_present(console);
    else
        timeline_play(console, timeline->playing && (timeline->following || !at_end(timeline->player)));
}

void timeline_play(struct console *console, bool playing)
{
    struct timeline *timeline = &console->timeline;

    timeline->playing = playing;
    if (playing && !at_end(timeline->player))
        uv_timer_start(&timeline->timer, on_timer, (uint64_t)fmax(sample_wait_ms(timeline), FRAME_MS), 0);
    else if (playing || timeline->following)
        uv_timer_start(&timeline->timer, on_timer, FOLLOW_MS, 0);
    else
        uv_timer_stop(&timeline->timer);
}

bool timeline_is(struct console *console, int state)
{
    if (console->session)
        return state == (console->timeline.player ? TIME_REWOUND : TIME_PRESENT);
    return state == (console->timeline.playing ? TIME_PLAYING : TIME_PAUSED);
}

bool timeline_in_past(struct console *console, int argument UNUSED)
{
    return console->timeline.player != NULL;
}

/* Call it before any move, since a move frees the rows that the tables hold. */
static bool pause_screen(struct console *console, struct error *error)
{
    if (!console->timeline.player)
        console->timeline.player = session_rewind(console->session, error);
    if (!console->timeline.player)
        return false;
    timeline_play(console, false);
    console_model_changed(console);
    return true;
}

static bool pause_or_explain(struct console *console)
{
    struct error error;

    if (pause_screen(console, &error))
        return true;
    console_notice(console, ROLE_WARNING, "Cannot pause: %s", error.text);
    return false;
}

void timeline_toggle(struct console *console, const struct press *press UNUSED, int state)
{
    struct timeline *timeline = &console->timeline;

    if (!pause_or_explain(console))
        return;
    if (state == TIME_REWOUND)
        return_to_present(console);
    if (state != TIME_PAUSED)
        return;
    if (at_end(timeline->player) && !timeline->following)
        player_seek(timeline->player, player_span(timeline->player).first_ms);
    timeline_play(console, true);
}

void timeline_step(struct console *console, const struct press *press UNUSED, int direction)
{
    if (pause_or_explain(console) && !player_step(console->timeline.player, direction))
        console_notice(console, ROLE_WATCH, "This is the %s sample", direction > 0 ? "last" : "first");
}

void timeline_step_event(struct console *console, const struct press *press UNUSED, int direction)
{
    if (!pause_or_explain(console))
        return;
    if (!player_step_event(console->timeline.player, direction)) {
        console_notice(console, ROLE_WATCH, "There is no %s event", direction > 0 ? "later" : "earlier");
        return;
    }
    const struct model *model = console_model(console);
    model_each (event, model, KIND_EVENT)
        if (row_int(event, EVENT_TIME) == model_time_ms(model))
            console_notice(console, ROLE_TEXT, "Event, %s: %s", row_string(event, EVENT_TYPE),
                           row_string(event, EVENT_MESSAGE));
}

/* A rewound console has no other key to play with, since z returns to the present. */
void timeline_speed(struct console *console, const struct press *press UNUSED, int direction)
{
    struct timeline *timeline = &console->timeline;

    if (timeline->playing || !console->session)
        timeline->speed_power = int_clamp(timeline->speed_power + direction, SLOWEST_POWER, FASTEST_POWER);
    timeline_play(console, timeline->playing || console->session);
}

void timeline_tell_of_damage(struct console *console)
{
    struct error why;

    if (player_fell_short(console->timeline.player, &why))
        console_notice(console, ROLE_WARNING, "%s", why.text);
}

static bool go_to_time(struct console *console, const char *text, struct error *error)
{
    if (!*text)
        return true;
    if (!pause_screen(console, error) || !player_seek_text(console->timeline.player, text, error))
        return false;
    timeline_tell_of_damage(console);
    return true;
}

void timeline_go_to(struct console *console, int64_t unix_ms)
{
    bool was_live = !console->timeline.player;
    struct error error;

    if (go_to_time(console, units_time(unix_ms).text, &error))
        return;
    if (was_live && console->timeline.player)
        return_to_present(console);
    console_notice(console, ROLE_WATCH, "Cannot go to that moment: %s", error.text);
}

void timeline_ask(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    static const struct prompt_ops ops = {
        .accept = go_to_time, .hint = "03:12, 03:12:30, -10m from the last sample, or 2026-12-25T03:12:00Z"};

    console_open_prompt(console, &ops, "Go to", "");
}

void timeline_add_state(const struct console *console, struct buf *out)
{
    const struct timeline *timeline = &console->timeline;
    struct player_span span = player_span(timeline->player);

    styled_role(out, ROLE_BANNER);
    if (console->session)
        buf_printf(out, " %s %s ago", timeline->playing ? "REWOUND" : "PAUSED",
                   units_age((double)(span.last_ms - span.current_ms) / 1000).text);
    else if (timeline->playing)
        buf_puts(out, timeline->following && at_end(timeline->player) ? " REPLAY FOLLOWING" : " REPLAY");
    else
        buf_puts(out, at_end(timeline->player) && !timeline->following ? " REPLAY END" : " REPLAY PAUSED");
    if (timeline->speed_power)
        buf_printf(out, " %gx", speed_of(timeline));
    styled_text(out, ROLE_BANNER, " ");
    if (player_thinned(timeline->player))
        styled_text(out, ROLE_WARNING, " thinned");
    if (player_after_gap(timeline->player))
        styled_text(out, ROLE_WARNING, " after a gap");
}

static void add_mark(struct buf *out, const struct player_mark *mark)
{
    if (mark->action)
        styled_text(out, ROLE_KEY, "A");
    else if (mark->severity > SEVERITY_OK)
        styled_text(out, styled_severity_role(mark->severity), heat_severity_mark(mark->severity));
    else if (mark->gap)
        styled_text(out, ROLE_WARNING, "/");
    else
        styled_text(out, ROLE_BORDER, "─");
}

void timeline_draw(struct console *console, struct canvas *canvas, int y)
{
    enum {
        DAY_MS = 86400000
    };
    struct player_span span = player_span(console->timeline.player);
    int64_t length_ms = span.last_ms - span.first_ms;
    const char *format = length_ms >= DAY_MS ? "%m-%d %H:%M" : "%H:%M:%S";
    struct label first = units_local_time(span.first_time_ms, format);
    int width = int_max(canvas->width - 2 * styled_width(first.text) - 4, 1);
    double share = length_ms > 0 ? (double)(span.current_ms - span.first_ms) / (double)length_ms : 1;
    int now = int_clamp((int)(share * width), 0, width - 1);
    struct player_mark *marks = mem_new((size_t)width, sizeof(*marks));
    struct buf line = {0};

    player_timeline(console->timeline.player, marks, (size_t)width);
    styled_printf(&line, ROLE_DIM, "%s ", first.text);
    for (int i = 0; i < width; i++) {
        if (i == now)
            styled_text(&line, ROLE_BANNER, "@");
        else
            add_mark(&line, &marks[i]);
    }
    styled_printf(&line, ROLE_DIM, " %s", units_local_time(span.last_time_ms, format).text);
    canvas_text(canvas, 1, y, canvas->width - 1, line.data);
    buf_free(&line);
    free(marks);
}
