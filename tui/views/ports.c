/* Each end of each link. */
#include "views/view.h"

#include "base/units.h"
#include "views/device_list.h"

#include <math.h>

static void read_devices(void *list, const struct model *model)
{
    device_list_read(list, model);
}

static void free_devices(void *list)
{
    device_list_free(list);
}

/* An item's `extra` is its device in the list. */
static void list_ports(struct table *table, const struct model *model UNUSED)
{
    const struct device_list *list = table->memo;

    for (const struct listed_device *device = list->devices; device < list->devices + list->count; device++) {
        row_each_child (port, device->row, KIND_PORT)
            table_add(table, port)->extra = device;
    }
}

/* NULL in a detail, which has no list. */
static const struct listed_device *listed_peer(const struct item *item)
{
    const struct listed_device *device = item->extra;

    return device ? device_list_peer(device->list, item->row) : NULL;
}

static const char *own_name(const struct item *item, struct buf *scratch)
{
    const struct listed_device *device = item->extra;

    if (device && device->name)
        value_add_end_name(scratch, device->name, device->is_switch, row_key(item->row)->number[1]);
    else
        value_add_port_name(scratch, item->row);
    return scratch->data;
}

static const char *peer_name(const struct item *item, struct buf *scratch)
{
    const struct listed_device *peer = listed_peer(item);

    if (!peer || !peer->name)
        return value_add_peer_name(scratch, item->row) ? scratch->data : NULL;
    value_add_end_name(scratch, peer->name, peer->is_switch, row_uint(item->row, PORT_PEER_PORT));
    return scratch->data;
}

static double peer_order(const struct item *item)
{
    enum {
        PORT_NUMBERS = 1 << 16
    };
    const struct listed_device *peer = listed_peer(item);

    if (!peer)
        return NAN;
    return (double)(device_list_place(peer) * PORT_NUMBERS +
                    row_uint(item->row, PORT_PEER_PORT) % PORT_NUMBERS);
}

static const char *link_host(const struct item *item, struct buf *scratch UNUSED)
{
    const struct listed_device *device = item->extra;

    if (!device)
        return port_link_host(item->row);
    const struct listed_device *host = device->node ? device : listed_peer(item);
    return host ? host->node : NULL;
}

static bool load_percent(const struct item *item, double *percent)
{
    return value_port_load(item->row, percent);
}

static bool link_rate(const struct item *item, double *bytes_per_second)
{
    const struct row *port = item->row;

    *bytes_per_second = 0;
    if (row_int(port, PORT_STATE) != LINK_DOWN)
        *bytes_per_second =
            link_data_gbps((unsigned)row_uint(port, PORT_WIDTH), (unsigned)row_uint(port, PORT_SPEED)) * 1e9 /
            8;
    return value_exists(port, PORT_STATE);
}

static bool wait_rate(const struct item *item, double *ticks)
{
    return row_rate(item->row, PORT_XMIT_WAIT, ticks);
}

static void draw_link(const struct item *item, struct buf *out)
{
    if (row_is(item->row, PORT_ANSWERED, 0) && !row_is(item->row, PORT_STATE, LINK_DOWN))
        styled_text(out, ROLE_STALE, "~silent");
    else
        value_add_link(out, item->row);
}

static void draw_errors(const struct item *item, struct buf *out)
{
    double rate;

    if (row_counter_state(item->row, PORT_SYMBOL_ERRORS) == COUNTER_SATURATED)
        styled_text(out, ROLE_WARNING, "full");
    else if (row_real(item->row, PORT_ERROR_RATE, &rate))
        styled_text(out, rate > 0 ? ROLE_WARNING : ROLE_DIM, units_short(rate).text);
    else
        value_add_unknown(out);
}

static void draw_error_trend(const struct item *item, struct buf *out)
{
    styled_sparkline(out, ROLE_WARNING, row_uint(item->row, PORT_ERROR_TREND));
}

static const struct column columns[] = {
    {"name", "PORT", "The device and its port", .text = own_name, .min_width = 28, .is_name = true,
     .listed_order = true},
    {"peer", "PEER", "The other end", .text = peer_name, .order = peer_order, .min_width = 28,
     .is_name = true, .priority = 1, .optional = true},
    {"level", "LEVEL", .field = PORT_SEVERITY, .level = true, .descending = true},
    {"link", "LINK", "Width and speed; as a value, its bit rate", .number = link_rate, .unit = UNIT_BIT_RATE,
     .draw = draw_link, .priority = 1},
    {"tx", "TX", .field = PORT_TX_RATE, .descending = true, .priority = 2},
    {"rx", "RX", .field = PORT_RX_RATE, .descending = true, .priority = 2},
    {"load", "LOAD", "The busier direction, of the link's rate", .number = load_percent, .unit = UNIT_PERCENT,
     .bar = true, .descending = true, .priority = 4},
    {"traffic", "TRAFFIC 5 MIN", .field = PORT_TRAFFIC_TREND, .descending = true, .priority = 7},
    {"errors", "ERR/s", "Physical errors a second", .field = PORT_ERROR_RATE, .draw = draw_errors,
     .descending = true},
    {"trend", "ERRORS 5 MIN", .field = PORT_ERROR_TREND, .draw = draw_error_trend, .descending = true,
     .priority = 6},
    {"hour", "SYM/h", .field = PORT_SYMBOLS_HOUR, .unit = UNIT_COUNT, .descending = true, .priority = 5},
    {"symbol", "SYMBOLS", "SymbolErrorCounter, as perfquery shows it", .field = PORT_SYMBOL_ERRORS,
     .descending = true, .priority = 3},
    {"wait", "WAIT/s", "PortXmitWait ticks a second: congestion", .number = wait_rate, .unit = UNIT_SHORT,
     .descending = true, .priority = 8},
    {"lid", "LID", .field = PORT_LID, .priority = 9},
    {"panel", "PANEL", .field = PORT_LABEL, .optional = true, .off = true},
    {"state", "STATE", .field = PORT_STATE, .off = true},
    {"width", "WIDTH", .field = PORT_WIDTH, .off = true},
    {"speed", "SPEED", .field = PORT_SPEED, .off = true},
    {"node", "NODE", "The host at either end", .text = link_host, .optional = true, .off = true},
    {0},
};

static const struct memo_spec memo = {sizeof(struct device_list), read_devices, free_devices};
static const struct table_spec ports = {
    "ports",
    "port",
    KIND_PORT,
    columns,
    list_ports,
    "level",
    .memo = &memo,
    .printed = "short_name:DEVICE port:PORT peer.short_name:PEER peer.port:PORT state width speed "
               "tx:TX-B/S rx:RX-B/S errors:ERR/S symbol:SYMBOL-ERRORS"};

static void explain_empty(const struct model *model, struct buf *out)
{
    view_explain_source(model, "fabric", "No links were found.", out);
}

const struct view ports_view = {"Ports", {&ports}, .explain_empty = explain_empty};
