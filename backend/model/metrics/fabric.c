#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "model/model.h"

#include <stdio.h>
#include <stdlib.h>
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

enum {
    QUANTUM = 0xd2f0,
    QUANTUM_2 = 0xd2f2,
    QUANTUM_3 = 0xd2f4
};

const char *device_model_name(const struct row *device)
{
    static const struct {
        unsigned id;
        const char *name;
    } models[] = {
        {0x634a, "ConnectX"},        {0x673c, "ConnectX-2"},     {0x1003, "ConnectX-3"},
        {0x1007, "ConnectX-3 Pro"},  {0x1011, "Connect-IB"},     {0x1013, "ConnectX-4"},
        {0x1015, "ConnectX-4 Lx"},   {0x1017, "ConnectX-5"},     {0x1019, "ConnectX-5 Ex"},
        {0x101b, "ConnectX-6"},      {0x101d, "ConnectX-6 Dx"},  {0x101f, "ConnectX-6 Lx"},
        {0x1021, "ConnectX-7"},      {0x1023, "ConnectX-8"},     {0x1025, "ConnectX-9"},
        {0xa2d2, "BlueField"},       {0xa2d6, "BlueField-2"},    {0xa2dc, "BlueField-3"},
        {0xb924, "InfiniScale III"}, {0xbd36, "InfiniScale IV"}, {0xc738, "SwitchX"},
        {0xcb20, "Switch-IB"},       {0xcf08, "Switch-IB 2"},    {0xcf09, "SHARP aggregation node"},
        {QUANTUM, "Quantum"},        {QUANTUM_2, "Quantum-2"},   {QUANTUM_3, "Quantum-3"},
    };

    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (row_uint(device, DEVICE_MODEL) == models[i].id)
            return models[i].name;
    return NULL;
}

char *device_managed_name(const char *description)
{
    if (!text_starts_with(description, "MF0;"))
        return NULL;

    const char *name = description + strlen("MF0;"), *model = strrchr(name, ':');

    if (!model || model == name)
        return NULL;

    const char *board = model + strcspn(model, "/");

    return mem_printf("%.*s%s", (int)(model - name), name, strcmp(board, "/U1") == 0 ? "" : board);
}

const char *device_card_name(const struct row *device)
{
    const char *space =
        row_text(device, DEVICE_NODE) ? strchr(row_string(device, DEVICE_DESCRIPTION), ' ') : NULL;

    return row_text(device, DEVICE_HCA) ? row_text(device, DEVICE_HCA)
           : space                      ? space + strspn(space, " ")
                                        : NULL;
}

struct row *port_live_peer(const struct row *port)
{
    return row_int(port, PORT_STATE) == LINK_DOWN ? NULL : port_peer(port);
}

struct row *port_named(const struct model *model, const char *name)
{
    struct row *port = NULL;

    for (const char *slash = name; *name && !port && (slash = strchr(slash + 1, '/'));) {
        char *head = mem_strndup(name, (size_t)(slash - name));
        const struct row *device = device_named(model, head);

        port = model_port(model, row_uint(device, DEVICE_GUID), device_port_of_label(device, slash + 1));
        free(head);
    }
    return port;
}

/* Returns how many numbers the label has, or 0 if it has anything else. */
static size_t split_label(const char *label, unsigned long parts[4])
{
    bool named = strncasecmp(label, "sw", 2) == 0;
    char *end = (char *)label + (named ? 2 : 0);

    for (size_t count = 0; count < 4 && *end >= '0' && *end <= '9'; end++) {
        parts[count++] = strtoul(end, &end, 10);
        if (!*end)
            return count;
        if (!strchr(named ? "pP" : "/", *end))
            break;
    }
    return 0;
}

/* Up to four numbers: the chip, which is always 1, the cage, the port in the cage, and its half if it is
 * split. */
unsigned device_port_of_label(const struct row *device, const char *label)
{
    uint64_t model = row_uint(device, DEVICE_MODEL), ports = row_uint(device, DEVICE_PORTS);
    bool paired = model == QUANTUM_2 || model == QUANTUM_3 || (model == QUANTUM && ports > 41);
    bool split = model == QUANTUM_2 && ports > 65;
    unsigned long part[4], number = 0;
    size_t count = split_label(label, part);

    if (count > 1)
        row_each_child (port, device, KIND_PORT)
            if (text_equal(row_text(port, PORT_LABEL), label))
                return (unsigned)row_uint(port, PORT_NUMBER);
    if (count == 1 || (count == 2 && part[0] == 1 && (!paired || part[1] > 2)))
        number = part[count - 1];
    else if (paired && !split && (count == 2 || (count == 3 && part[0] == 1)) && part[count - 1] - 1 < 2)
        number = 2 * (part[count - 2] - 1) + part[count - 1];
    else if (split && count == 4 && part[0] == 1 && part[2] - 1 < 2 && part[3] - 1 < 2)
        number = 4 * (part[1] - 1) + 2 * (part[2] - 1) + part[3];
    return number <= (ports ? ports : UINT8_MAX) ? (unsigned)number : 0;
}

/* A Quantum-2 has two ports to a cage, and port 65 inside. One whose ports are split counts otherwise. */
static const char *paired_label(const struct row *port)
{
#define CAGE(number) "1/" #number "/1", "1/" #number "/2"
    static const char *const labels[] = {
        CAGE(1),  CAGE(2),  CAGE(3),  CAGE(4),  CAGE(5),  CAGE(6),  CAGE(7),  CAGE(8),
        CAGE(9),  CAGE(10), CAGE(11), CAGE(12), CAGE(13), CAGE(14), CAGE(15), CAGE(16),
        CAGE(17), CAGE(18), CAGE(19), CAGE(20), CAGE(21), CAGE(22), CAGE(23), CAGE(24),
        CAGE(25), CAGE(26), CAGE(27), CAGE(28), CAGE(29), CAGE(30), CAGE(31), CAGE(32),
    };
#undef CAGE
    const struct row *device = row_parent(port);
    uint64_t number = row_uint(port, PORT_NUMBER), ports = row_uint(device, DEVICE_PORTS);

    if (row_uint(device, DEVICE_MODEL) != QUANTUM_2 ||
        (ports != COUNT_OF(labels) && ports != COUNT_OF(labels) + 1))
        return NULL;
    return number >= 1 && number <= COUNT_OF(labels) ? labels[number - 1] : NULL;
}

const char *port_panel_label(const struct row *port)
{
    return row_text(port, PORT_GIVEN_LABEL) ? row_text(port, PORT_GIVEN_LABEL) : paired_label(port);
}

struct row *port_module_sibling(const struct row *port)
{
    uint64_t number = row_uint(port, PORT_NUMBER);

    if (!port || !paired_label(port))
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
