#include "model/sysfs_ports.h"

#include "base/state_file.h"
#include "base/text.h"
#include "model/subnets.h"
#include "model/update.h"

#include <string.h>

enum {
    /* A port that shows so long after its node was reached has just come up. */
    NEWLY_UP_MS = 10000
};

bool sysfs_has_sweep(const struct model *model)
{
    subnet_each (subnet, model)
        if (subnet_is_swept(subnet))
            return true;
    return false;
}

bool sysfs_coverage_known(const struct model *model)
{
    subnet_each (subnet, model)
        if (subnet_is_swept(subnet) && !row_int(subnet, SUBNET_FIELD(subnet, SURVEYED)))
            return false;
    return true;
}

static struct row *find_port(const struct row *hca_port)
{
    return row_follow(
        hca_port, KIND_PORT,
        KEY(.number = {sysfs_device_guid(row_parent(hca_port)), row_uint(hca_port, HCA_PORT_NUMBER)}));
}

bool sysfs_port_wanted(const struct row *hca_port)
{
    const struct model *model = row_model(hca_port);

    if (row_int(row_parent(hca_port), HCA_VIRTUAL))
        return false;
    if (hca_port_layer(hca_port) != LAYER_INFINIBAND || !sysfs_has_sweep(model))
        return true;

    const struct row *port = find_port(hca_port);

    return row_is(port, PORT_ORIGIN, ORIGIN_SWEEP) ? !subnet_is_swept(port_subnet(port))
                                                   : sysfs_coverage_known(model);
}

struct row *sysfs_fabric_port(const struct row *hca_port)
{
    struct row *port = find_port(hca_port);

    return port && port_hca_port(port) == hca_port ? port : NULL;
}

uint64_t sysfs_device_guid(const struct row *hca)
{
    if (row_uint(hca, HCA_GUID))
        return row_uint(hca, HCA_GUID);

    const char *node = row_string(hca, HCA_NODE), *name = row_string(hca, HCA_NAME);

    return UINT64_C(0x02) << 56 |
           (state_checksum(node, strlen(node)) ^ state_checksum(name, strlen(name)) << 8) >> 8;
}

static void copy_field(struct row *to, enum field to_field, const struct row *from, enum field from_field)
{
    if (row_known(from, from_field))
        update_int(to, to_field, row_int(from, from_field));
    else
        update_state(to, to_field, VALUE_UNKNOWN);
}

/* Cards are numbered anew when one of them goes, so a name alone proves nothing. */
static bool is_reported(const struct row *device)
{
    const struct row *hca =
        model_find(row_model(device), KIND_HCA,
                   KEY(.text = {row_string(device, DEVICE_NODE), row_string(device, DEVICE_HCA)}));

    return hca && sysfs_device_guid(hca) == row_uint(device, DEVICE_GUID);
}

/* A new card takes the place of one that has gone from its node. */
static void drop_replaced_device(struct model *model, const char *node)
{
    for (struct row *device = node_first_device(model_node(model, node)); device;
         device = device_next_of_node(device)) {
        if (!row_known(device, DEVICE_DESCRIPTION) && !is_reported(device)) {
            update_remove(device);
            return;
        }
    }
}

/* NULL if another card has reported the same GUID: their counters must not mix. */
static struct row *claim_device(struct model *model, const struct row *hca)
{
    const char *node = row_string(hca, HCA_NODE), *name = row_string(hca, HCA_NAME);
    const struct key key = {.number = {sysfs_device_guid(hca)}};

    if (!model_find(model, KIND_DEVICE, &key))
        drop_replaced_device(model, node);

    struct row *device = update_row(model, KIND_DEVICE, &key);

    if (row_known(device, DEVICE_HCA) && is_reported(device))
        return text_equal(row_text(device, DEVICE_NODE), node) &&
                       text_equal(row_text(device, DEVICE_HCA), name)
                   ? device
                   : NULL;
    if (!row_known(device, DEVICE_DESCRIPTION)) {
        update_printf(device, DEVICE_NAME, "%s %s", node, name);
        update_printf(device, DEVICE_SHORT_NAME, "%s %s", node, name);
    }
    update_int(device, DEVICE_TYPE, DEVICE_IS_HCA);
    update_int(device, DEVICE_LEVEL, 0);
    update_text(device, DEVICE_NODE, node);
    update_text(device, DEVICE_HCA, name);
    update_int(device, DEVICE_VERIFIED, true);
    return device;
}

