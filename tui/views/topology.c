/* The fabric as a folding tree, from the spines down to the hosts. A switch stands under each switch above
 * it, so its place is known by a path. A line is a switch's DEVICE row, or the PORT row at a host's end of
 * its link. */
#include "views/view.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What a line shows, rolled up from everything below it. */
struct branch {
    int depth;
    bool last, open;
    /* Bit d is set while the ancestor at depth d has siblings to come. */
    uint64_t rails;
    size_t switches, hosts;
    /* Of the busiest link; NAN if none is known. */
    double load;
    enum severity severity;
    /* The port of the switch above, and how many links lead there. */
    const struct row *uplink;
    size_t links;
};

struct walk {
    struct table *table;
    /* From the GUID of a switch to its struct branch. */
    struct map totals;
};

/* A switch or a host's port below a switch. */
struct child {
    const struct row *row, *device, *uplink;
    size_t links;
};

static bool is_switch(const struct row *device)
{
    return row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH);
}

static bool is_below(const struct row *device, const struct row *above)
{
    return !is_switch(device) || row_int(device, DEVICE_LEVEL) < row_int(above, DEVICE_LEVEL);
}

/* Only a link that is not active can have been recabled. */
static struct row *neighbour(const struct row *port)
{
    return row_is(port, PORT_STATE, LINK_ACTIVE) || port_peer(port) ? view_peer_device(port) : NULL;
}

static void count_link(struct branch *branch, const struct row *port)
{
    double load;

    if (row_int(port, PORT_SEVERITY) > (int64_t)branch->severity)
        branch->severity = (enum severity)row_int(port, PORT_SEVERITY);
    if (view_port_load(port, &load))
        branch->load = fmax(branch->load, load);
}

static const struct branch *roll_up(struct walk *walk, const struct row *device)
{
    struct label guid = units_guid(row_uint(device, DEVICE_GUID));
    struct branch *total = map_get(&walk->totals, guid.text);
    struct vec below = {0};

    if (total)
        return total;
    total = mem_new(1, sizeof(*total));
    total->load = NAN;
    map_put(&walk->totals, guid.text, total);
    row_each_child (port, device, KIND_PORT) {
        struct row *other = neighbour(port);

        count_link(total, port);
        if (other && !is_switch(other)) {
            total->hosts++;
        } else if (other && is_below(other, device)) {
            vec_remove(&below, other);
            vec_push(&below, other);
        }
    }
    vec_each (const struct row *, other, &below) {
        const struct branch *part = roll_up(walk, other);

        total->severity = part->severity > total->severity ? part->severity : total->severity;
        total->load = fmax(total->load, part->load);
    }
    total->switches = below.count;
    vec_free(&below);
    return total;
}

static int compare_children(const void *left_pointer, const void *right_pointer)
{
    const struct child *left = *(void *const *)left_pointer, *right = *(void *const *)right_pointer;
    int order =
        text_compare_natural(row_string(left->device, DEVICE_NAME), row_string(right->device, DEVICE_NAME));

    return order ? order : key_compare(row_key(left->row), row_key(right->row));
}

static void count_child(struct vec *children, const struct row *row, const struct row *device,
                        const struct row *uplink)
{
    vec_each (struct child *, known, children) {
        if (known->row == row) {
            known->links++;
            return;
        }
    }
    struct child *child = mem_new(1, sizeof(*child));
    *child = (struct child){row, device, uplink, 1};
    vec_push(children, child);
}

static void list_children(const struct row *device, struct vec *children)
{
    row_each_child (port, device, KIND_PORT) {
        const struct row *peer = port_peer(port), *other = peer ? row_parent(peer) : NULL;

        if (other && is_below(other, device))
            count_child(children, is_switch(other) ? other : peer, other, port);
    }
    if (children->count)
        qsort(children->items, children->count, sizeof(*children->items), compare_children);
}

/* `place` gives the depth, rails and default openness. Returns the line's own. */
static const struct branch *add_line(struct walk *walk, const struct child *child, struct branch place,
                                     uint64_t path)
{
    struct branch *branch = mem_new(1, sizeof(*branch));

    *branch = child->row == child->device ? *roll_up(walk, child->device) : (struct branch){.load = NAN};
    if (child->row != child->device)
        count_link(branch, child->row);
    branch->depth = place.depth;
    branch->last = place.last;
    branch->rails = place.rails;
    branch->uplink = child->uplink;
    branch->links = child->links;
    branch->open = !walk->table->filter && place.open != table_is_toggled(walk->table, path);
    *table_add(walk->table, child->row) = (struct item){child->row, path, branch->severity, branch};
    return branch;
}

/* A small fabric starts with its first spine open all the way down. */
static void add_subtree(struct walk *walk, const struct child *top, struct branch place, uint64_t path)
{
    enum {
        DEPTH_LIMIT = 32,
        SMALL_FABRIC_PORTS = 200
    };
    const struct branch *branch = add_line(walk, top, place, path);
    struct vec children = {0};

    if (branch->open && top->row == top->device && place.depth < DEPTH_LIMIT)
        list_children(top->device, &children);
    vec_each (const struct child *, child, &children) {
        struct branch below = {
            .depth = place.depth + 1,
            .last = child_at + 1 == children.count,
            .rails = place.rails | (uint64_t)!place.last << place.depth,
            .open = place.open && model_count(walk->table->model, KIND_PORT) <= SMALL_FABRIC_PORTS,
        };
        add_subtree(walk, child, below, map_hash_number(path, row_key(child->row)->number[0]));
    }
    vec_free_all(&children);
}

