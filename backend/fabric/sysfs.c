#include "fabric/sysfs.h"

#include "base/state_file.h"
#include "base/text.h"
#include "model/update.h"

#include <string.h>

bool sysfs_counters_wanted(const struct model *model)
{
    const struct row *source = model_find(model, KIND_SOURCE, KEY(.text = {"fabric"}));

    return !source || row_is(source, SOURCE_STATUS, STATUS_FAILED) ||
           row_is(source, SOURCE_STATUS, STATUS_OFF);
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

/* NULL if another node has reported the same GUID: their counters must not mix. */
static struct row *claim_device(struct model *model, const struct row *hca)
{
    const char *node = row_string(hca, HCA_NODE), *name = row_string(hca, HCA_NAME);
    struct row *device = update_row(model, KIND_DEVICE, KEY(.number = {sysfs_device_guid(hca)}));

    if (row_known(device, DEVICE_HCA))
        return text_equal(row_text(device, DEVICE_NODE), node) &&
                       text_equal(row_text(device, DEVICE_HCA), name)
                   ? device
                   : NULL;
    if (!row_known(device, DEVICE_NAME))
        update_printf(device, DEVICE_NAME, "%s %s", node, name);
    update_int(device, DEVICE_TYPE, DEVICE_IS_HCA);
    update_int(device, DEVICE_LEVEL, 0);
    update_text(device, DEVICE_NODE, node);
    update_text(device, DEVICE_HCA, name);
    update_int(device, DEVICE_VERIFIED, true);
    return device;
}

static void update_link(struct row *port, const struct row *hca_port)
{
    if (row_state(port, PORT_STATE) != VALUE_UNKNOWN && row_known(hca_port, HCA_PORT_STATE) &&
        row_int(port, PORT_STATE) != row_int(hca_port, HCA_PORT_STATE))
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
    bool ethernet = text_equal(row_text(hca_port, HCA_PORT_LINK_LAYER), "Ethernet");
    bool up = row_known(hca_port, HCA_PORT_STATE) ? !row_is(hca_port, HCA_PORT_STATE, LINK_DOWN)
                                                  : reading->present != 0;

    /* InfiniBand and the error history have one byte for a port. Beyond that are a RoCE card's virtual ports.
     */
    if (number > UINT8_MAX)
        return;
    if ((!ethernet && !sysfs_counters_wanted(model)) || (!up && !model_port(model, guid, number)) ||
        !claim_device(model, hca))
        return;

    struct row *port = update_row(model, KIND_PORT, KEY(.number = {guid, number}));
    struct reading sized = *reading;

    sized.wide = guess_wide(reading);
    counters_set_origin(port, ORIGIN_SYSFS, false);
    update_link(port, hca_port);
    update_int(port, PORT_ETHERNET, ethernet);
    update_int(port, PORT_ANSWERED, reading->present != 0);
    counters_update(port, PORT_ERROR_CLOCK, clock_us, CTRS_ERRORS_AND_WAIT | CTRS_HARDWARE, &sized);
    counters_update(port, PORT_DATA_CLOCK, clock_us, CTRS_DATA, &sized);
}

static bool node_still_reports(const struct row *port)
{
    const struct row *device = row_parent(port);
    const struct key key = {.text = {row_string(device, DEVICE_NODE), row_string(device, DEVICE_HCA)},
                            .number = {row_uint(port, PORT_NUMBER)}};

    const struct row *hca_port = model_find(row_model(port), KIND_HCA_PORT, &key);

    return hca_port && !row_is_stale(hca_port);
}

static void mark_if_stale(struct row *port, bool wanted)
{
    if (!row_is(port, PORT_ORIGIN, ORIGIN_SYSFS) || !row_known(port, PORT_ERROR_CLOCK))
        return;
    if (!node_still_reports(port) || (!wanted && !row_is(port, PORT_ETHERNET, true))) {
        update_stale(port);
        update_int(port, PORT_ANSWERED, false);
    }
}

void sysfs_mark_stale(struct model *model)
{
    bool wanted = sysfs_counters_wanted(model);

    model_each (device, model, KIND_DEVICE) {
        if (row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH))
            continue;
        row_each_child (port, device, KIND_PORT)
            mark_if_stale(port, wanted);
    }
}
