/* Each node: how it is reached, what the scheduler says of it, and how busy it is. */
#include "views/view.h"

#include "base/words.h"

static void draw_reach(const struct item *item, struct buf *out)
{
    int64_t reach = row_int(item->row, NODE_REACH);

    value_add_as(out, item->row, NODE_REACH,
                 reach == REACH_OK           ? ROLE_OK
                 : reach == REACH_CONNECTING ? ROLE_DIM
                                             : ROLE_CRITICAL,
                 row_string(item->row, NODE_REACH));
}

static void draw_state(const struct item *item, struct buf *out)
{
    static const enum role roles[] = {
        [BATCH_UNKNOWN] = ROLE_DIM,     [BATCH_DRAINING] = ROLE_WARNING, [BATCH_DRAINED] = ROLE_WARNING,
        [BATCH_DOWN] = ROLE_CRITICAL,   [BATCH_OFF] = ROLE_DIM,          [BATCH_BOOTING] = ROLE_DIM,
        [BATCH_MAINTENANCE] = ROLE_DIM,
    };

    if (row_state(item->row, NODE_BATCH_STATE) == VALUE_UNSUPPORTED)
        styled_text(out, ROLE_DIM, "outside");
    else
        value_add_choice(out, item->row, NODE_BATCH_STATE, roles, COUNT_OF(roles));
}

static bool memory_percent(const struct item *item, double *percent)
{
    double used, total;

    if (!row_real(item->row, NODE_MEMORY_USED, &used) || !row_real(item->row, NODE_MEMORY_TOTAL, &total) ||
        total <= 0)
        return false;
    *percent = 100 * used / total;
    return true;
}

static bool login_count(const struct item *item, double *count)
{
    *count = 0;
    row_each_child (session, item->row, KIND_SESSION)
        ++*count;
    return row_is(item->row, NODE_REACH, REACH_OK);
}

static const char *firmware(const struct item *item, struct buf *scratch)
{
    row_each_child (hca, item->row, KIND_HCA) {
        if (row_text(hca, HCA_FIRMWARE) && !list_has_word(scratch->data, row_text(hca, HCA_FIRMWARE))) {
            buf_separate(scratch, ",");
            buf_puts(scratch, row_text(hca, HCA_FIRMWARE));
        }
    }
    return scratch->length ? scratch->data : NULL;
}

static void draw_jobs(const struct item *item, struct buf *out)
{
    value_add_jobs(out, item->row);
}

static const struct column columns[] = {
    {"node", "NODE", .field = NODE_NAME, .min_width = 22, .is_name = true, .listed_order = true},
    {"level", "LEVEL", .field = NODE_SEVERITY, .level = true, .descending = true},
    {"reach", "REACH", .field = NODE_REACH, .draw = draw_reach, .descending = true},
    {"state", "STATE", .field = NODE_BATCH_STATE, .draw = draw_state, .descending = true},
    {"mhz", "MHz", .field = NODE_MHZ, .priority = 1},
    {"load", "LOAD", .field = NODE_LOAD, .bar = true, .descending = true, .priority = 1},
    {"mem", "MEM", "Memory in use", .number = memory_percent, .unit = UNIT_PERCENT, .descending = true,
     .priority = 4},
    {"memory", "MEMORY", .field = NODE_MEMORY_TOTAL, .descending = true, .priority = 8},
    {"cpus", "CPUS", .field = NODE_CPUS, .descending = true, .priority = 7},
    {"tx", "TX", .field = NODE_TX_RATE, .descending = true, .priority = 5},
    {"rx", "RX", .field = NODE_RX_RATE, .descending = true, .priority = 6},
    {"logins", "LOGINS", "SSH logins", .number = login_count, .descending = true, .priority = 7},
    {"transport", "VIA", .field = NODE_TRANSPORT, .priority = 9, .optional = true},
    {"jobs", "JOBS", .field = NODE_JOBS, .draw = draw_jobs, .min_width = 10, .priority = 2, .optional = true},
    {"reason", "REASON", .field = NODE_BATCH_REASON, .min_width = 12, .priority = 3, .optional = true},
    {"partition", "PARTITION", .field = NODE_PARTITIONS, .min_width = 10, .is_list = true, .optional = true,
     .off = true},
    {"firmware", "FIRMWARE", "Of its HCAs", .text = firmware, .min_width = 10, .is_list = true,
     .optional = true, .off = true},
    {0},
};

static const struct table_spec nodes = {
    "nodes", "node", KIND_NODE, .columns = columns,
    .printed = "node reach state cpus mhz:MHZ load memory memory_used_bytes:USED reason"};

static void explain_empty(const struct model *model, struct buf *out)
{
    view_explain_source(model, "nodes", "No nodes are watched. Name some with -w.", out);
}

const struct view nodes_view = {"Nodes", {&nodes}, .explain_empty = explain_empty};
