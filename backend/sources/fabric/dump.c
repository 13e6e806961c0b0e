/* ibdiagnet2.db_csv: sections of CSV, whose columns are found by name. */
#include "sources/fabric/dump.h"

#include "base/sheet.h"
#include "base/text.h"
#include "model/counters.h"
#include "model/update.h"
#include "sources/fabric/ingest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum {
    MOST_COLUMNS = 2 * (CTR_RCV_PACKETS + 1) + 2,
    AGGREGATION_NODE = 0xcf09
};

struct dumped_counters {
    struct reading total, gained;
};

struct dump {
    struct fabric_ingest *ingest;
    /* The sections that make the topology are read first, and the others in a second pass. */
    bool second_pass, indexed, ended;
    /* The name of the open section, or NULL; its row in the table, if any; and each column's place, from 1.
     */
    char *open;
    const struct dump_section *section;
    bool has_header;
    size_t places[MOST_COLUMNS];
    const struct vec *cells;
    double pause_seconds;
    struct guid_table counters;
    struct vec all_counters;
};

struct dump_section {
    const char *name;
    bool second_pass;
    /* With spaces between. A row needs the first. */
    const char *columns;
    bool (*take)(struct dump *dump, struct error *error);
};

static const char *text_at(const struct dump *dump, size_t column)
{
    return dump->places[column] - 1 < dump->cells->count ? dump->cells->items[dump->places[column] - 1] : "";
}

/* False for N/A, -1, and 0xfffffffffffffffe. */
static bool read_number(const struct dump *dump, size_t column, uint64_t *value)
{
    const char *text = text_at(dump, column);

    return text_to_uint(text, text_starts_with(text, "0x") ? 16 : 10, value) && *value < UINT64_MAX - 1;
}

static uint64_t number_at(const struct dump *dump, size_t column)
{
    uint64_t value;

    return read_number(dump, column, &value) ? value : 0;
}

/* From a GUID and the number that follows it. */
static struct fabric_port *port_at(const struct dump *dump, size_t column)
{
    return topology_port(&dump->ingest->topology, number_at(dump, column),
                         (uint8_t)number_at(dump, column + 1));
}

static struct row *port_row(const struct dump *dump)
{
    return model_port(dump->ingest->model, number_at(dump, 0), number_at(dump, 1));
}

static struct row *device_row(const struct dump *dump)
{
    return model_find(dump->ingest->model, KIND_DEVICE, KEY(.number = {number_at(dump, 0)}));
}

int64_t dump_time_ms(const char *text)
{
    struct tm time = {0};
    const char *rest = strptime(text, "%Y-%m-%d %H:%M:%S", &time), *zone = rest ? strpbrk(rest, "+-") : NULL;
    long offset = zone ? strtol(zone, NULL, 10) % 10000 : 0;

    return rest ? 1000 * ((int64_t)timegm(&time) - offset / 100 * 3600 - offset % 100 * 60) : 0;
}

static bool take_run(struct dump *dump, struct error *error UNUSED)
{
    const char *pause = strstr(text_at(dump, 1), "pm_pause_time");

    update_int(model_cluster(dump->ingest->model), CLUSTER_DUMPED, dump_time_ms(text_at(dump, 0)));
    if (pause)
        dump->pause_seconds = fmin(fmax(strtod(pause + strcspn(pause, "0123456789"), NULL), 1), 1e6);
    return true;
}

static bool take_device(struct dump *dump, struct error *error)
{
    static const enum device_type types[] = {DEVICE_IS_HCA, DEVICE_IS_HCA, DEVICE_IS_SWITCH,
                                             DEVICE_IS_ROUTER};
    const char *description = text_at(dump, 1);
    bool inside = number_at(dump, 4) == AGGREGATION_NODE || strstr(description, "Aggregation Node");
    struct fabric_device *device =
        topology_add(&dump->ingest->topology, number_at(dump, 0),
                     inside ? DEVICE_IS_AGGREGATION : types[number_at(dump, 3) % COUNT_OF(types)],
                     (uint8_t)number_at(dump, 2));

    if (!device)
        return topology_fits(&dump->ingest->topology, error) &&
               error_set(error, "this is no device, or its GUID is another's");
    strncpy(device->description, description, DESCRIPTION_SIZE);
    device->model = (uint32_t)number_at(dump, 4);
    device->vendor = (uint32_t)number_at(dump, 5);
    return true;
}

