/* Every SSH login. */
#include "views/view.h"

static void draw_activity(const struct item *item, struct buf *out)
{
    static const enum role roles[] = {
        [ACTIVITY_ACTIVE] = ROLE_OK, [ACTIVITY_WORKING] = ROLE_GRAPH, [ACTIVITY_STALE] = ROLE_WARNING};

    value_add_choice(out, item->row, SESSION_ACTIVITY, roles, COUNT_OF(roles));
}

static void draw_tty(const struct item *item, struct buf *out)
{
    if (row_text(item->row, SESSION_TTY))
        value_add(out, item->row, SESSION_TTY);
    else
        styled_text(out, ROLE_DIM, "none");
}

static void draw_command(const struct item *item, struct buf *out)
{
    if (row_is(item->row, SESSION_OWN, 1))
        styled_text(out, ROLE_KEY, "(yours) ");
    value_add(out, item->row, SESSION_COMMAND);
}

static const struct column columns[] = {
    {"node", "NODE", .field = SESSION_NODE, .min_width = 18, .is_name = true, .listed_order = true},
    {"user", "USER", .field = SESSION_USER, .min_width = 10},
    {"tty", "TTY", .field = SESSION_TTY, .draw = draw_tty},
    {"pid", "PID", .field = SESSION_PID, .priority = 4},
    {"from", "FROM", .field = SESSION_ORIGIN, .min_width = 15, .priority = 3},
    {"age", "AGE", .field = SESSION_AGE, .descending = true, .priority = 2},
    {"idle", "IDLE", .field = SESSION_IDLE, .descending = true},
    {"activity", "ACTIVITY", .field = SESSION_ACTIVITY, .draw = draw_activity, .descending = true},
    {"cpu", "CPU", .field = SESSION_CPU, .descending = true, .priority = 2},
    {"job", "JOB", .field = SESSION_JOB, .priority = 2, .optional = true},
    {"command", "COMMAND", .field = SESSION_COMMAND, .draw = draw_command, .min_width = 14, .priority = 1},
    {0},
};

static const struct table_spec sessions = {"sessions", "login", KIND_SESSION, .columns = columns,
                                           .printed = "node user tty pid from idle activity command"};

static void explain_empty(const struct model *model, struct buf *out)
{
    view_explain_source(model, "nodes", "Nobody is logged in through SSH on the nodes that answer.", out);
}

const struct view sessions_view = {"Sessions", {&sessions}, .explain_empty = explain_empty};
