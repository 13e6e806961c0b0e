#include "sources/nodes/decoder.h"

#include "base/text.h"
#include "base/units.h"
#include "model/phrase.h"
#include "model/sysfs_ports.h"
#include "sources/nodes/fields.h"
#include "sources/nodes/memos.h"
#include "sources/nodes/mlxlink.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEY_LIMIT = 1024,
    /* Less than this between two clocks is put down to the time in transit. */
    CLOCK_SLACK_SECONDS = 5,
    LONGEST_TRANSIT_MS = 60000,
    /* HCAs, ports and GUIDs over a connection's life: each may leave a device in the model. */
    IDENTITY_LIMIT = 8192,
    /* One node must not push every other event out of the model. */
    EVENTS_A_MINUTE = 10,
    EVENT_TEXT_LIMIT = 256,
};

#define each_child_kind(each)                                       \
    for (enum kind each = KIND_NODE + 1; each < KIND_COUNT; each++) \
        if (wire_kinds[each].name)

static enum kind find_kind(const char *name)
{
    for (enum kind kind = KIND_NODE; name && kind < KIND_COUNT; kind++)
        if (text_equal(wire_kinds[kind].name, name))
            return kind;
    return KIND_NONE;
}

/* Calls `visit`, if given, on each of the node's rows of the kind, and counts them. */
static size_t each_row(struct decoder *decoder, struct row *parent, enum kind kind,
                       void (*visit)(struct row *))
{
    size_t count = 0;
    if (kind == KIND_HCA_PORT && row_kind(parent) == KIND_NODE) {
        row_each_child (hca, parent, KIND_HCA)
            count += each_row(decoder, hca, kind, visit);
        return count;
    }
    row_each_child (row, parent, kind) {
        if (visit)
            visit(row);
        count++;
    }
    decoder->work += count + 1;
    return count;
}

static void recount(struct decoder *decoder, struct row *node, enum kind kind)
{
    decoder->row_counts[kind] = each_row(decoder, node, kind, NULL);
}

/* `clean` holds the key's text. */
static bool read_key(const struct decoder *decoder, enum kind kind, const struct message *message,
                     struct key *key, struct buf *clean)
{
    *key = (struct key){.text = {decoder->node}};
    for (const enum field *field = schema_fields(kind) + 1; field_table[*field].key; field++) {
        const char *text = message_get(message, field_table[*field].name);
        if (!text || !*text)
            return false;
        if (schema_is_text(*field)) {
            text_add_clean(clean, text, text_cut_length(text, KEY_LIMIT));
            key->text[1] = buf_text(clean);
        } else if ((key->number[0] = (uint64_t)message_int(message, field_table[*field].name, -1)) >
                   INT32_MAX) {
            return false;
        }
    }
    return true;
}

static struct row *admit_row(struct decoder *decoder, enum kind kind, const struct key *key,
                             struct error *error)
{
    struct row *row = model_find(decoder->model, kind, key);

    if (row)
        return update_keep(row);
    if (kind == KIND_HCA_PORT &&
        !admit_row(decoder, KIND_HCA, KEY(.text = {key->text[0], key->text[1]}), error))
        return NULL;
    if (++decoder->row_counts[kind] > wire_kinds[kind].row_limit) {
        error_set(error, "the agent reports more than %zu rows of type %s", wire_kinds[kind].row_limit,
                  wire_kinds[kind].name);
        return NULL;
    }
    decoder->identities += kind == KIND_HCA || kind == KIND_HCA_PORT;
    return update_row(decoder->model, kind, key);
}

static void set_fields(struct decoder *decoder, struct row *row, const struct message *message)
{
    for (size_t i = 0; i < message->count; i++) {
        const struct wire_field *wire = fields_find(row_kind(row), message->words[i].key);
        if (!wire)
            continue;
        uint64_t guid = wire->field == HCA_GUID ? row_uint(row, HCA_GUID) : 0;
        fields_set(row, wire, message->words[i].value, decoder->clock_offset_seconds);
        decoder->identities += wire->field == HCA_GUID && row_uint(row, HCA_GUID) != guid;
    }
    if (row_kind(row) == KIND_UNCHECKED && !row_text(row, UNCHECKED_REASON)) {
        update_remove(row);
        decoder->row_counts[KIND_UNCHECKED]--;
    }
}

