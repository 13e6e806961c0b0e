#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "model/model.h"

#include <string.h>
#include <strings.h>
static const double lanes[] = {1, 2, 4, 8, 12};

double link_data_gbps(unsigned width, unsigned speed)
{
    static const double lane_gbps[] = {2, 4, 8, 10, 14.0625 * 64 / 66, 25, 50, 100, 200};

    return width <= WIDTH_12X && speed <= SPEED_XDR ? lanes[width] * lane_gbps[speed] : 0;
}

double link_signal_gbps(unsigned width, unsigned speed)
{
    static const double lane_gbps[] = {2.5, 5, 10, 10.3125, 14.0625, 25.78125, 53.125, 106.25, 212.5};

    return width <= WIDTH_12X && speed <= SPEED_XDR ? lanes[width] * lane_gbps[speed] : 0;
}

struct row *port_last_peer(const struct row *port)
{
    if (!row_known(port, PORT_PEER_GUID))
        return NULL;
    return row_follow(port, KIND_PORT,
                      KEY(.number = {row_uint(port, PORT_PEER_GUID), row_uint(port, PORT_PEER_PORT)}));
}

struct row *port_peer(const struct row *port)
{
    struct row *peer = port_last_peer(port);

    if (!peer || row_uint(peer, PORT_PEER_GUID) != row_uint(port, PORT_GUID) ||
        row_uint(peer, PORT_PEER_PORT) != row_uint(port, PORT_NUMBER))
        return NULL;
    return peer;
}

const char *port_link_host(const struct row *port)
{
    const char *host = row_text(port, PORT_NODE);

    return host ? host : row_text(port_peer(port), PORT_NODE);
}

struct row *port_hca_port(const struct row *port)
{
    const struct row *device = row_parent(port);

    if (!row_known(device, DEVICE_HCA))
        return NULL;
    return model_find(row_model(port), KIND_HCA_PORT,
                      KEY(.text = {row_string(device, DEVICE_NODE), row_string(device, DEVICE_HCA)},
                          .number = {row_uint(port, PORT_NUMBER)}));
}

struct row *device_host(const struct row *device)
{
    const char *name = row_text(device, DEVICE_NODE);

    return name ? row_follow(device, KIND_NODE, KEY(.text = {name})) : NULL;
}

static struct row *device_in(const struct row *row, enum field field)
{
    if (!row_known(row, field))
        return NULL;
    return model_find(row_model(row), KIND_DEVICE, KEY(.number = {row_uint(row, field)}));
}

struct row *node_first_device(const struct row *node)
{
    return device_in(node, NODE_DEVICE);
}

struct row *device_next_of_node(const struct row *device)
{
    /* The chain ascends, so that a damaged recording cannot make it a ring. */
    return row_uint(device, DEVICE_NEXT) > row_uint(device, DEVICE_GUID) ? device_in(device, DEVICE_NEXT)
                                                                         : NULL;
}

const char *device_short_name(const struct row *device)
{
    const char *name = row_text(device, DEVICE_SHORT_NAME);

    return name ? name : row_text(device, DEVICE_NAME);
}

const char *device_short_name_of(const struct model *model, uint64_t guid)
{
    const char *name = device_short_name(model_find(model, KIND_DEVICE, KEY(.number = {guid})));

    return name ? name : "unnamed";
}

