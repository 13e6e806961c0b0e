#include "views/heat_map.h"

#include "base/text.h"
#include "model/findings.h"
#include "widgets/value.h"

#include <math.h>
#include <stdlib.h>

enum {
    NAME_LIMIT = 20
};

/* In rising order of what a shared cell should show. */
enum health {
    HEALTH_OK,
    HEALTH_ABSENT,
    HEALTH_DRAINING,
    HEALTH_DRAINED,
    HEALTH_ACKNOWLEDGED,
    HEALTH_WATCH,
    HEALTH_UNKNOWN,
    HEALTH_WARNING,
    HEALTH_CRITICAL,
    HEALTH_COUNT
};

static const struct {
    const char *mark, *word;
    enum role role;
} healths[HEALTH_COUNT] = {
    {"·", "ok", ROLE_OK},         {"-", "off", ROLE_DIM},      {">", "draining", ROLE_WATCH},
    {"d", "drained", ROLE_WATCH}, {"a", "acked", ROLE_WATCH},  {"w", "watch", ROLE_WATCH},
    {"?", "unknown", ROLE_STALE}, {"▲", "warn", ROLE_WARNING}, {"■", "crit", ROLE_CRITICAL},
};

static const struct {
    const char *title;
    enum field field;
} heats[HEAT_COUNT] = {{"Health", FIELD_NONE},
                       {"MHz", NODE_MHZ},
                       {"Load", NODE_LOAD},
                       {"Traffic", NODE_TX_RATE},
                       {"GPU use", NODE_GPU_LOAD}};

struct heat_node {
    const char *name;
    /* NAN if unknown. */
    double value;
};

struct spot {
    const char *first_name;
    /* NAN if unknown. */
    double value;
    bool marked;
};

struct map_layout {
    int cell_width, per_line, lines, nodes_per_cell;
    size_t cells;
};

static enum health health_of_severity(int64_t severity)
{
    return severity == LEVEL_ACKNOWLEDGED  ? HEALTH_ACKNOWLEDGED
           : severity >= SEVERITY_CRITICAL ? HEALTH_CRITICAL
           : severity == SEVERITY_WARNING  ? HEALTH_WARNING
           : severity == SEVERITY_WATCH    ? HEALTH_WATCH
                                           : HEALTH_OK;
}

const char *heat_severity_mark(enum severity severity)
{
    return healths[health_of_severity(severity)].mark;
}

static enum health health_of(const struct row *node)
{
    enum health health = health_of_severity(row_int(node, NODE_SEVERITY));
    int64_t batch = row_int(node, NODE_BATCH_STATE);

    if (health >= HEALTH_WARNING || health == HEALTH_ACKNOWLEDGED)
        return health;
    if (batch == BATCH_OFF || batch == BATCH_BOOTING || batch == BATCH_MAINTENANCE)
        return HEALTH_ABSENT;
    if (batch == BATCH_DRAINING)
        return HEALTH_DRAINING;
    if (batch == BATCH_DRAINED || batch == BATCH_DOWN)
        return HEALTH_DRAINED;
    /* With no agents, the scheduler's word is all that there is. */
    bool heard =
        row_known(node, NODE_REACH) ? row_is(node, NODE_REACH, REACH_OK) : row_known(node, NODE_BATCH_STATE);

    return heard || health == HEALTH_WATCH ? health : HEALTH_UNKNOWN;
}

static struct map_layout plan_layout(const struct heat_map *map, int width, int lines)
{
    struct map_layout layout = {.cell_width = 2};
    int count = (int)map->count, room = int_max(width - map->name_width - 1, 2);

    if (count > room / 2 * lines)
        layout.cell_width = 1;
    layout.per_line = room / layout.cell_width;
    /* A round number to a line makes a node easy to count to. */
    if (layout.per_line > 10 && count > layout.per_line && count <= layout.per_line / 10 * 10 * lines)
        layout.per_line -= layout.per_line % 10;
    layout.nodes_per_cell = (count + layout.per_line * lines - 1) / (layout.per_line * lines);
    int cells = (count + layout.nodes_per_cell - 1) / layout.nodes_per_cell;
    layout.lines = (cells + layout.per_line - 1) / layout.per_line;
    layout.cells = (size_t)cells;
    return layout;
}

static double value_of(const struct row *node, enum heat heat)
{
    double value;

    if (heat == HEAT_HEALTH)
        return health_of(node);
    return row_real(node, heats[heat].field, &value) ? value : NAN;
}

static void read_nodes(struct heat_map *map, const struct model *model)
{
    map->nodes = mem_resize(map->nodes, model_count(model, KIND_NODE), sizeof(*map->nodes));
    map->count = 0;
    map->name_width = 0;
    map->highest = NAN;
    model_each (node, model, KIND_NODE) {
        struct heat_node *read = &map->nodes[map->count++];

        *read = (struct heat_node){row_key(node)->text[0], value_of(node, map->heat)};
        map->name_width = int_clamp(styled_width(read->name), map->name_width, NAME_LIMIT);
        if (read->value > map->highest || isnan(map->highest))
            map->highest = read->value;
    }
    if ((map->heat == HEAT_LOAD || map->heat == HEAT_GPUS) && map->highest < 100)
        map->highest = 100;
    map->ready = true;
}