static bool take_row(struct decoder *decoder, enum kind kind, const struct message *message,
                     struct error *error)
{
    struct key key;
    struct buf clean = {0};
    struct row *row = NULL;
    if (read_key(decoder, kind, message, &key, &clean))
        row = admit_row(decoder, kind, &key, error);
    else
        error_set(error, "the agent sent a row of type %s without its key", wire_kinds[kind].name);
    buf_free(&clean);
    if (!row)
        return false;
    set_fields(decoder, row, message);
    return decoder->identities <= IDENTITY_LIMIT || error_set(error, "the agent's HCAs keep changing");
}

static void take_list_edge(struct decoder *decoder, struct row *node, const struct message *message)
{
    enum kind kind = find_kind(message_get(message, "type"));
    if (!kind || kind == KIND_NODE)
        return;
    void (*apply)(struct model *, struct row *, enum kind) =
        text_equal(message->type, "begin") ? update_mark : update_sweep;
    if (kind == KIND_HCA_PORT)
        row_each_child (hca, node, KIND_HCA)
            apply(decoder->model, hca, kind);
    else
        apply(decoder->model, node, kind);
    recount(decoder, node, kind);
}

static void take_counters(struct decoder *decoder, const struct message *message)
{
    struct key key;
    struct buf clean = {0};
    const struct row *port = NULL;
    if (read_key(decoder, KIND_HCA_PORT, message, &key, &clean))
        port = model_find(decoder->model, KIND_HCA_PORT, &key);
    buf_free(&clean);
    struct reading reading = {0};
    for (unsigned counter = 0; counter < CTR_COUNT; counter++) {
        const char *path = counter_sysfs_path(counter);
        const char *value = path ? message_get(message, strchr(path, '/') + 1) : NULL;
        if (value && text_to_uint(value, 10, &reading.values[counter]))
            reading.present |= CTR_BIT(counter);
    }
    int64_t clock_us = message_int(message, "clock", -1);
    reading.offers_wide_errors = message_int(message, "ethtool", 0) == 1;
    if (port && clock_us >= 0)
        sysfs_update_port(decoder->model, port, (uint64_t)clock_us, &reading);
}

/* False once the node has had its share. */
static bool admit_event(struct decoder *decoder, int64_t now_ms)
{
    if (llabs(now_ms - decoder->events_since_ms) >= 60000) {
        decoder->events_since_ms = now_ms;
        decoder->events = 0;
    }
    return ++decoder->events <= EVENTS_A_MINUTE;
}

static const char *remark_on_events(const struct decoder *decoder)
{
    return decoder->events == EVENTS_A_MINUTE ? " (its further events in this minute are left out)" : "";
}

/* For the caller to free. */
static char *clean_word(const struct message *message, const char *key)
{
    const char *text = message_get(message, key);
    struct buf clean = {0};

    if (text)
        text_add_clean(&clean, text, text_cut_length(text, EVENT_TEXT_LIMIT));
    return buf_take(&clean);
}

static void take_event(struct decoder *decoder, const struct message *message, int64_t now_ms)
{
    enum severity severity = SEVERITY_CRITICAL;

    if (!message_get(message, "text") || !admit_event(decoder, now_ms))
        return;
    while (severity &&
           !text_equal(schema_choice_name(EVENT_SEVERITY, severity), message_get(message, "severity")))
        severity--;
    char *text = clean_word(message, "text");

    update_event(decoder->model, EVENT_STATE, severity, decoder->node, P_HOST ": " P_PRIVATE "%s",
                 decoder->node, text, remark_on_events(decoder));
    free(text);
}

