/* Each socket's frequency beside its load: a slow socket matters only when it is busy. */
#include "views/view.h"

#include "base/text.h"

static bool speed_percent(const struct item *item, double *percent)
{
    double mean, nominal;

    if (!row_real(item->row, SOCKET_MHZ_MEAN, &mean) || !row_real(item->row, SOCKET_MHZ_NOMINAL, &nominal) ||
        nominal <= 0)
        return false;
    *percent = 100 * mean / nominal;
    return true;
}

/* The rule knows its findings as NODE/SOCKET. */
static void list_sockets(struct table *table, const struct model *model)
{
    struct map slow = {0};
    struct buf subject = {0};

    model_each (finding, model, KIND_FINDING)
        if (text_equal(row_text(finding, FINDING_RULE), "socket-slow"))
            map_put(&slow, row_string(finding, FINDING_SUBJECT), finding);
    model_each (socket, model, KIND_SOCKET) {
        buf_truncate(&subject, 0);
        if (slow.count)
            buf_printf(&subject, "%s/%d", row_string(socket, SOCKET_NODE), (int)row_int(socket, SOCKET_ID));
        table_add(table, socket)->severity =
            (enum severity)row_uint(map_get(&slow, buf_text(&subject)), FINDING_SEVERITY);
    }
    map_free(&slow, NULL);
    buf_free(&subject);
}

static const char *verdict(const struct item *item, struct buf *scratch UNUSED)
{
    return item->severity ? "slow" : row_is(item->row, SOCKET_THROTTLING, 1) ? "throttled" : NULL;
}

static void draw_verdict(const struct item *item, struct buf *out)
{
    if (verdict(item, NULL))
        styled_text(out, item->severity ? styled_severity_role(item->severity) : ROLE_WATCH,
                    verdict(item, NULL));
}

static const struct column columns[] = {
    {"node", "NODE", .field = SOCKET_NODE, .min_width = 22, .is_name = true, .listed_order = true},
    {"socket", "SOCKET", .field = SOCKET_ID},
    {"note", "NOTE", "slow: it has a socket-slow finding; throttled: its throttle count rose lately",
     .text = verdict, .draw = draw_verdict, .priority = 1},
    {"cpus", "CPUS", .field = SOCKET_CPUS, .descending = true, .priority = 5},
    {"min", "MIN", .field = SOCKET_MHZ_MIN, .priority = 2},
    {"mhz", "MHz", .field = SOCKET_MHZ_MEAN},
    {"max", "MAX", .field = SOCKET_MHZ_MAX, .priority = 2},
    {"nominal", "NOMINAL", .field = SOCKET_MHZ_NOMINAL, .priority = 3},
    {"speed", "OF NOMINAL", "The mean frequency, of the nominal", .number = speed_percent,
     .unit = UNIT_PERCENT, .bar = true, .priority = 6},
    {"load", "LOAD", .field = SOCKET_LOAD, .bar = true, .descending = true, .priority = 1},
    {"governor", "GOVERNOR", .field = SOCKET_GOVERNOR, .min_width = 11, .priority = 2},
    {"driver", "DRIVER", .field = SOCKET_DRIVER, .priority = 7},
    {"throttles", "THROTTLES", .field = SOCKET_THROTTLES, .descending = true, .priority = 4},
    {"limit", "LIMIT", .field = SOCKET_MHZ_LIMIT, .priority = 8},
    {"model", "MODEL", .field = NODE_CPU_MODEL, .via = row_parent, .min_width = 24, .priority = 9},
    {0},
};

static const struct table_spec sockets = {"cpus",
                                          "socket",
                                          KIND_SOCKET,
                                          columns,
                                          .list = list_sockets,
                                          .printed =
                                              "node socket cpus min mhz:MEAN max nominal load governor"};

static void explain_empty(const struct model *model, struct buf *out)
{
    view_explain_source(model, "nodes", "No node has reported its CPUs.", out);
}

const struct view cpus_view = {"CPUs", {&sockets}, .explain_empty = explain_empty};
