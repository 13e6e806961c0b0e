/* The home view: one ranked list, the evidence of the selected row, and the map of all nodes. */
#include "views/view.h"

#include "base/units.h"
#include "model/findings.h"

static void list_findings(struct table *table, const struct model *model)
{
    struct vec findings = {0};

    findings_ranked(model, &findings);
    vec_each (const struct row *, finding, &findings)
        table_add(table, finding);
    vec_free(&findings);
}

static void draw_level(const struct item *item, struct buf *out)
{
    if (row_known(item->row, FINDING_ACKED_UNTIL))
        styled_text(out, ROLE_DIM, "acked");
    else
        styled_severity(out, (enum severity)row_int(item->row, FINDING_SEVERITY));
}

static bool since_seconds(const struct item *item, double *seconds)
{
    return value_number(item->row, FINDING_SINCE, seconds);
}

static void draw_jobs(const struct item *item, struct buf *out)
{
    value_add_finding_jobs(out, item->row);
}

static const char *job_ids(const struct item *item, struct buf *scratch)
{
    finding_add_all_jobs(item->row, scratch);
    return scratch->length ? scratch->data : NULL;
}

static const struct column columns[] = {
    {"level", "LEVEL", .field = FINDING_SEVERITY, .draw = draw_level, .listed_order = true,
     .descending = true},
    {"where", "WHERE", .field = FINDING_WHERE, .min_width = 32, .is_name = true, .optional = true},
    {"what", "WHAT", .field = FINDING_MESSAGE, .min_width = 36},
    {"since", "SINCE", "How long ago it began", .field = FINDING_SINCE, .number = since_seconds,
     .unit = UNIT_SECONDS, .priority = 1},
    {"jobs", "JOBS", .field = FINDING_JOBS, .draw = draw_jobs, .min_width = 10, .priority = 2,
     .optional = true},
    {"job", "JOB", "The ids of its jobs, and of those that may cross it", .text = job_ids, .is_list = true,
     .min_width = 10, .optional = true, .off = true},
    {"note", "NOTE", .field = FINDING_NOTE, .min_width = 8, .priority = 3, .optional = true, .off = true},
    {"rule", "RULE", .field = FINDING_RULE, .priority = 9},
    {"node", "NODES", .field = FINDING_NODES, .min_width = 12, .optional = true, .off = true},
    {0},
};

static const struct table_spec findings = {
    "problems", "problem", KIND_FINDING, columns, .list = list_findings, .printed = "level rule where what"};

static void draw_end(const struct item *item, struct buf *out)
{
    buf_puts(out, units_local_time(row_int(item->row, SILENCE_UNTIL), "%a %m-%d %H:%M").text);
}

static const struct column silence_columns[] = {
    {"where", "SILENCED", .field = SILENCE_WHERE, .min_width = 24, .is_name = true, .listed_order = true},
    {"until", "UNTIL", .field = SILENCE_UNTIL, .draw = draw_end},
    {"user", "BY", .field = SILENCE_USER, .min_width = 8},
    {"note", "NOTE", .field = SILENCE_NOTE, .min_width = 12, .priority = 1, .optional = true},
    {"rules", "RULES", .field = SILENCE_RULES, .min_width = 12, .priority = 2, .is_list = true,
     .optional = true},
    {"node", "NODES", .field = SILENCE_NODES, .optional = true, .off = true},
    {0},
};

static const struct table_spec silences = {"silences", "silence", KIND_SILENCE, silence_columns,
                                           .printed = "where until user rules note"};

static void draw_evidence(const struct draw_context *context, struct canvas *canvas, struct area *area)
{
    struct page page = {.width = area->width - 2};
    int silenced = (int)model_count(context->model, KIND_SILENCE);
    /* It takes what the list leaves, but a long list does not squeeze it out. */
    int spare = area->height - (int)context->row_count - 3 - (silenced ? silenced + 2 : 0),
        least = int_min(area->height * 2 / 5, area->width >= 110 ? 6 : 9);
    struct area pane = area_take_bottom(area, 1 + int_max(spare, least));

    if (context->selected && row_kind(context->selected) == KIND_FINDING) {
        context->write_evidence(&page, context->selected, pane.height);
    } else if (!context->selected) {
        styled_text(&page.text, ROLE_DIM,
                    "The selected problem has closed; Events (8) keeps it. Move to select another.");
    }
    canvas_rule(canvas, pane.x, area_take_top(&pane, 1).y, pane.width);
    page_draw(buf_text(&page.text), canvas, (struct area){pane.x + 1, pane.y, page.width, pane.height}, NULL);
    buf_free(&page.text);
}

static void draw_below(const struct draw_context *context, struct canvas *canvas, struct area *area)
{
    heat_map_draw(context->map, context->model,
                  context->selected && row_kind(context->selected) == KIND_FINDING ? context->selected : NULL,
                  canvas, area, area->height < 10 ? 0 : area->height / (context->row_count ? 4 : 2));
    if (context->row_count && area->height >= 6)
        draw_evidence(context, canvas, area);
}

/* It is healthy only if everything has been looked at. */
static void explain_empty(const struct model *model, struct buf *out)
{
    size_t unchecked = model_count(model, KIND_UNCHECKED);
    bool starting = !row_int(model_cluster(model), CLUSTER_SAMPLE), troubled = false;
    bool sees_fabric = model_count(model, KIND_PORT), sees_nodes = false;

    for (struct row *node = model_first(model, KIND_NODE); node && !sees_nodes; node = row_next(node))
        sees_nodes = row_known(node, NODE_REACH);
    model_each (source, model, KIND_SOURCE) {
        starting |= row_is(source, SOURCE_STATUS, STATUS_STARTING);
        troubled |= source_is_troubled(source);
    }
    if (troubled)
        styled_text(out, ROLE_WATCH,
                    "No problems found, but a source is not working: i says what is missing.");
    else if (starting)
        buf_puts(out, "No problems so far. Still starting…");
    else if (!sees_fabric && !sees_nodes)
        buf_puts(out, "No problems found, but neither the fabric nor the nodes are being watched.");
    else if (unchecked)
        styled_text(out, ROLE_OK, "No problems found.");
    else
        styled_text(out, ROLE_OK, "No problems. The cluster is healthy.");
    if (!troubled && !starting && sees_fabric != sees_nodes)
        buf_puts(out,
                 sees_fabric ? " Only its fabric is being watched." : " Only its nodes are being watched.");
    if (unchecked) {
        buf_puts(out, "\n\n");
        styled_counted(out, unchecked, "check");
        buf_puts(out, " on the nodes could not run in full: i lists them.");
    }
}

const struct view problems_view = {
    "Problems", {&findings, &silences}, draw_below, .explain_empty = explain_empty};