struct row *device_named(const struct model *model, const char *name)
{
    struct row *found = NULL;
    size_t count = 0;
    model_each (device, model, KIND_DEVICE) {
        if (text_equal(row_text(device, DEVICE_SHORT_NAME), name))
            return device;
        if (text_equal(row_text(device, DEVICE_NAME), name) ||
            strcasecmp(units_guid(row_uint(device, DEVICE_GUID)).text, name) == 0) {
            found = device;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

/* A Quantum-2 has two ports to a cage, and port 65 inside. One whose ports are split counts otherwise. */
const char *port_panel_label(const struct row *port)
{
#define CAGE(number) "1/" #number "/1", "1/" #number "/2"
    static const char *const labels[] = {
        CAGE(1),  CAGE(2),  CAGE(3),  CAGE(4),  CAGE(5),  CAGE(6),  CAGE(7),  CAGE(8),
        CAGE(9),  CAGE(10), CAGE(11), CAGE(12), CAGE(13), CAGE(14), CAGE(15), CAGE(16),
        CAGE(17), CAGE(18), CAGE(19), CAGE(20), CAGE(21), CAGE(22), CAGE(23), CAGE(24),
        CAGE(25), CAGE(26), CAGE(27), CAGE(28), CAGE(29), CAGE(30), CAGE(31), CAGE(32),
    };
#undef CAGE
    enum {
        QUANTUM_2 = 0xd2f2
    };
    const struct row *device = row_parent(port);
    uint64_t number = row_uint(port, PORT_NUMBER), ports = row_uint(device, DEVICE_PORTS);

    if (row_uint(device, DEVICE_MODEL) != QUANTUM_2 ||
        (ports != COUNT_OF(labels) && ports != COUNT_OF(labels) + 1))
        return NULL;
    return number >= 1 && number <= COUNT_OF(labels) ? labels[number - 1] : NULL;
}

struct row *port_module_sibling(const struct row *port)
{
    uint64_t number = row_uint(port, PORT_NUMBER);

    if (!row_text(port, PORT_LABEL))
        return NULL;
    return model_port(row_model(port), row_uint(port, PORT_GUID), number % 2 ? number + 1 : number - 1);
}

const char *port_name(const struct row *port)
{
    return row_text(row_parent(port), DEVICE_NAME);
}

const char *port_peer_name(const struct row *port)
{
    return row_text(port_last_peer(port), PORT_NAME);
}

const char *port_short_name(const struct row *port)
{
    return device_short_name(row_parent(port));
}

const char *port_peer_short_name(const struct row *port)
{
    return row_text(port_last_peer(port), PORT_SHORT_NAME);
}

const char *manager_short_name(const struct row *manager)
{
    return device_short_name_of(row_model(manager), row_uint(manager, MANAGER_GUID));
}

const char *port_node(const struct row *port)
{
    return row_text(row_parent(port), DEVICE_NODE);
}

static bool own_traffic(const struct row *port, double *sent, double *received)
{
    if (!row_rate(port, PORT_XMIT_DATA, sent) || !row_rate(port, PORT_RCV_DATA, received))
        return false;
    *sent *= 4;
    *received *= 4;
    return true;
}

/* What one end sends the other receives, so either end's counters will do. */
bool port_traffic(const struct row *port, double *sent, double *received)
{
    return own_traffic(port, sent, received) || own_traffic(port_peer(port), received, sent);
}

/* One narrow counter can be full while the other still counts. */
static bool one_way(const struct row *port, enum field own, enum field peers, double *value)
{
    if (!row_rate(port, own, value) && !row_rate(port_peer(port), peers, value))
        return false;
    *value *= 4;
    return true;
}

bool port_tx_bytes_per_second(const struct row *port, double *value)
{
    return one_way(port, PORT_XMIT_DATA, PORT_RCV_DATA, value);
}

bool port_rx_bytes_per_second(const struct row *port, double *value)
{
    return one_way(port, PORT_RCV_DATA, PORT_XMIT_DATA, value);
}

double port_data_gbps(const struct row *port)
{
    if (!row_known(port, PORT_WIDTH) || !row_known(port, PORT_SPEED))
        return 0;
    return link_data_gbps((unsigned)row_uint(port, PORT_WIDTH), (unsigned)row_uint(port, PORT_SPEED));
}

static bool to_percent_of_link(const struct row *port, double *value)
{
    double gbps = port_data_gbps(port);

    if (gbps <= 0)
        return false;
    *value *= 100 * 8 / (gbps * 1e9);
    return true;
}

bool port_tx_percent(const struct row *port, double *value)
{
    return port_tx_bytes_per_second(port, value) && to_percent_of_link(port, value);
}

bool port_rx_percent(const struct row *port, double *value)
{
    return port_rx_bytes_per_second(port, value) && to_percent_of_link(port, value);
}

/* A saturated counter hides its rate, so beside one a sum of zero is unknown. */
bool port_errors_per_second(const struct row *port, double *value)
{
    static const enum field physical[] = {PORT_SYMBOL_ERRORS, PORT_RECOVERIES,       PORT_LINK_DOWNS,
                                          PORT_RCV_ERRORS,    PORT_INTEGRITY_ERRORS, PORT_OVERRUNS};
    bool known = false, hidden = false;

    *value = 0;
    for (size_t i = 0; i < COUNT_OF(physical); i++) {
        double rate;

        if (row_rate(port, physical[i], &rate)) {
            *value += rate;
            known = true;
        } else if (row_counter_state(port, physical[i]) == COUNTER_SATURATED) {
            hidden = true;
        }
    }
    return known && (*value > 0 || !hidden);
}

static bool sum_over_ports(const struct row *node, enum field field, double *value)
{
    bool known = false;

    *value = 0;
    for (struct row *device = node_first_device(node); device; device = device_next_of_node(device)) {
        row_each_child (port, device, KIND_PORT) {
            double rate;

            if (row_real(port, field, &rate)) {
                *value += rate;
                known = true;
            }
        }
    }
    return known;
}

bool node_tx_bytes_per_second(const struct row *node, double *value)
{
    return sum_over_ports(node, PORT_TX_RATE, value);
}

bool node_rx_bytes_per_second(const struct row *node, double *value)
{
    return sum_over_ports(node, PORT_RX_RATE, value);
}

double link_rate_gbps(const char *rate)
{
    const char *const *widths = field_table[PORT_WIDTH].choices, *const *speeds =
                                                                     field_table[PORT_SPEED].choices;
    unsigned width = WIDTH_4X;

    if (!rate)
        return 0;
    for (unsigned each = 0; widths[each]; each++) {
        if (strncasecmp(rate, widths[each], strlen(widths[each])) == 0) {
            width = each;
            rate += strlen(widths[each]);
            rate += strspn(rate, " ");
            break;
        }
    }
    for (unsigned speed = 0; speeds[speed]; speed++) {
        if (strcasecmp(rate, speeds[speed]) == 0)
            return link_data_gbps(width, speed);
    }
    return 0;
}
