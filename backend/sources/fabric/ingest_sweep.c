/* Puts one sweep into the model: the readings, who did not answer, and the subnet managers. */
#include "sources/fabric/ingest.h"

#include "base/text.h"
#include "model/subnets.h"
#include "model/update.h"
#include "programs/fabric/protocol.h"

static struct row *show_manager(struct model *model, const struct manager_report *report)
{
    struct row *row = update_row(model, KIND_MANAGER, KEY(.number = {report->guid, report->port}));
    const struct row *device = model_find(model, KIND_DEVICE, KEY(.number = {report->guid}));

    update_text(row, MANAGER_NAME, device ? row_text(device, DEVICE_NAME) : "unnamed");
    update_uint(row, MANAGER_LID, report->lid);
    update_uint(row, MANAGER_STATE, report->state);
    if (report->state == MANAGER_SILENT || report->priority == PRIORITY_UNKNOWN)
        update_state(row, MANAGER_PRIORITY, VALUE_UNKNOWN);
    else
        update_uint(row, MANAGER_PRIORITY, report->priority);
    return row;
}

static bool take_managers(struct fabric_ingest *ingest, const struct sweep_header *header, struct cursor *in,
                          int64_t now_ms)
{
    struct model *model = ingest->model;
    struct row *subnet = fabric_ingest_subnet(ingest);
    const struct row *master = NULL;
    unsigned masters = 0;

    update_mark(model, NULL, KIND_MANAGER);
    model_each (manager, model, KIND_MANAGER)
        if (!text_equal(row_text(manager, MANAGER_SUBNET), ingest->subnet))
            update_keep(manager);
    for (unsigned i = 0; i < header->manager_count; i++) {
        struct manager_report report;

        if (!protocol_read_manager(in, &report))
            return false;
        if (!header->surveyed)
            continue;

        struct row *row = show_manager(model, &report);

        update_text(row, MANAGER_SUBNET, ingest->subnet);

        if (report.state == MANAGER_MASTER && (!masters++ || report.guid == ingest->master.guid))
            master = row;
    }
    if (!header->surveyed)
        return true;
    update_sweep(model, NULL, KIND_MANAGER);
    update_uint(subnet, SUBNET_FIELD(subnet, SM_MASTERS), masters);
    update_text(subnet, SUBNET_FIELD(subnet, SM_NAME), row_text(master, MANAGER_NAME));
    if (master)
        update_uint(subnet, SUBNET_FIELD(subnet, SM_GUID), row_uint(master, MANAGER_GUID));
    ingest->master_silent = master && !row_known(master, MANAGER_PRIORITY);
    if (masters == 1 && !ingest->master_silent)
        mastership_note(&ingest->master, subnet, row_uint(master, MANAGER_GUID), now_ms);
    return true;
}

static void show_reading(struct row *port, uint64_t clock_us, const struct port_report *report)
{
    const struct reading *reading = &report->reading;

    counters_set_origin(port, ORIGIN_SWEEP, reading->offers_wide_errors);
    update_uint(port, PORT_NARROW_MASK, reading->offers_wide_errors ? CTRS_ERRORS & ~reading->wide : 0);
    update_int(port, PORT_ANSWERED, true);
    update_uint(port, PORT_MISSED, 0);
    /* All ports share the sweep's own time for errors, which records in no space at all. */
    counters_update(port, PORT_ERROR_CLOCK, clock_us, CTRS_ERRORS_AND_WAIT, reading);
    if (reading->present & CTRS_DATA)
        counters_update(port, PORT_DATA_CLOCK, clock_us + report->data_after_us, CTRS_DATA, reading);
    else if (row_state(port, PORT_DATA_CLOCK) != VALUE_UNKNOWN)
        counters_set_state(port, PORT_DATA_CLOCK, CTRS_DATA, VALUE_UNKNOWN);
    if (reading->present & CTRS_FEC)
        counters_update(port, PORT_FEC_CLOCK, clock_us, CTRS_FEC, reading);
}

