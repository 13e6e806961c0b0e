/* The fabric as a folding tree, from the spines down to the hosts. A switch stands under each switch above
 * it, so its place is known by a path. A line is a switch's DEVICE row, or the PORT row at a host's end of
 * its link. */
#include "views/view.h"

#include "views/roll_up.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* The rails of one line are a 64-bit mask. */
    DEPTH_LIMIT = 32,
    SMALL_FABRIC_PORTS = 200,
    /* Even a small fabric can have a million paths. */
    OPEN_LINES_LIMIT = 1000,
};

/* The table's memo. */
struct switch_tree {
    struct roll_up roll_up;
    /* Of struct branch: the lines of the last listing. */
    struct vec branches;
};

/* One line: a switch, or a host's port. */
struct branch {
    struct switch_tree *tree;
    const struct row *row;
    const struct listed_device *device;
    /* The port of the switch above, and how many links lead there. */
    const struct row *uplink;
    size_t links;
    int depth;
    bool last, open;
    /* Bit d is set while the ancestor at depth d has siblings to come. */
    uint64_t rails;
};

static void read_tree(void *tree, const struct model *model)
{
    roll_up_read(&((struct switch_tree *)tree)->roll_up, model);
}

static void free_tree(void *memo)
{
    struct switch_tree *tree = memo;

    roll_up_free(&tree->roll_up);
    vec_free_all(&tree->branches);
}

static struct branch *branch_new(struct switch_tree *tree, const struct listed_device *device,
                                 const struct row *row, const struct row *uplink)
{
    struct branch *branch = mem_new(1, sizeof(*branch));

    *branch = (struct branch){.tree = tree, .row = row, .device = device, .uplink = uplink, .links = 1};
    vec_push(&tree->branches, branch);
    return branch;
}

static int compare_branches(const void *left_pointer, const void *right_pointer)
{
    const struct branch *left = *(void *const *)left_pointer, *right = *(void *const *)right_pointer;

    if (left->device != right->device)
        return left->device < right->device ? -1 : 1;
    return key_compare(row_key(left->row), row_key(right->row));
}

static struct branch *find_branch(const struct vec *branches, const struct row *row)
{
    vec_each (struct branch *, branch, branches)
        if (branch->row == row)
            return branch;
    return NULL;
}

static void list_children(const struct branch *above, struct vec *children)
{
    row_each_child (port, above->row, KIND_PORT) {
        const struct listed_device *other = device_list_peer(above->device->list, port);
        const struct row *peer = other && roll_up_is_below(other, above->device) ? port_peer(port) : NULL;
        struct branch *known = peer ? find_branch(children, other->row) : NULL;

        if (known)
            known->links++;
        else if (peer)
            vec_push(children, branch_new(above->tree, other, other->is_switch ? other->row : peer, port));
    }
    if (children->count)
        qsort(children->items, children->count, sizeof(*children->items), compare_branches);
}

/* `open` is for a line that the operator has left alone. A small fabric starts with its first spine open all
 * the way down. */
static void add_subtree(struct table *table, struct branch *branch, uint64_t path, bool open)
{
    bool small = model_count(table->model, KIND_PORT) <= SMALL_FABRIC_PORTS;
    struct vec children = {0};

    branch->open = !table->filter && open != table_is_toggled(table, path);
    *table_add(table, branch->row) = (struct item){.row = branch->row, .path = path, .extra = branch};
    if (branch->open && branch->device->is_switch && branch->depth < DEPTH_LIMIT)
        list_children(branch, &children);
    vec_each (struct branch *, child, &children) {
        child->depth = branch->depth + 1;
        child->last = child_at + 1 == children.count;
        child->rails = branch->rails | (uint64_t)!branch->last << branch->depth;
        add_subtree(table, child, map_hash_number(path, child->device->guid),
                    open && small && table->item_count < OPEN_LINES_LIMIT);
    }
    vec_free(&children);
}

static void add_top(struct table *table, const struct listed_device *device)
{
    if (device->is_switch) {
        add_subtree(table, branch_new(table->memo, device, device->row, NULL),
                    map_hash_number(0, device->guid), !table->item_count);
        return;
    }
    row_each_child (port, device->row, KIND_PORT)
        add_subtree(table, branch_new(table->memo, device, port, port_peer(port)), 0, false);
}

/* With a filter there is no tree: every switch and host is listed once, for the filter to choose from. */
static void list_tree(struct table *table, const struct model *model UNUSED)
{
    struct switch_tree *tree = table->memo;
    const struct device_list *list = &tree->roll_up.list;

    vec_free_all(&tree->branches);
    for (int switches = 1; switches >= 0; switches--)
        for (const struct listed_device *device = list->devices; device < list->devices + list->count;
             device++)
            if (device->is_switch == switches && (table->filter || roll_up_is_top(&tree->roll_up, device)))
                add_top(table, device);
}