/* One that lies in the past may be an earlier job's, so only a new one goes to the node's only job. */
static void give_event_its_job(struct row *event, const struct row *node, const struct message *message)
{
    char *job = clean_word(message, "job");
    const char *running = row_string(node, NODE_JOBS);

    if (*job)
        update_text(event, EVENT_JOB, job);
    else if (message_int(message, "application", 0) && !message_get(message, "time") && *running &&
             !strchr(running, ',') && !text_equal(message_get(message, "pattern"), "oom-job"))
        update_text(event, EVENT_JOB, running);
    free(job);
}

static void take_kernel_event(struct decoder *decoder, const struct row *node, const struct message *message,
                              int64_t now_ms)
{
    if (!admit_event(decoder, now_ms))
        return;
    char *pattern = clean_word(message, "pattern"), *meaning = clean_word(message, "meaning");
    char *device = clean_word(message, "device"), *rule = clean_word(message, "rule");
    int64_t count = message_int(message, "count", 1), time = message_int(message, "time", -1);
    struct buf text = {0};

    buf_printf(&text, "%s%s%s", message_int(message, "application", 0) ? "an application's fault: " : "",
               device, *device ? ": " : "");
    if (text_starts_with(pattern, "xid-") || text_starts_with(pattern, "sxid-"))
        buf_printf(&text, "%s (%s %s)", meaning, *pattern == 's' ? "SXid" : "Xid", strchr(pattern, '-') + 1);
    else
        buf_printf(&text, *meaning ? "%s" : "the kernel log matches " P_NAME, *meaning ? meaning : pattern);
    if (count > 1)
        buf_printf(&text, ", %s lines", units_count((uint64_t)count).text);
    if (time >= 0 && time <= UINT32_MAX)
        buf_printf(&text, ", from %s ago",
                   units_age((double)now_ms / 1000 - (double)(time + decoder->clock_offset_seconds)).text);
    struct row *event = update_event(decoder->model, EVENT_STATE, SEVERITY_OK, decoder->node, P_HOST ": %s%s",
                                     decoder->node, text.data, remark_on_events(decoder));

    update_text(event, EVENT_RULE, rule);
    give_event_its_job(event, node, message);
    buf_free(&text);
    free(pattern);
    free(meaning);
    free(device);
    free(rule);
}

/* A line with no `ms` gives whole seconds. */
static void measure_clock(struct decoder *decoder, struct row *node, const struct message *message,
                          int64_t asked_ms, int64_t now_ms)
{
    int64_t seconds = message_int(message, "time", -1), ms = message_int(message, "ms", -1);

    if (!decoder->began_ms || seconds < 0 || seconds > UINT32_MAX || ms >= 1000 || asked_ms <= 0)
        return;
    clock_take(&decoder->clock, seconds * 1000 + (ms > 0 ? ms : 0), ms < 0 ? 1000 : 1, asked_ms, now_ms);
    clock_show(&decoder->clock, node);
}

static void note_missing_sources(struct decoder *decoder)
{
    static const char *const rules[] = {"gpu-fault", "kernel-fault", "memory-errors",
                                        "mount",     "pcie",         "roce-errors"};
    struct error unused;

    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct row *row = admit_row(decoder, KIND_UNCHECKED, KEY(.text = {decoder->node, rules[i]}), &unused);

        if (row)
            update_text(row, UNCHECKED_REASON,
                        decoder->kind == AGENT_IS_SH ? "the shell agent lacks this"
                                                     : "the installed agent is too old for this");
    }
}

/* True if the offset has moved. */
static bool take_time(struct decoder *decoder, const struct message *message, int64_t now_ms)
{
    int64_t node_seconds = message_int(message, "time", -1);
    if (node_seconds < 0 || node_seconds > UINT32_MAX)
        return false;
    int64_t offset = now_ms / 1000 - node_seconds;
    if (llabs(offset - decoder->clock_offset_seconds) <= CLOCK_SLACK_SECONDS)
        return false;
    decoder->clock_offset_seconds = llabs(offset) <= CLOCK_SLACK_SECONDS ? 0 : offset;
    return true;
}

