/* Each GPU: how hard it works, how warm it runs, and for whom. */
#include "views/view.h"

#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Degrees left, below which a temperature stands out. */
    WARM_MARGIN = 10,
    HOT_MARGIN = 3,
    PANE_LINES = 4,
    METER_WIDTH = 20,
};

static bool share_of(const struct row *gpu, enum field part, enum field whole, double *percent)
{
    double value, most;

    if (!row_real(gpu, part, &value) || !row_real(gpu, whole, &most) || most <= 0)
        return false;
    *percent = 100 * value / most;
    return true;
}

static bool memory_percent(const struct item *item, double *percent)
{
    return share_of(item->row, GPU_MEMORY_USED, GPU_MEMORY_TOTAL, percent);
}

static struct label memory_label(const struct row *gpu)
{
    struct label label;

    snprintf(label.text, sizeof(label.text), "%.1f/%.0f GiB",
             (double)row_int(gpu, GPU_MEMORY_USED) / (1 << 30),
             (double)row_int(gpu, GPU_MEMORY_TOTAL) / (1 << 30));
    return label;
}

static struct label ratio_label(const struct row *gpu, enum field part, enum field whole, const char *unit)
{
    struct label label;

    if (value_exists(gpu, whole))
        snprintf(label.text, sizeof(label.text), "%d/%d %s", (int)row_int(gpu, part),
                 (int)row_int(gpu, whole), unit);
    else
        snprintf(label.text, sizeof(label.text), "%d %s", (int)row_int(gpu, part), unit);
    return label;
}

static void draw_memory(const struct item *item, struct buf *out)
{
    value_add_as(out, item->row, GPU_MEMORY_USED, ROLE_TEXT, memory_label(item->row).text);
}

static void draw_power(const struct item *item, struct buf *out)
{
    value_add_as(out, item->row, GPU_POWER, ROLE_TEXT,
                 ratio_label(item->row, GPU_POWER, GPU_POWER_LIMIT, "W").text);
}

static void draw_clock(const struct item *item, struct buf *out)
{
    char text[24];

    snprintf(text, sizeof(text), "%d", (int)row_int(item->row, GPU_MHZ));
    value_add_as(out, item->row, GPU_MHZ, row_int(item->row, GPU_SLOWDOWN) ? ROLE_WARNING : ROLE_TEXT, text);
}

static void draw_temperature(const struct item *item, struct buf *out)
{
    int64_t margin = row_known(item->row, GPU_MARGIN) ? row_int(item->row, GPU_MARGIN) : INT64_MAX;
    char text[24];

    snprintf(text, sizeof(text), "%d C", (int)row_int(item->row, GPU_CELSIUS));
    value_add_as(out, item->row, GPU_CELSIUS,
                 margin <= HOT_MARGIN    ? ROLE_WARNING
                 : margin <= WARM_MARGIN ? ROLE_WATCH
                                         : ROLE_TEXT,
                 text);
}

static const char *note(const struct item *item, struct buf *scratch UNUSED)
{
    const struct row *gpu = item->row;

    return row_int(gpu, GPU_STATE)      ? row_text(gpu, GPU_STATE)
           : row_int(gpu, GPU_SLOWDOWN) ? row_text(gpu, GPU_SLOWDOWN)
           : row_int(gpu, GPU_MIG)      ? "MIG"
                                        : NULL;
}

static void draw_note(const struct item *item, struct buf *out)
{
    int64_t state = row_int(item->row, GPU_STATE);

    if (note(item, NULL))
        styled_text(out,
                    state && state != GPU_SET_ASIDE    ? ROLE_CRITICAL
                    : row_int(item->row, GPU_SLOWDOWN) ? ROLE_WARNING
                                                       : ROLE_DIM,
                    note(item, NULL));
}

/* Without cgroups a process does not tell its job, but a node with one job does. */
static const char *job(const struct item *item, struct buf *scratch UNUSED)
{
    const char *own = row_text(item->row, GPU_JOB), *jobs = row_text(row_parent(item->row), NODE_JOBS);

    return !own && row_int(item->row, GPU_PROCESSES) && jobs && !strpbrk(jobs, ", ") ? jobs : own;
}

static void draw_trend(const struct item *item, struct buf *out)
{
    styled_sparkline(out, ROLE_GRAPH, row_uint(item->row, GPU_LOAD_TREND));
}