/* The base speeds are in the lowest byte, FDR to NDR in the next, then FDR10, then XDR. */
static uint16_t speed_mask(uint64_t bits)
{
    return (uint16_t)((bits & 7) | (bits >> 8 & 15) << SPEED_FDR | (bits >> 16 & 1) << SPEED_FDR10 |
                      (bits >> 24 & 1) << SPEED_XDR);
}

static bool take_port(struct dump *dump, struct error *error UNUSED)
{
    struct fabric_port *port = port_at(dump, 0);
    uint64_t state = number_at(dump, 3), physical = number_at(dump, 4);

    if (!port)
        return true;
    port->seen = true;
    port->facts = (struct port_facts){
        .lid = port->number && port->device->type == DEVICE_IS_SWITCH ? port->device->ports[0].facts.lid
                                                                      : (uint16_t)number_at(dump, 2),
        .state = (uint8_t)(state - 1 <= LINK_ACTIVE ? state - 1 : LINK_DOWN),
        .physical = (uint8_t)(physical <= PHYSICAL_TEST ? physical : PHYSICAL_OTHER),
        .width = rate_best(width_mask(number_at(dump, 5))),
        .widths_enabled = width_mask(number_at(dump, 6) & number_at(dump, 7)),
        .widths_supported = width_mask(number_at(dump, 7)),
        .speed = rate_best(speed_mask(number_at(dump, 8))),
        .speeds_enabled = speed_mask(number_at(dump, 9) & number_at(dump, 10)),
        .speeds_supported = speed_mask(number_at(dump, 10)),
    };
    return true;
}

static bool take_link(struct dump *dump, struct error *error)
{
    struct fabric_port *one = port_at(dump, 0), *other = port_at(dump, 2);

    if (!one || !other || !one->number || !other->number)
        return error_set(error, "the link has an end that NODES lacks");
    one->peer = other;
    other->peer = one;
    dump->ingest->topology.root = one;
    return true;
}

/* ConnectX-7 leaves some wide counters at 0, so on a card the greater of the two forms is the one to trust.
 */
static bool take_counters(struct dump *dump, struct error *error UNUSED)
{
    const struct fabric_port *port = port_at(dump, 0);
    struct dumped_counters *counters =
        port ? guid_table_get(&dump->counters, port->device->guid, port->number) : NULL;

    if (port && !counters) {
        vec_push(&dump->all_counters, counters = mem_new(1, sizeof(*counters)));
        guid_table_add(&dump->counters, port->device->guid, port->number, counters);
    }
    for (unsigned counter = 0; port && counter <= CTR_RCV_PACKETS; counter++) {
        struct reading *reading = text_equal(dump->open, "PM_INFO") ? &counters->total : &counters->gained;
        uint64_t narrow = 0, wide = 0;
        bool has_narrow = read_number(dump, 2 + 2 * counter, &narrow);
        bool has_wide = read_number(dump, 3 + 2 * counter, &wide) && !counter_underflowed(wide);
        bool trusts_wide =
            has_wide && (!has_narrow || wide >= narrow || port->device->type == DEVICE_IS_SWITCH);

        reading->present |= has_wide || has_narrow ? CTR_BIT(counter) : 0;
        reading->wide |= trusts_wide ? CTR_BIT(counter) : 0;
        reading->offers_wide_errors |= has_wide && CTRS_ERRORS & CTR_BIT(counter);
        reading->values[counter] = trusts_wide ? wide : narrow;
    }
    return true;
}

static bool take_label(struct dump *dump, struct error *error UNUSED)
{
    struct row *port = port_row(dump);

    if (row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_SWITCH) && strchr(text_at(dump, 2), '/') &&
        !text_equal(text_at(dump, 2), "N/A"))
        update_text(port, PORT_GIVEN_LABEL, text_at(dump, 2));
    return true;
}

static bool take_manager(struct dump *dump, struct error *error UNUSED)
{
    struct model *model = dump->ingest->model;
    struct row *cluster = model_cluster(model);
    struct row *row =
        update_row(model, KIND_MANAGER, KEY(.number = {number_at(dump, 0), number_at(dump, 1)}));
    const struct fabric_port *port = port_at(dump, 0);

    update_text(row, MANAGER_NAME, row_text(device_row(dump), DEVICE_NAME));
    update_uint(row, MANAGER_LID, port ? port->facts.lid : 0);
    update_uint(row, MANAGER_STATE, number_at(dump, 2) % MANAGER_SILENT);
    update_uint(row, MANAGER_PRIORITY, number_at(dump, 3));
    update_uint(cluster, CLUSTER_SM_MASTERS,
                row_uint(cluster, CLUSTER_SM_MASTERS) + row_is(row, MANAGER_STATE, MANAGER_MASTER));
    if (row_is(row, MANAGER_STATE, MANAGER_MASTER)) {
        update_text(cluster, CLUSTER_SM_NAME, row_text(row, MANAGER_NAME));
        update_uint(cluster, CLUSTER_SM_GUID, number_at(dump, 0));
    }
    return true;
}