void heat_map_next(struct heat_map *map, const struct model *model)
{
    map->heat = (map->heat + 1) % HEAT_COUNT;
    if (map->heat == HEAT_GPUS && !model_count(model, KIND_GPU))
        map->heat = HEAT_HEALTH;
    map->ready = false;
}

void heat_map_free(struct heat_map *map)
{
    free(map->nodes);
}

/* A cell takes the slowest of its nodes, or the highest of anything else. */
static struct spot *fill_spots(const struct heat_map *map, const struct map_layout *layout)
{
    struct spot *spots = mem_new(layout->cells, sizeof(*spots));
    const struct heat_node *node = map->nodes, *end = node + map->count;

    for (struct spot *spot = spots; node < end; spot++) {
        *spot = (struct spot){node->name, NAN, false};
        for (int i = 0; i < layout->nodes_per_cell && node < end; i++, node++)
            if (isnan(spot->value) ||
                (map->heat == HEAT_MHZ ? node->value < spot->value : node->value > spot->value))
                spot->value = node->value;
    }
    return spots;
}

static int compare_with_node(const void *name, const void *node)
{
    return text_compare_natural(name, ((const struct heat_node *)node)->name);
}

static void mark_hosts(const struct heat_map *map, const struct map_layout *layout, const struct row *finding,
                       struct spot *spots)
{
    struct vec names = {0};

    finding_hosts(finding, &names);
    vec_each (const char *, name, &names) {
        const struct heat_node *node =
            bsearch(name, map->nodes, map->count, sizeof(*node), compare_with_node);

        if (node)
            spots[(node - map->nodes) / layout->nodes_per_cell].marked = true;
    }
    vec_free_all(&names);
}

static void add_spot(struct buf *out, enum heat heat, double value, double highest)
{
    if (isnan(value))
        value_add_unknown(out);
    else if (heat == HEAT_HEALTH)
        styled_text(out, healths[(int)value].role, healths[(int)value].mark);
    else
        styled_text(out, value > 0 ? ROLE_GRAPH : ROLE_DIM, styled_block(highest > 0 ? value / highest : 0));
}

static void add_legend(struct buf *out, enum heat heat, const struct map_layout *layout,
                       const struct spot *spots, double highest)
{
    bool present[HEALTH_COUNT] = {0};

    styled_printf(out, ROLE_TITLE, " %s ", heats[heat].title);
    if (isnan(highest)) {
        styled_text(out, ROLE_DIM, " is not known for any node ");
        return;
    }
    if (layout->nodes_per_cell > 1)
        styled_printf(out, ROLE_DIM, "(%s of each %d) ",
                      heat == HEAT_HEALTH ? "worst"
                      : heat == HEAT_MHZ  ? "least"
                                          : "most",
                      layout->nodes_per_cell);
    if (heat != HEAT_HEALTH) {
        styled_text(out, ROLE_DIM, " 0 ");
        styled_text(out, ROLE_GRAPH, "▁▂▃▄▅▆▇█ ");
        styled_role(out, ROLE_DIM);
        value_add_number(out, value_unit(heats[heat].field), highest);
        buf_puts(out, " ");
        return;
    }
    for (size_t i = 0; i < layout->cells; i++)
        present[(int)spots[i].value] = true;
    for (int health = 0; health < HEALTH_COUNT; health++) {
        if (!present[health])
            continue;
        buf_puts(out, " ");
        styled_text(out, healths[health].role, healths[health].mark);
        styled_printf(out, ROLE_DIM, " %s ", healths[health].word);
    }
}

static void draw_spots(const struct heat_map *map, const struct map_layout *layout, const struct spot *spots,
                       struct canvas *canvas, struct area area)
{
    struct buf text = {0};

    for (size_t i = 0; i < layout->cells; i++) {
        int column = (int)i % layout->per_line, y = area.y + (int)i / layout->per_line;
        int x = area.x + 2 + map->name_width + column * layout->cell_width;

        buf_truncate(&text, 0);
        if (column == 0) {
            styled_add_name(&text, spots[i].first_name, map->name_width);
            canvas_text(canvas, area.x + 1, y, map->name_width, buf_text(&text));
            buf_truncate(&text, 0);
        }
        add_spot(&text, map->heat, spots[i].value, map->highest);
        canvas_fill(canvas, (struct area){x, y, 1, 1}, text.data);
        canvas_underlay(canvas, x, y, spots[i].marked, ROLE_SELECTED);
    }
    buf_free(&text);
}

void heat_map_draw(struct heat_map *map, const struct model *model, const struct row *finding,
                   struct canvas *canvas, struct area *area, int lines)
{
    if (lines < 2 || !model_count(model, KIND_NODE))
        return;
    if (!map->ready)
        read_nodes(map, model);

    struct map_layout layout = plan_layout(map, area->width - 2, lines - 1);
    struct spot *spots = fill_spots(map, &layout);
    struct area cells = area_take_bottom(area, layout.lines + 1), rule = area_take_top(&cells, 1);
    struct buf legend = {0};

    if (finding)
        mark_hosts(map, &layout, finding, spots);
    add_legend(&legend, map->heat, &layout, spots, map->highest);
    canvas_rule(canvas, rule.x, rule.y, rule.width);
    canvas_text(canvas, rule.x + 1, rule.y, rule.width - 1, legend.data);
    draw_spots(map, &layout, spots, canvas, cells);
    buf_free(&legend);
    free(spots);
}