static const struct branch *branch_of(const struct item *item)
{
    return item->extra;
}

static struct contents contents_of(const struct item *item)
{
    const struct branch *branch = branch_of(item);

    if (branch->device->is_switch)
        return roll_up_contents(&branch->tree->roll_up, branch->device);
    return (struct contents){.severity = row_int(item->row, PORT_SEVERITY)};
}

static bool has_children(const struct item *item)
{
    struct contents contents = contents_of(item);

    return contents.switches + contents.hosts + contents.aggregation_nodes > 0;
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
        return device_short_name_of(row_model(item->row), row_uint(item->row, DEVICE_GUID));
    value_add_port_name(scratch, item->row);
    return scratch->data;
}

static void draw_name(const struct item *item, struct buf *out)
{
    const struct branch *branch = branch_of(item);
    struct buf scratch = {0};

    styled_role(out, ROLE_BORDER);
    for (int depth = 1; depth < branch->depth; depth++)
        buf_puts(out, branch->rails >> depth & 1 ? "│ " : "  ");
    buf_puts(out, branch->depth == 0 ? "" : branch->last ? "└─" : "├─");
    styled_text(out, ROLE_KEY, !has_children(item) ? "  " : branch->open ? "▾ " : "▸ ");
    styled_text(out, row_kind(item->row) == KIND_DEVICE ? ROLE_TITLE : ROLE_TEXT, line_name(item, &scratch));
    buf_free(&scratch);
}

static const char *level_name(const struct item *item, struct buf *scratch UNUSED)
{
    return schema_choice_name(PORT_SEVERITY, contents_of(item).severity);
}

static void draw_level(const struct item *item, struct buf *out)
{
    value_add_level(out, contents_of(item).severity);
}

static bool load_percent(const struct item *item, double *percent)
{
    const struct branch *branch = branch_of(item);

    if (!branch->device->is_switch)
        return value_port_load(item->row, percent);
    *percent = roll_up_load(&branch->tree->roll_up, branch->device);
    return !isnan(*percent);
}

static const char *uplink_name(const struct item *item, struct buf *scratch)
{
    const struct branch *branch = branch_of(item);

    if (!branch->uplink)
        return NULL;
    value_add_port_name(scratch, branch->uplink);
    if (branch->links > 1)
        buf_printf(scratch, " +%zu", branch->links - 1);
    return scratch->data;
}

static const char *contents_text(const struct item *item, struct buf *scratch)
{
    struct contents contents = contents_of(item);

    if (contents.switches)
        styled_counted(scratch, contents.switches, "switch");
    if (contents.troubled)
        buf_printf(scratch, " (%zu in trouble)", contents.troubled);
    if (contents.hosts) {
        buf_separate(scratch, ", ");
        styled_counted(scratch, contents.hosts, "host port");
    }
    return buf_text(scratch);
}

static void draw_contents(const struct item *item, struct buf *out)
{
    struct buf scratch = {0};

    if (row_kind(item->row) == KIND_PORT)
        value_add_link(out, item->row);
    else if (row_int(item->row, DEVICE_MISSED) > 0)
        styled_text(out, ROLE_CRITICAL, "does not answer");
    else
        buf_puts(out, contents_text(item, &scratch));
    buf_free(&scratch);
}

static const struct column columns[] = {
    {"name", "DEVICE", "A switch, or a host's port", .text = line_name, .draw = draw_name, .min_width = 32,
     .is_name = true, .listed_order = true},
    {"level", "LEVEL", "The worst finding on its own links", .text = level_name, .draw = draw_level},
    {"load", "BUSIEST LINK", "The busiest of its links and those below", .number = load_percent,
     .unit = UNIT_PERCENT, .bar = true, .priority = 2},
    {"below", "BELOW OR LINK", "What hangs on a switch; a host's link", .text = contents_text,
     .draw = draw_contents, .min_width = 27, .priority = 1},
    {"uplink", "ON PORT", "The port above, and how many more links lead there", .text = uplink_name,
     .min_width = 28, .is_name = true, .priority = 3, .optional = true},
    {0},
};

static const struct memo_spec memo = {sizeof(struct switch_tree), read_tree, free_tree};
static const struct table_spec lines = {"topology", "line",        KIND_NONE,   columns,
                                        list_tree,  .memo = &memo, .tree = true};

static void explain_empty(const struct model *model, struct buf *out)
{
    view_explain_source(model, "fabric", "No links were found.", out);
}

const struct view topology_view = {"Topology", {&lines}, .explain_empty = explain_empty};