static bool has_just_changed(const struct row *port, const struct row *hca_port)
{
    const struct row *node = row_parent(row_parent(hca_port));

    if (row_state(port, PORT_STATE) == VALUE_UNKNOWN)
        return row_known(node, NODE_REACH_SINCE) && row_is(hca_port, HCA_PORT_STATE, LINK_INIT) &&
               model_time_ms(row_model(port)) - row_int(node, NODE_REACH_SINCE) > NEWLY_UP_MS;
    return row_known(hca_port, HCA_PORT_STATE) &&
           row_int(port, PORT_STATE) != row_int(hca_port, HCA_PORT_STATE);
}

static void update_link(struct row *port, const struct row *hca_port)
{
    if (has_just_changed(port, hca_port))
        update_int(port, PORT_STATE_SINCE, model_time_ms(row_model(port)));
    copy_field(port, PORT_STATE, hca_port, HCA_PORT_STATE);
    copy_field(port, PORT_LID, hca_port, HCA_PORT_LID);
    if (row_is(port, PORT_STATE, LINK_DOWN))
        hca_port = NULL;
    copy_field(port, PORT_WIDTH, hca_port, HCA_PORT_WIDTH);
    copy_field(port, PORT_SPEED, hca_port, HCA_PORT_SPEED);
}

/* sysfs does not say how wide a counter is. Error counters are narrow unless their value shows otherwise; the
 * others are wide unless they stand exactly at the narrow maximum. */
static uint32_t guess_wide(const struct reading *reading)
{
    uint32_t wide = 0;

    for (unsigned counter = 0; counter < CTR_COUNT; counter++) {
        uint64_t value = reading->values[counter], maximum = counter_narrow_maximum(counter);

        if (CTRS_ERRORS & CTR_BIT(counter) ? value > maximum : value != maximum)
            wide |= CTR_BIT(counter);
    }
    return wide;
}

void sysfs_update_port(struct model *model, const struct row *hca_port, uint64_t clock_us,
                       const struct reading *reading)
{
    const struct row *hca = row_parent(hca_port);
    uint64_t guid = sysfs_device_guid(hca), number = row_uint(hca_port, HCA_PORT_NUMBER);
    enum link_layer layer = hca_port_layer(hca_port);
    bool up = row_known(hca_port, HCA_PORT_STATE) ? !row_is(hca_port, HCA_PORT_STATE, LINK_DOWN)
                                                  : reading->present != 0;

    /* InfiniBand and the error history have one byte for a port. Beyond that are a RoCE card's virtual ports.
     */
    if (number > UINT8_MAX)
        return;
    if (!sysfs_port_wanted(hca_port) || (!up && !model_port(model, guid, number)) ||
        !claim_device(model, hca))
        return;

    struct row *port = update_row(model, KIND_PORT, KEY(.number = {guid, number}));
    struct reading sized = *reading;

    sized.wide =
        guess_wide(reading) | (reading->offers_wide_errors ? CTRS_PHYSICAL | CTR_BIT(CTR_LINK_DOWNS) : 0);
    for (unsigned counter = 0; counter < CTR_COUNT; counter++)
        sized.present &= counter_underflowed(sized.values[counter]) ? ~CTR_BIT(counter) : UINT32_MAX;
    counters_set_origin(port, ORIGIN_SYSFS, reading->offers_wide_errors);
    update_link(port, hca_port);
    update_int(port, PORT_ETHERNET, layer == LAYER_ETHERNET);
    update_int(port, PORT_ANSWERED, reading->present || layer == LAYER_OTHER);
    counters_update(port, PORT_ERROR_CLOCK, clock_us, CTRS_ERRORS_AND_WAIT | CTRS_HARDWARE, &sized);
    counters_update(port, PORT_DATA_CLOCK, clock_us, CTRS_DATA, &sized);
}

static void show_card_gone(struct row *port)
{
    if (row_int(port, PORT_STATE) != LINK_DOWN)
        update_int(port, PORT_STATE_SINCE, model_time_ms(row_model(port)));
    update_stale(port);
    update_int(port, PORT_STATE, LINK_DOWN);
    update_int(port, PORT_ANSWERED, false);
}

static void mark_if_stale(struct row *port)
{
    if (!row_is(port, PORT_ORIGIN, ORIGIN_SYSFS))
        return;

    const struct row *device = row_parent(port), *hca_port = is_reported(device) ? port_hca_port(port) : NULL;

    if (!hca_port && row_known(device_host(device), NODE_AGENT)) {
        show_card_gone(port);
    } else if (!hca_port || row_is_stale(hca_port) || !sysfs_port_wanted(hca_port)) {
        update_stale(port);
        update_int(port, PORT_ANSWERED, false);
    }
}

void sysfs_mark_stale(struct model *model)
{
    model_each (device, model, KIND_DEVICE) {
        if (row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH))
            continue;
        row_each_child (port, device, KIND_PORT)
            mark_if_stale(port);
    }
}