static bool take_hello(struct decoder *decoder, struct row *node, const struct message *message,
                       int64_t now_ms, struct error *error)
{
    int64_t version = message_int(message, "version", 0);
    if (!text_equal(message->type, "hello"))
        return error_set(error, "the agent did not begin with hello");
    if (version != PROTOCOL_VERSION)
        return error_set(error, "the agent speaks version %lld of the protocol, and this fabtop version %d",
                         (long long)version, PROTOCOL_VERSION);
    decoder->greeted = true;
    decoder->kind = text_equal(message_get(message, "agent"), "sh") ? AGENT_IS_SH : AGENT_IS_BINARY;
    take_time(decoder, message, now_ms);
    bool same_kind = row_int(node, NODE_AGENT) == decoder->kind;
    each_child_kind (kind) {
        if (!same_kind)
            each_row(decoder, node, kind, update_remove);
        recount(decoder, node, kind);
    }
    update_int(node, NODE_AGENT, decoder->kind);
    decoder->lacks_health = !message_int(message, "health", 0);
    measure_clock(decoder, node, message, decoder->began_ms, now_ms);
    return true;
}

/* A sample may have waited for the console for a while, so it shows only a clock that has leapt. */
static void take_sample(struct decoder *decoder, struct row *node, const struct message *message,
                        int64_t now_ms)
{
    bool stepped = take_time(decoder, message, now_ms);

    decoder->wants_resend |= stepped;
    decoder->wants_clock |= stepped;
    if (stepped && decoder->lacks_health)
        measure_clock(decoder, node, message, now_ms - LONGEST_TRANSIT_MS, now_ms);
    else if (row_state(node, NODE_CLOCK_OFFSET) != VALUE_KNOWN)
        clock_show(&decoder->clock, node);
    decoder->sampled = true;
}

/* What is still out of date now was said by an earlier agent, and this one does not know it. */
static void take_settled(struct decoder *decoder, struct row *node)
{
    decoder->settled = true;
    fields_drop_stale(node);
    size_t rows = 1;
    each_child_kind (kind)
        rows += each_row(decoder, node, kind, fields_drop_stale);
    decoder->work += 8 * rows;
    if (decoder->lacks_health)
        note_missing_sources(decoder);
}

bool decoder_knows(const struct message *message)
{
    return message->count && find_kind(message->type);
}

bool decoder_take(struct decoder *decoder, const struct message *message, int64_t now_ms, struct error *error)
{
    struct row *node = model_node(decoder->model, decoder->node);
    if (!node)
        return true;
    if (!decoder->greeted)
        return take_hello(decoder, node, message, now_ms, error);
    if (row_state(node, NODE_AGENT) != VALUE_KNOWN) {
        decoder->wants_resend = true;
        update_int(node, NODE_AGENT, decoder->kind);
    }
    enum kind kind = find_kind(message->type);
    if (kind)
        return !message->count || take_row(decoder, kind, message, error);
    if (text_equal(message->type, "sample"))
        take_sample(decoder, node, message, now_ms);
    else if (text_equal(message->type, "counters"))
        take_counters(decoder, message);
    else if (text_equal(message->type, "begin") || text_equal(message->type, "end"))
        take_list_edge(decoder, node, message);
    else if (text_equal(message->type, "cable") && decoder->identities < IDENTITY_LIMIT)
        decoder->identities += mlxlink_take(decoder->model, decoder->node, message, now_ms);
    else if (text_equal(message->type, "event"))
        take_event(decoder, message, now_ms);
    else if (text_equal(message->type, "kernel-event"))
        take_kernel_event(decoder, node, message, now_ms);
    else if (text_equal(message->type, "stale") &&
             (kind = find_kind(message_get(message, "type"))) > KIND_NODE)
        each_row(decoder, node, kind, update_stale);
    else if (text_equal(message->type, "memo") && decoder->memos)
        memos_take(decoder->memos, message);
    else if (text_equal(message->type, "clock"))
        measure_clock(decoder, node, message, message_int(message, "asked", 0), now_ms);
    else if (text_equal(message->type, "settled"))
        take_settled(decoder, node);
    return true;
}