static void show_silence(struct row *port)
{
    update_int(port, PORT_ANSWERED, false);
    counters_set_state(port, PORT_ERROR_CLOCK, CTRS_ERRORS_AND_WAIT, VALUE_STALE);
    counters_set_state(port, PORT_DATA_CLOCK, CTRS_DATA, VALUE_STALE);
    counters_set_state(port, PORT_FEC_CLOCK, CTRS_FEC, VALUE_STALE);
}

static void count_miss(struct row *row, enum field field, bool missed, unsigned step)
{
    uint64_t count = row_uint(row, field) + step;

    update_uint(row, field, !missed ? 0 : count < MISSED_LIMIT ? count : MISSED_LIMIT);
}

/* The excuse holds only while the link is known to be up, and its device answers the link check. */
static bool is_excused(const struct fabric_port *port)
{
    return port->excused && port->seen && port->facts.state != LINK_DOWN;
}

static void count_port_miss(struct fabric_ingest *ingest, const struct fabric_port *port, unsigned step)
{
    struct row *row = model_port(ingest->model, port->device->guid, port->number);

    if (!row_is(row, PORT_ORIGIN, ORIGIN_SWEEP) || !text_equal(row_text(row, PORT_SUBNET), ingest->subnet))
        return;
    show_silence(row);
    count_miss(row, PORT_MISSED, row_int(row, PORT_STATE) == LINK_ACTIVE && !is_excused(port), step);
    ingest->excused_ports += is_excused(port);
}

static void count_misses(struct fabric_ingest *ingest, struct fabric_device *device, unsigned step)
{
    struct row *row = model_find(ingest->model, KIND_DEVICE, KEY(.number = {device->guid}));
    bool missed = true;

    device_each_port(port, device)
    {
        if (topology_cabled(port) && !port->answered)
            count_port_miss(ingest, port, step);
        missed = missed && !port->answered && !is_excused(port);
        port->answered = port->excused = false;
    }
    if (row)
        count_miss(row, DEVICE_MISSED, missed, step);
}

static bool take_readings(struct fabric_ingest *ingest, const struct sweep_header *header, struct cursor *in)
{
    /* What is silent from the very start is not given time to come back: a snapshot has none. */
    unsigned step = !header->surveyed ? 0 : ingest->sweeps ? 1 : MISSED_LIMIT;
    struct port_report report;

    while (in->left) {
        if (!protocol_read_report(in, &report))
            return false;

        struct fabric_port *port = topology_port(&ingest->topology, report.guid, report.port);
        struct row *row = port ? model_find_again(ingest->model, KIND_PORT,
                                                  KEY(.number = {report.guid, report.port}), &port->row_guess)
                               : NULL;

        if (!row)
            return false;
        port->answered = report.reading.present;
        port->excused = !port->answered;
        if (port->answered)
            show_reading(row, header->clock_us, &report);
    }
    ingest->limited_member = header->limited_member;
    ingest->excused_ports = 0;
    vec_each (struct fabric_device *, device, &ingest->topology.devices)
        count_misses(ingest, device, step);
    return true;
}

bool fabric_ingest_take_sweep(struct fabric_ingest *ingest, struct cursor *in, int64_t now_ms,
                              struct error *error)
{
    struct row *subnet = fabric_ingest_subnet(ingest);
    struct sweep_header header;

    if (ingest->expects_whole || !protocol_read_header(in, &header) ||
        !take_managers(ingest, &header, in, now_ms) || !take_readings(ingest, &header, in))
        return error_set(error, "a sweep is malformed");
    ingest->sweeps++;
    update_uint(subnet, SUBNET_FIELD(subnet, SWEEP_MADS), header.mads);
    update_int(subnet, SUBNET_FIELD(subnet, SURVEYED), header.surveyed);
    return true;
}