static bool take_firmware(struct dump *dump, struct error *error UNUSED)
{
    size_t first = number_at(dump, 1) ? 1 : 4;

    if (device_row(dump) && number_at(dump, first))
        update_printf(device_row(dump), DEVICE_FIRMWARE, "%u.%u.%04u", (unsigned)number_at(dump, first),
                      (unsigned)number_at(dump, first + 1), (unsigned)number_at(dump, first + 2));
    return true;
}

static bool take_temperature(struct dump *dump, struct error *error UNUSED)
{
    if (device_row(dump) && number_at(dump, 1))
        update_uint(device_row(dump), DEVICE_CELSIUS, number_at(dump, 1));
    return true;
}

static bool take_cable(struct dump *dump, struct error *error UNUSED)
{
    struct row *cable =
        port_row(dump) ? update_row(dump->ingest->model, KIND_CABLE, row_key(port_row(dump))) : NULL;
    double celsius = strtod(text_at(dump, 5), NULL);

    for (unsigned i = 0; cable && i < 3; i++)
        update_text(cable, CABLE_VENDOR + i, *text_at(dump, 2 + i) ? text_at(dump, 2 + i) : NULL);
    if (cable && celsius != 0)
        update_real(cable, CABLE_CELSIUS, celsius);
    return true;
}

#define BOTH(name) " " name " " name "Ext"
#define COUNTER_COLUMNS                                                                                \
    "NodeGUID PortNumber" BOTH("SymbolErrorCounter") BOTH("LinkErrorRecoveryCounter")                  \
        BOTH("LinkDownedCounter") BOTH("PortRcvErrors") BOTH("PortRcvRemotePhysicalErrors")            \
            BOTH("PortRcvSwitchRelayErrors") BOTH("PortXmitDiscards") BOTH("PortXmitConstraintErrors") \
                BOTH("PortRcvConstraintErrors") BOTH("LocalLinkIntegrityErrors")                       \
                    BOTH("ExcessiveBufferOverrunErrors") BOTH("VL15Dropped") BOTH("PortXmitWait")      \
                        BOTH("PortXmitData") "ended" BOTH("PortRcvData") "ended" BOTH(                 \
                            "PortXmitPkts") "ended" BOTH("PortRcvPkts") "ended"

static const struct dump_section sections[] = {
    {"RUN_INFO", false, "Date Args", take_run},
    {"NODES", false, "NodeGUID NodeDesc NumPorts NodeType DeviceID VendorID", take_device},
    {"PORTS", false,
     "NodeGUID PortNum LID PortState PortPhyState LinkWidthActv LinkWidthEn LinkWidthSup LinkSpeedActv "
     "LinkSpeedEn LinkSpeedSup",
     take_port},
    {"LINKS", false, "NodeGUID1 PortNum1 NodeGUID2 PortNum2", take_link},
    {"PM_INFO", true, COUNTER_COLUMNS, take_counters},
    {"PM_DELTA", true, COUNTER_COLUMNS, take_counters},
    {"PORT_HIERARCHY_INFO", true, "NodeGUID PortNum Label", take_label},
    {"SM_INFO", true, "NodeGUID PortNumber SmState Priority", take_manager},
    {"NODES_INFO", true,
     "NodeGUID FWInfo_Extended_Major FWInfo_Extended_Minor FWInfo_Extended_SubMinor FWInfo_Major "
     "FWInfo_Minor FWInfo_SubMinor",
     take_firmware},
    {"TEMP_SENSING", true, "NodeGUID CurrentTemperature", take_temperature},
    {"CABLE_INFO", true, "NodeGUID PortNum Vendor PN SN Temperature", take_cable},
};

