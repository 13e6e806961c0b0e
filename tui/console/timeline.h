/* Moving in time: through a recording, or back through the live console's recent samples. */
#pragma once

#include "console/browse.h"

/* The argument of timeline_is. */
enum {
    TIME_PRESENT,
    TIME_REWOUND,
    /* These two are of a replay. */
    TIME_PLAYING,
    TIME_PAUSED,
};

void timeline_play(struct console *console, bool playing);
/* Pauses at that moment, or says why it cannot. */
void timeline_go_to(struct console *console, int64_t unix_ms);
/* After a seek. */
void timeline_tell_of_damage(struct console *console);

key_handler timeline_toggle, timeline_step, timeline_step_event, timeline_speed, timeline_ask;
key_condition timeline_is, timeline_in_past;

/* For the header: "PAUSED", "REPLAY 4x". */
void timeline_add_state(const struct console *console, struct buf *out);
void timeline_draw(struct console *console, struct canvas *canvas, int y);