static bool has_switch_above(const struct row *device)
{
    row_each_child (port, device, KIND_PORT) {
        const struct row *other = neighbour(port);

        if (is_switch(other) && is_below(device, other))
            return true;
    }
    return false;
}

static void add_host_ports(struct walk *walk, const struct row *device)
{
    row_each_child (port, device, KIND_PORT)
        add_line(walk, &(struct child){port, device, port_peer(port), 1}, (struct branch){0}, 0);
}

/* With a filter there is no tree: every switch and host is listed once, for the filter to choose from. */
static void list_tree(struct table *table, const struct model *model)
{
    struct walk walk = {.table = table};
    struct vec tops = {0};

    model_each (device, model, KIND_DEVICE)
        if (table->filter || !has_switch_above(device))
            vec_push(&tops, device);
    view_sort_devices(&tops);
    vec_each (const struct row *, device, &tops) {
        if (is_switch(device))
            add_subtree(&walk, &(struct child){device, device, NULL, 0},
                        (struct branch){.open = !table->item_count},
                        map_hash_number(0, row_uint(device, DEVICE_GUID)));
    }
    vec_each (const struct row *, device, &tops)
        if (!is_switch(device))
            add_host_ports(&walk, device);
    vec_free(&tops);
    map_free(&walk.totals, free);
}

static const struct branch *branch_of(const struct item *item)
{
    return item->extra;
}

static bool has_children(const struct item *item)
{
    return branch_of(item)->switches + branch_of(item)->hosts > 0;
}

void topology_fold(struct table *table, bool fold)
{
    const struct item *item = table_selected(table);

    if (!item || table->filter)
        return;
    if (has_children(item) && branch_of(item)->open == fold) {
        table->chosen = true;
        table_toggle(table, item->path);
        return;
    }
    size_t position = table->cursor;
    while (fold && position > 0 && branch_of(item)->depth > 0 &&
           branch_of(table_at(table, position))->depth >= branch_of(item)->depth)
        position--;
    table_select(table, (int64_t)position);
}

static const char *line_name(const struct item *item, struct buf *scratch)
{
    if (row_kind(item->row) == KIND_DEVICE)
        return row_string(item->row, DEVICE_NAME);
    view_add_port_name(scratch, item->row);
    return scratch->data;
}

static void draw_name(const struct item *item, struct buf *out)
{
    const struct branch *branch = branch_of(item);
    struct buf scratch = {0};

    ink_role(out, ROLE_BORDER);
    for (int depth = 1; depth < branch->depth; depth++)
        buf_puts(out, branch->rails >> depth & 1 ? "│ " : "  ");
    buf_puts(out, branch->depth == 0 ? "" : branch->last ? "└─" : "├─");
    ink_text(out, ROLE_KEY, !has_children(item) ? "  " : branch->open ? "▾ " : "▸ ");
    ink_text(out, row_kind(item->row) == KIND_DEVICE ? ROLE_TITLE : ROLE_TEXT, line_name(item, &scratch));
    buf_free(&scratch);
}

static const char *level_name(const struct item *item, struct buf *scratch UNUSED)
{
    return schema_choice_name(PORT_SEVERITY, item->severity);
}

static void draw_level(const struct item *item, struct buf *out)
{
    value_add_level(out, item->severity);
}

static bool load_percent(const struct item *item, double *percent)
{
    *percent = branch_of(item)->load;
    return !isnan(*percent);
}

static const char *uplink_name(const struct item *item, struct buf *scratch)
{
    const struct branch *branch = branch_of(item);

    if (!branch->uplink)
        return NULL;
    view_add_port_name(scratch, branch->uplink);
    if (branch->links > 1)
        buf_printf(scratch, " +%zu", branch->links - 1);
    return scratch->data;
}

static const char *contents(const struct item *item, struct buf *scratch)
{
    const struct branch *branch = branch_of(item);

    if (branch->switches)
        ink_counted(scratch, branch->switches, "switch");
    if (branch->hosts) {
        buf_separate(scratch, ", ");
        ink_counted(scratch, branch->hosts, "host port");
    }
    return buf_text(scratch);
}

static void draw_contents(const struct item *item, struct buf *out)
{
    struct buf scratch = {0};

    if (row_kind(item->row) == KIND_PORT)
        view_add_link(out, item->row);
    else if (row_int(item->row, DEVICE_MISSED) > 0)
        ink_text(out, ROLE_CRITICAL, "does not answer");
    else
        buf_puts(out, contents(item, &scratch));
    buf_free(&scratch);
}

static const struct column columns[] = {
    {"name", "DEVICE", "A switch, or a host's port", .text = line_name, .draw = draw_name, .min_width = 24,
     .listed_order = true},
    {"level", "LEVEL", "The worst finding on its links and below", .text = level_name, .draw = draw_level},
    {"load", "BUSIEST LINK", "The busiest of its links and those below", .number = load_percent,
     .unit = UNIT_PERCENT, .bar = true, .priority = 1},
    {"below", "BELOW OR LINK", "What hangs on a switch; a host's link", .text = contents,
     .draw = draw_contents, .min_width = 16, .priority = 2},
    {"uplink", "ON PORT", "The port above, and how many more links lead there", .text = uplink_name,
     .min_width = 12, .priority = 3, .optional = true},
    {0},
};

static const struct table_spec tree = {"topology", "line", KIND_NONE, columns, list_tree, .tree = true};

static void explain_empty(const struct model *model, struct buf *out)
{
    view_explain_source(model, "fabric", "No links were found.", out);
}

const struct view topology_view = {"Topology", {&tree}, .explain_empty = explain_empty};