static bool take_header(struct dump *dump, struct error *error)
{
    const char *name = dump->section->columns;

    dump->has_header = true;
    memset(dump->places, 0, sizeof(dump->places));
    for (size_t column = 0, length; (length = strcspn(name, " "));
         column++, name += length + (name[length] == ' '))
        vec_each (const char *, cell, dump->cells)
            if (strlen(cell) == length && strncasecmp(cell, name, length) == 0)
                dump->places[column] = cell_at + 1;
    return dump->places[0] || error_set(error, "%s has no column %.*s", dump->open,
                                        (int)strcspn(dump->section->columns, " "), dump->section->columns);
}

static bool take_row(void *context, const struct vec *cells, size_t line UNUSED, struct error *error)
{
    struct dump *dump = context;
    const char *first = cells->items[0];

    dump->cells = cells;
    if (!dump->open && text_starts_with(first, "START_")) {
        dump->open = mem_strdup(first + strlen("START_"));
        dump->section = NULL;
        dump->has_header = false;
        for (size_t i = 0; i < COUNT_OF(sections); i++)
            if (text_equal(sections[i].name, dump->open) && sections[i].second_pass == dump->second_pass)
                dump->section = &sections[i];
    } else if (!dump->open) {
        dump->indexed |= text_starts_with(first, "# INDEX_TABLE");
    } else if (text_starts_with(first, "END_") && text_equal(first + strlen("END_"), dump->open)) {
        dump->ended |= text_equal(dump->open, "INDEX_TABLE");
        mem_replace(&dump->open, NULL);
    } else if (dump->section) {
        return (dump->has_header ? dump->section->take : take_header)(dump, error);
    }
    return true;
}

/* The totals less what the run gained are put in as a first reading, so that the last gives the rates. */
static void put_counters(const struct dump *dump, struct row *port, bool last)
{
    const struct dumped_counters *counters =
        guid_table_get(&dump->counters, row_uint(port, PORT_GUID), (unsigned)row_uint(port, PORT_NUMBER));

    if (!counters || !counters->total.present || (!last && !counters->gained.present))
        return;

    struct reading reading = counters->total;
    uint64_t clock_us = 1 + (uint64_t)(last * dump->pause_seconds * 1e6);

    counters_set_origin(port, ORIGIN_SWEEP, reading.offers_wide_errors);
    update_uint(port, PORT_NARROW_MASK, reading.offers_wide_errors ? CTRS_ERRORS & ~reading.wide : 0);
    update_int(port, PORT_ANSWERED, true);
    for (unsigned counter = 0; !last && counter < CTR_COUNT; counter++)
        if (counters->gained.values[counter] <= reading.values[counter])
            reading.values[counter] -= counters->gained.values[counter];
    counters_update(port, PORT_ERROR_CLOCK, clock_us, CTRS_ERRORS_AND_WAIT, &reading);
    counters_update(port, PORT_DATA_CLOCK, clock_us, CTRS_DATA, &reading);
}

static bool check_whole(const struct dump *dump, const struct buf *text, struct error *error)
{
    if (dump->open)
        return error_set(error, "it is truncated: the section %.40s has no end", dump->open);
    if (dump->indexed && !dump->ended)
        return error_set(error, "it is truncated: the index that it announces is missing");
    return dump->ingest->topology.root ||
           error_set(error, "%s",
                     strstr(buf_text(text), "START_NODES") ? "it has no LINKS, so it may be truncated"
                                                           : "it is no db_csv file of ibdiagnet2");
}

bool dump_read(struct fabric_ingest *ingest, const struct buf *text, struct error *error)
{
    struct dump dump = {ingest, .pause_seconds = 1};
    struct row *cluster = model_cluster(ingest->model);
    bool good = sheet_split(text, ',', true, take_row, &dump, error);

    /* A last line that is cut off is the lesser news. */
    good = (!good && strstr(buf_text(text), "END_LINKS")) ? false : check_whole(&dump, text, error) && good;
    if (good)
        fabric_ingest_restore(ingest, 0);
    dump.second_pass = true;
    good = good && sheet_split(text, ',', true, take_row, &dump, error);
    model_each (port, ingest->model, KIND_PORT)
        put_counters(&dump, port, false);
    update_end_readings(ingest->model);
    model_each (port, ingest->model, KIND_PORT)
        put_counters(&dump, port, true);
    update_int(cluster, CLUSTER_SURVEYED, true);
    update_state(cluster, CLUSTER_LOCAL_GUID, VALUE_UNKNOWN);
    update_state(cluster, CLUSTER_LOCAL_PORT, VALUE_UNKNOWN);
    guid_table_free(&dump.counters);
    vec_free_all(&dump.all_counters);
    free(dump.open);
    return good;
}