static const struct column columns[] = {
    {"node", "NODE", .field = GPU_NODE, .min_width = 14, .is_name = true, .listed_order = true},
    {"gpu", "GPU", .field = GPU_INDEX},
    {"level", "LEVEL", .field = GPU_SEVERITY, .level = true, .descending = true},
    {"use", "USE", .field = GPU_LOAD, .bar = true, .descending = true},
    {"trend", "USE 5 MIN", .field = GPU_LOAD_TREND, .draw = draw_trend, .descending = true, .priority = 7},
    {"mem", "MEM", "Memory in use", .number = memory_percent, .unit = UNIT_PERCENT, .bar = true,
     .descending = true, .priority = 1},
    {"memory", "MEMORY", .field = GPU_MEMORY_USED, .draw = draw_memory, .descending = true, .priority = 6},
    {"mhz", "MHz", .field = GPU_MHZ, .draw = draw_clock, .priority = 3},
    {"power", "POWER", .field = GPU_POWER, .draw = draw_power, .descending = true, .priority = 2},
    {"temp", "TEMP", .field = GPU_CELSIUS, .draw = draw_temperature, .descending = true, .priority = 1},
    {"job", "JOB", "The job of its largest process, or else its node's only job", .text = job, .min_width = 8,
     .priority = 2, .optional = true},
    {"user", "USER", .field = GPU_USER, .min_width = 8, .priority = 2, .optional = true},
    {"note", "NOTE", "Why it cannot be used, or what slows it", .text = note, .draw = draw_note,
     .priority = 4, .optional = true},
    {"command", "COMMAND", .field = GPU_COMMAND, .min_width = 10, .priority = 8, .optional = true},
    {"model", "MODEL", .field = GPU_MODEL, .min_width = 14, .priority = 9},
    {0},
};

static const struct table_spec gpus = {"gpus", "GPU", KIND_GPU, .columns = columns,
                                       .printed = "node gpu pci_address:ADDRESS state:STATE use memory "
                                                  "mhz:MHZ power:WATTS temp:CELSIUS job user model"};

static void add_meter(struct buf *out, const char *label, const struct row *gpu, double percent,
                      enum field trend, const char *figures)
{
    styled_printf(out, ROLE_DIM, "%-7s", label);
    styled_bar(out, ROLE_GRAPH, isnan(percent) ? 0 : percent / 100, METER_WIDTH);
    buf_printf(out, " %-16s ", isnan(percent) ? "?" : figures);
    styled_sparkline(out, ROLE_GRAPH, row_uint(gpu, trend));
    buf_puts(out, "\n");
}

void gpus_add_meters(struct buf *out, const struct row *gpu)
{
    double load = NAN, memory = NAN, power = NAN;
    char text[24];

    row_real(gpu, GPU_LOAD, &load);
    share_of(gpu, GPU_MEMORY_USED, GPU_MEMORY_TOTAL, &memory);
    share_of(gpu, GPU_POWER, GPU_POWER_LIMIT, &power);
    snprintf(text, sizeof(text), "%.0f%%", load);
    add_meter(out, "Use", gpu, row_known(gpu, GPU_LOAD) ? load : NAN, GPU_LOAD_TREND, text);
    add_meter(out, "Memory", gpu, memory, GPU_MEMORY_TREND, memory_label(gpu).text);
    add_meter(out, "Power", gpu, power, GPU_POWER_TREND,
              ratio_label(gpu, GPU_POWER, GPU_POWER_LIMIT, "W").text);
}

static void add_totals(struct buf *out, const struct model *model)
{
    double watts = 0, value;
    size_t busy = 0;

    model_each (gpu, model, KIND_GPU) {
        busy += row_real(gpu, GPU_LOAD, &value) && value >= 10;
        watts += row_real(gpu, GPU_POWER, &value) ? value : 0;
    }
    styled_printf(out, ROLE_DIM, " All: %s of %s busy, %.1f kW ", units_count(busy).text,
                  units_count(model_count(model, KIND_GPU)).text, watts / 1000);
}

static void draw_selected(const struct draw_context *context, struct canvas *canvas, struct area *area)
{
    const struct row *gpu = context->selected;
    struct buf text = {0}, totals = {0};

    if (!gpu || area->height < 3 * PANE_LINES)
        return;
    struct area pane = area_take_bottom(area, PANE_LINES), rule = area_take_top(&pane, 1);

    styled_printf(&text, ROLE_TITLE, " %s %s ", row_string(gpu, GPU_NODE), row_string(gpu, GPU_ADDRESS));
    buf_printf(&text, "%s ", row_string(gpu, GPU_MODEL));
    add_totals(&totals, context->model);
    canvas_rule(canvas, rule.x, rule.y, rule.width);
    canvas_text(canvas, rule.x + 1, rule.y, rule.width - 1, text.data);
    if (styled_width(text.data) + styled_width(totals.data) + 3 <= rule.width)
        canvas_text(canvas, rule.x + rule.width - styled_width(totals.data) - 1, rule.y,
                    styled_width(totals.data), totals.data);
    buf_truncate(&text, 0);
    gpus_add_meters(&text, gpu);
    page_draw(text.data, canvas, (struct area){pane.x + 1, pane.y, pane.width - 2, pane.height}, NULL);
    buf_free(&text);
    buf_free(&totals);
}

static void explain_empty(const struct model *model, struct buf *out)
{
    view_explain_source(model, "nodes", "No node has reported a GPU.", out);
}

const struct view gpus_view = {"GPUs", {&gpus}, draw_selected, explain_empty, .needs = KIND_GPU};
