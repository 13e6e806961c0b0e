#include "programs/fabric/protocol.h"

#include "base/frame.h"

#include <string.h>

static const char greeting[] = "fabtop-fabric";

enum {
    HEADER_SURVEYED = 1,
    HEADER_LIMITED_MEMBER = 2,
    /* Sent with the mask of wide counters. */
    OFFERS_WIDE_ERRORS = 1 << 30,
};

void protocol_add_hello(struct buf *out)
{
    size_t start = frame_begin(out, FABRIC_HELLO);

    buf_add_string(out, greeting);
    buf_add_u32(out, FABRIC_PROTOCOL_VERSION);
    buf_add_u8(out, OFFERS_TABLES);
    frame_end(out, start);
}

bool protocol_read_hello(struct cursor *in, struct error *error)
{
    char word[sizeof greeting];

    cursor_string(in, word, sizeof word);

    uint32_t version = cursor_u32(in);

    if (in->failed || strcmp(word, greeting) != 0)
        return error_set(error, "the greeting is not fabtop's");
    if (version != FABRIC_PROTOCOL_VERSION)
        return error_set(error, "it speaks protocol %u, not %d", version, FABRIC_PROTOCOL_VERSION);
    return true;
}

void protocol_add_settings(struct buf *out, const struct fabric_settings *settings)
{
    const uint64_t numbers[] = {
        settings->port,    settings->m_key,     settings->delay_ms,   settings->timeout_ms,
        settings->retries, settings->in_flight, settings->per_device, settings->watchdog_seconds,
        settings->economy, settings->thorough,  settings->read_only};
    size_t start = frame_begin(out, FABRIC_SETTINGS);

    buf_add_string(out, settings->ca);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buf_add_varint(out, numbers[i]);
    buf_add_string(out, settings->guid2mkey);
    frame_end(out, start);
}

static unsigned read_between(struct cursor *in, unsigned least, unsigned most)
{
    uint64_t value = cursor_varint(in);

    if (value >= least && value <= most)
        return (unsigned)value;
    in->failed = true;
    return least;
}

/* The helper may hold rights that its caller lacks, so it keeps the bounds of the options itself. */
bool protocol_read_settings(struct cursor *in, struct fabric_settings *settings)
{
    cursor_string(in, settings->ca, sizeof settings->ca);
    settings->port = read_between(in, 0, 254);
    settings->m_key = cursor_varint(in);
    settings->delay_ms = read_between(in, 1, 86400000);
    settings->timeout_ms = read_between(in, 1, 5000);
    settings->retries = read_between(in, 0, 20);
    settings->in_flight = read_between(in, 4, 256);
    settings->per_device = read_between(in, 1, 16);
    settings->watchdog_seconds = read_between(in, 1, 3600);
    settings->economy = read_between(in, 0, ECONOMY_NEVER);
    settings->thorough = read_between(in, 0, 1);
    settings->read_only = read_between(in, 0, 1);
    if (in->left)
        cursor_string(in, settings->guid2mkey, sizeof settings->guid2mkey);
    return !in->failed;
}

void protocol_add_command(struct buf *out, const struct port_command *command)
{
    size_t start = frame_begin(out, FABRIC_COMMAND);

    buf_add_u32(out, command->id);
    buf_add_varint(out, command->operation);
    buf_add_u64(out, command->guid);
    buf_add_u8(out, command->port);
    buf_add_u64(out, command->peer_guid);
    buf_add_u8(out, command->peer_port);
    frame_end(out, start);
}

bool protocol_read_command(struct cursor *in, struct port_command *command)
{
    command->id = cursor_u32(in);
    command->operation = read_between(in, 0, OPERATION_FORGET);
    command->guid = cursor_u64(in);
    command->port = cursor_u8(in);
    command->peer_guid = cursor_u64(in);
    command->peer_port = cursor_u8(in);
    return !in->failed;
}

void protocol_add_header(struct buf *out, const struct sweep_header *header)
{
    buf_add_u64(out, header->clock_us);
    buf_add_varint(out, header->mads);
    buf_add_u8(out,
               header->surveyed ? HEADER_SURVEYED | (header->limited_member ? HEADER_LIMITED_MEMBER : 0) : 0);
    buf_add_varint(out, header->manager_count);
}

bool protocol_read_header(struct cursor *in, struct sweep_header *header)
{
    header->clock_us = cursor_u64(in);
    header->mads = cursor_varint(in);

    unsigned flags = cursor_u8(in);

    header->surveyed = flags & HEADER_SURVEYED;
    header->limited_member = flags & HEADER_LIMITED_MEMBER;
    header->manager_count = read_between(in, 0, 1024);
    return !in->failed;
}

void protocol_add_manager(struct buf *out, const struct manager_report *manager)
{
    buf_add_u64(out, manager->guid);
    buf_add_u8(out, manager->port);
    buf_add_varint(out, manager->state);
    buf_add_u8(out, manager->priority);
    buf_add_varint(out, manager->lid);
}

bool protocol_read_manager(struct cursor *in, struct manager_report *manager)
{
    manager->guid = cursor_u64(in);
    manager->port = cursor_u8(in);
    manager->state = (uint8_t)read_between(in, 0, MANAGER_SILENT);
    manager->priority = cursor_u8(in);
    manager->lid = (uint16_t)read_between(in, 0, UINT16_MAX);
    return !in->failed;
}

/* Most counters are zero, so only the others are written. */
void protocol_add_report(struct buf *out, const struct port_report *report)
{
    const struct reading *reading = &report->reading;
    uint32_t written = 0;

    for (unsigned counter = 0; counter < CTR_COUNT; counter++)
        written |= reading->values[counter] ? CTR_BIT(counter) : 0;
    written &= reading->present;
    buf_add_u64(out, report->guid);
    buf_add_u8(out, report->port);
    buf_add_varint(out, report->data_after_us);
    buf_add_u32(out, reading->present);
    buf_add_u32(out, reading->wide | (reading->offers_wide_errors ? OFFERS_WIDE_ERRORS : 0));
    buf_add_u32(out, written);
    for (; written; written &= written - 1)
        buf_add_varint(out, reading->values[__builtin_ctz(written)]);
}

bool protocol_read_report(struct cursor *in, struct port_report *report)
{
    struct reading *reading = &report->reading;

    *report = (struct port_report){.guid = cursor_u64(in)};
    report->port = cursor_u8(in);
    report->data_after_us = cursor_varint(in);
    reading->present = cursor_u32(in);
    reading->wide = cursor_u32(in);
    reading->offers_wide_errors = reading->wide & (OFFERS_WIDE_ERRORS | CTR_BIT(CTR_SYMBOL_ERRORS));

    uint32_t written = cursor_u32(in);

    if ((written | reading->present) >> CTR_COUNT)
        return false;
    for (; written; written &= written - 1)
        reading->values[__builtin_ctz(written)] = cursor_varint(in);
    return !in->failed;
}
