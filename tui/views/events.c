/* What happened, the latest first: findings as they open and close, changes of state, actions and probes. */
#include "views/view.h"

#include "base/units.h"
#include "widgets/page.h"

static void list_events(struct table *table, const struct model *model)
{
    struct vec events = {0};

    model_each (event, model, KIND_EVENT)
        vec_push(&events, event);
    for (size_t i = events.count; i > 0; i--)
        table_add(table, events.items[i - 1]);
    vec_free(&events);
}

/* An event gets its time when its sample ends. */
static void draw_time(const struct item *item, struct buf *out)
{
    enum {
        HALF_DAY_MS = 12 * 3600 * 1000
    };
    int64_t time_ms = row_int(item->row, EVENT_TIME);
    bool recent = model_time_ms(row_model(item->row)) - time_ms < HALF_DAY_MS;

    value_add_as(out, item->row, EVENT_TIME, ROLE_TEXT,
                 units_local_time(time_ms, recent ? "%H:%M:%S" : "%m-%d %H:%M:%S").text);
}

static void draw_type(const struct item *item, struct buf *out)
{
    static const enum role roles[] = {[EVENT_CLOSED] = ROLE_OK,
                                      [EVENT_STATE] = ROLE_DIM,
                                      [EVENT_ACTION] = ROLE_KEY,
                                      [EVENT_PROBE] = ROLE_KEY};

    value_add_choice(out, item->row, EVENT_TYPE, roles, COUNT_OF(roles));
}

static const char *job_ids(const struct item *item, struct buf *scratch UNUSED)
{
    return row_text(item->row, row_text(item->row, EVENT_JOB) ? EVENT_JOB : EVENT_JOB_IDS);
}

static const struct column columns[] = {
    {"time", "TIME", "When it happened; as a value, how long ago", .field = EVENT_TIME, .draw = draw_time,
     .listed_order = true, .descending = true},
    {"type", "TYPE", .field = EVENT_TYPE, .draw = draw_type},
    {"level", "LEVEL", .field = EVENT_SEVERITY, .level = true, .descending = true, .priority = 1},
    {"node", "NODE", .field = EVENT_NODE, .min_width = 18, .is_name = true, .priority = 3, .optional = true},
    {"rule", "RULE", .field = EVENT_RULE, .priority = 4, .optional = true},
    {"job", "JOB", "Its job, or those of its finding", .text = job_ids, .is_list = true, .min_width = 6,
     .priority = 2, .optional = true},
    {"user", "WHO", .field = EVENT_USER, .min_width = 8, .priority = 2, .optional = true},
    {"what", "WHAT", .field = EVENT_MESSAGE, .min_width = 48},
    {0},
};

static const struct table_spec events = {
    "events", "event", KIND_EVENT, columns, list_events, .log = true, .printed = "time type level node what"};

/* The selected event in full. */
static void draw_below(const struct draw_context *context, struct canvas *canvas, struct area *area)
{
    if (!context->selected || area->height < 12)
        return;

    struct area pane = area_take_bottom(area, 4);
    canvas_rule(canvas, pane.x, pane.y, pane.width);
    page_draw(row_string(context->selected, EVENT_MESSAGE), canvas,
              (struct area){pane.x + 1, pane.y + 1, pane.width - 2, pane.height - 1}, NULL);
}

static void explain_empty(const struct model *model UNUSED, struct buf *out)
{
    buf_puts(out, "Nothing has happened yet.");
}

const struct view events_view = {"Events", {&events}, draw_below, .explain_empty = explain_empty};
