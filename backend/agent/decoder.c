#include "agent/decoder.h"

#include "agent/activity.h"
#include "agent/fields.h"
#include "base/text.h"
#include "fabric/sysfs.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEY_LIMIT = 1024,
    /* Less than this between two clocks is put down to the time in transit. */
    CLOCK_SLACK_SECONDS = 5,
    /* HCAs, ports and GUIDs over a connection's life: each may leave a device in the model. */
    IDENTITY_LIMIT = 8192,
};

static const struct row_type {
    const char *name;
    enum kind kind;
    /* The words that hold its key, after the node's name. */
    const char *text_key, *number_key;
    size_t limit;
} ROW_TYPES[DECODER_ROW_TYPES] = {
    {"node", KIND_NODE, NULL, NULL, 1},
    {"socket", KIND_SOCKET, NULL, "id", 1024},
    {"core", KIND_CORE, NULL, "cpu", 8192},
    {"hca", KIND_HCA, "name", NULL, 512},
    {"port", KIND_HCA_PORT, "hca", "port", 1024},
    {"session", KIND_SESSION, NULL, "pid", 4096},
    {"zombie", KIND_ZOMBIE, NULL, "parent_pid", 64},
    {"binding", KIND_BINDING, "cpu_list", NULL, 2048},
    {"unchecked", KIND_UNCHECKED, "rule", NULL, 64},
    {"site-check", KIND_SITE_CHECK, "name", NULL, 1024},
};

static const struct row_type *find_type(const char *name)
{
    for (size_t i = 0; i < DECODER_ROW_TYPES; i++)
        if (text_equal(ROW_TYPES[i].name, name))
            return &ROW_TYPES[i];
    return NULL;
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

static void recount(struct decoder *decoder, struct row *node, const struct row_type *type)
{
    decoder->row_counts[type - ROW_TYPES] = each_row(decoder, node, type->kind, NULL);
}

/* `clean` holds the key's text. */
static bool read_key(const struct decoder *decoder, const struct row_type *type,
                     const struct message *message, struct key *key, struct buf *clean)
{
    *key = (struct key){.text = {decoder->node}};
    if (type->text_key) {
        const char *text = message_get(message, type->text_key);
        if (!text || !*text)
            return false;
        text_add_clean(clean, text, text_cut_length(text, KEY_LIMIT));
        key->text[1] = buf_text(clean);
    }
    int64_t number = type->number_key ? message_int(message, type->number_key, -1) : 0;
    key->number[0] = (uint64_t)number;
    return number >= 0 && number <= INT32_MAX;
}

static struct row *admit_row(struct decoder *decoder, const struct row_type *type, const struct key *key,
                             struct error *error)
{
    /* update_row also tells a sweep that the row is still there. */
    if (model_find(decoder->model, type->kind, key))
        return update_row(decoder->model, type->kind, key);
    if (type->kind == KIND_HCA_PORT &&
        !admit_row(decoder, find_type("hca"), KEY(.text = {key->text[0], key->text[1]}), error))
        return NULL;
    if (++decoder->row_counts[type - ROW_TYPES] > type->limit) {
        error_set(error, "the agent reports more than %zu rows of type %s", type->limit, type->name);
        return NULL;
    }
    decoder->identities += type->kind == KIND_HCA || type->kind == KIND_HCA_PORT;
    return update_row(decoder->model, type->kind, key);
}

static void set_fields(struct decoder *decoder, struct row *row, const struct message *message)
{
    for (size_t i = 0; i < message->count; i++) {
        enum field field = fields_find(row_kind(row), message->words[i].key);
        uint64_t guid = field == HCA_GUID ? row_uint(row, field) : 0;
        if (field != FIELD_NONE)
            fields_set(row, field, message->words[i].value, decoder->clock_offset_seconds);
        decoder->identities += field == HCA_GUID && row_uint(row, field) != guid;
    }
    if (row_kind(row) == KIND_UNCHECKED && !row_text(row, UNCHECKED_REASON)) {
        update_remove(row);
        decoder->row_counts[find_type("unchecked") - ROW_TYPES]--;
    }
}

static bool take_row(struct decoder *decoder, const struct row_type *type, const struct message *message,
                     struct error *error)
{
    struct key key;
    struct buf clean = {0};
    struct row *row = NULL;
    if (read_key(decoder, type, message, &key, &clean))
        row = admit_row(decoder, type, &key, error);
    else
        error_set(error, "the agent sent a row of type %s without its key", type->name);
    buf_free(&clean);
    if (!row)
        return false;
    set_fields(decoder, row, message);
    return decoder->identities <= IDENTITY_LIMIT || error_set(error, "the agent's HCAs keep changing");
}

static void take_list_edge(struct decoder *decoder, struct row *node, const struct message *message)
{
    const struct row_type *type = find_type(message_get(message, "type"));
    if (!type || type->kind == KIND_NODE)
        return;
    void (*apply)(struct model *, struct row *, enum kind) =
        text_equal(message->type, "begin") ? update_mark : update_sweep;
    if (type->kind == KIND_HCA_PORT)
        row_each_child (hca, node, KIND_HCA)
            apply(decoder->model, hca, type->kind);
    else
        apply(decoder->model, node, type->kind);
    recount(decoder, node, type);
}

static void take_counters(struct decoder *decoder, const struct message *message)
{
    struct key key;
    struct buf clean = {0};
    const struct row *port = NULL;
    if (read_key(decoder, find_type("port"), message, &key, &clean))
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
    if (port && clock_us >= 0)
        sysfs_update_port(decoder->model, port, (uint64_t)clock_us, &reading);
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
    for (const struct row_type *type = ROW_TYPES + 1; type < ROW_TYPES + DECODER_ROW_TYPES; type++) {
        if (!same_kind)
            each_row(decoder, node, type->kind, update_remove);
        recount(decoder, node, type);
    }
    update_int(node, NODE_AGENT, decoder->kind);
    return true;
}

static void take_sample(struct decoder *decoder, struct row *node, const struct message *message,
                        int64_t now_ms)
{
    decoder->wants_resend |= take_time(decoder, message, now_ms);
    decoder->sampled = true;
    row_each_child (session, node, KIND_SESSION) {
        activity_judge(session, decoder->config, now_ms);
        decoder->work++;
    }
}

/* What is still out of date now was said by an earlier agent, and this one does not know it. */
static void take_settled(struct decoder *decoder, struct row *node)
{
    decoder->settled = true;
    fields_drop_stale(node);
    size_t rows = 1;
    for (const struct row_type *type = ROW_TYPES + 1; type < ROW_TYPES + DECODER_ROW_TYPES; type++)
        rows += each_row(decoder, node, type->kind, fields_drop_stale);
    decoder->work += 8 * rows;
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
    const struct row_type *type = find_type(message->type);
    if (type)
        return take_row(decoder, type, message, error);
    if (text_equal(message->type, "sample"))
        take_sample(decoder, node, message, now_ms);
    else if (text_equal(message->type, "counters"))
        take_counters(decoder, message);
    else if (text_equal(message->type, "begin") || text_equal(message->type, "end"))
        take_list_edge(decoder, node, message);
    else if (text_equal(message->type, "settled"))
        take_settled(decoder, node);
    return true;
}
