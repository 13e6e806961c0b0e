#include "model/parts.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "model/cables.h"
#include "model/phrase.h"
#include "model/subject.h"

#include <stdlib.h>
#include <strings.h>

static const struct part_kind {
    const char *prefix, *noun;
} part_kinds[] = {{"cable:", "cable"}, {"card:", "card"}, {"gpu:", "GPU"}};

struct row *gpu_named(const struct model *model, const char *name)
{
    const char *which = name + strcspn(name, ":");
    char *host = mem_strndup(name, (size_t)(which - name));
    struct row *found = NULL;
    int64_t index = -1;

    which += *which != '\0';
    if (strncasecmp(which, "gpu", 3) == 0)
        text_to_int(which + 3, &index);
    model_each (gpu, model, KIND_GPU)
        if (text_equal(row_text(gpu, GPU_SERIAL), name) ||
            (hostlist_same_host(row_text(gpu, GPU_NODE), host) &&
             (row_is(gpu, GPU_INDEX, index) || strcasecmp(row_text(gpu, GPU_ADDRESS), which) == 0)))
            found = gpu;
    free(host);
    return found;
}

/* A link goes down at every reboot, so that is not among them. */
const struct row *finding_hardware(const struct row *finding)
{
    const char *rule = row_text(finding, FINDING_RULE), *node = row_text(finding, FINDING_NODE);

    if (row_first_child(finding, KIND_MEMBER) || row_known(finding, FINDING_SHARED))
        return NULL;
    if (list_has_word("symbol-errors,link-errors,link-flapping,link-degraded,cable", rule))
        return finding_port(finding);
    if (!node || !list_has_word("gpu-fault,gpu-missing,gpu-slow,pcie,memory-errors,kernel-fault", rule))
        return NULL;

    const struct row *gpu =
        model_find(row_model(finding), KIND_GPU, KEY(.text = {node, row_string(finding, FINDING_GPUS)}));
    return gpu ? gpu : model_node(row_model(finding), node);
}

static void add_serial(struct buf *parts, const char *kind, const char *serial)
{
    if (serial)
        buf_printf(parts, ",%s:", kind);
    for (; serial && *serial; serial++)
        buf_add(parts, strchr(WORD_SEPARATORS, *serial) ? "_" : serial, 1);
}

static bool is_switch_port(const struct row *port)
{
    return row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_SWITCH);
}

/* The end that is the link's place. */
static const struct row *place_end(const struct row *port)
{
    const struct row *peer = port_peer(port);

    return is_switch_port(peer) && (!is_switch_port(port) || key_compare(row_key(peer), row_key(port)) < 0)
               ? peer
               : port;
}

static void add_link_parts(struct buf *parts, const struct row *port)
{
    const struct row *ends[] = {port, port_peer(port)};

    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
        struct label guid = units_guid(row_uint(ends[i], PORT_GUID));

        if (!i || is_switch_port(ends[i]))
            buf_printf(parts, "%sport:%s/%u", i ? "," : "", guid.text,
                       (unsigned)row_uint(ends[i], PORT_NUMBER));
        add_serial(parts, "card", is_switch_port(ends[i]) ? NULL : guid.text);
        add_serial(parts, "cable", row_text(port_cable(ends[i]), CABLE_SERIAL));
    }
}

char *parts_of(const struct row *row)
{
    struct buf parts = {0};

    if (row_kind(row) == KIND_PORT) {
        add_link_parts(&parts, place_end(row));
    } else if (row_kind(row) == KIND_GPU) {
        buf_printf(&parts, "slot:%s/%s", row_text(row, GPU_NODE), row_text(row, GPU_ADDRESS));
        add_serial(&parts, "gpu", row_text(row, GPU_SERIAL));
    } else {
        buf_printf(&parts, "node:%s", row_text(row, NODE_NAME));
    }
    return buf_take(&parts);
}

char *parts_where(const struct row *row)
{
    if (row_kind(row) == KIND_NODE)
        return mem_printf(P_HOST, row_text(row, NODE_NAME));
    if (row_kind(row) == KIND_GPU)
        return mem_printf(P_HOST " GPU %s", row_text(row, GPU_NODE), row_text(row, GPU_ADDRESS));
    row = place_end(row);
    return mem_printf(P_DEVICE "/%u", row_string(row, PORT_SHORT_NAME), (unsigned)row_uint(row, PORT_NUMBER));
}

bool parts_same_place(const char *parts, const char *others)
{
    size_t length = strcspn(parts, ",");

    return length == strcspn(others, ",") && memcmp(parts, others, length) == 0;
}

bool parts_overlap(const char *parts, const char *others)
{
    for (; *parts; parts += strcspn(parts, ","), parts += *parts != '\0')
        for (const char *other = others; *other; other += strcspn(other, ","), other += *other != '\0')
            if (parts_same_place(parts, other))
                return true;
    return false;
}

void parts_find_past(const struct row *row, struct vec *entries)
{
    char *parts = parts_of(row);

    model_each (entry, row_model(row), KIND_PAST)
        if (parts_overlap(parts, row_string(entry, PAST_PARTS)) ||
            (row_kind(row) == KIND_NODE && text_equal(row_text(entry, PAST_NODE), row_text(row, NODE_NAME))))
            vec_push(entries, entry);
    free(parts);
}

/* The first part of that kind, without its prefix; empty if there is none. */
static struct label part_in(const char *parts, const struct part_kind *kind)
{
    const char *found = strstr(parts, kind->prefix), *serial = found ? found + strlen(kind->prefix) : "";
    struct label label = {""};
    size_t length = strcspn(serial, ",");

    memcpy(label.text, serial, length < sizeof(label.text) ? length : sizeof(label.text) - 1);
    return label;
}

static void add_count(struct buf *out, size_t count, bool ordinal)
{
    static const char *const words[][2] = {{"no", ""},         {"one", "first"},   {"two", "second"},
                                           {"three", "third"}, {"four", "fourth"}, {"five", "fifth"}};

    if (count < COUNT_OF(words))
        buf_puts(out, words[count][ordinal]);
    else
        buf_printf(out, "%zu%s", count,
                   !ordinal || count / 10 % 10 == 1 || count % 10 - 1 > 2
                       ? ordinal ? "th" : ""
                       : (const char *[]){"st", "nd", "rd"}[count % 10 - 1]);
}

/* Of a part that has been at an earlier fault elsewhere, or was swapped since one here. */
static void add_trail(const char *parts, const struct vec *entries, const struct part_kind *kind,
                      struct buf *out)
{
    const struct row *elsewhere = NULL;
    struct label now = part_in(parts, kind);
    bool swapped = false;

    vec_each (const struct row *, entry, entries) {
        const char *then = row_string(entry, PAST_PARTS);
        struct label was = part_in(then, kind);

        if (row_int(entry, PAST_REPAIR) || !*was.text || !*now.text)
            continue;
        if (parts_same_place(parts, then))
            swapped |= !text_equal(was.text, now.text) && entry_at + 1 < entries->count;
        else if (text_equal(was.text, now.text) && !strstr(then, "slot:") == !strstr(parts, "slot:"))
            elsewhere = entry;
    }
    if (elsewhere || swapped)
        buf_separate(out, "; ");
    if (elsewhere)
        buf_printf(out, "the errors moved with the %s, from %s", kind->noun,
                   row_phrase(elsewhere, PAST_WHERE));
    else if (swapped)
        buf_printf(out, "an earlier fault here was with another %s", kind->noun);
}

void parts_describe_past(const struct row *row, bool faulty, struct buf *out)
{
    char *parts = parts_of(row);
    struct vec entries = {0};
    size_t counts[2] = {0};

    parts_find_past(row, &entries);
    vec_each (const struct row *, entry, &entries)
        counts[row_int(entry, PAST_REPAIR) != 0] +=
            row_kind(row) == KIND_NODE || parts_same_place(parts, row_string(entry, PAST_PARTS));
    if (counts[0] > faulty || (counts[1] && counts[0])) {
        add_count(out, counts[0], faulty);
        buf_printf(out, " fault%s here", faulty || counts[0] == 1 ? "" : "s");
        if (counts[1]) {
            buf_puts(out, faulty ? " since " : ", and ");
            add_count(out, counts[1], false);
            buf_printf(out, " repair%s", counts[1] == 1 ? "" : "s");
        }
    }
    for (size_t i = 0; faulty && i < COUNT_OF(part_kinds); i++)
        add_trail(parts, &entries, &part_kinds[i], out);
    vec_free(&entries);
    free(parts);
}

void parts_describe_swaps(const struct row *row, struct buf *out)
{
    char *parts = parts_of(row);
    const char *then = "";

    model_each (entry, row_model(row), KIND_PAST)
        if (!row_int(entry, PAST_REPAIR) && parts_same_place(parts, row_string(entry, PAST_PARTS)))
            then = row_string(entry, PAST_PARTS);
    for (const struct part_kind *kind = part_kinds; kind < part_kinds + COUNT_OF(part_kinds); kind++) {
        struct label was = part_in(then, kind), now = part_in(parts, kind);

        if (!*was.text || !*now.text)
            continue;
        buf_separate(out, "; ");
        if (text_equal(was.text, now.text))
            buf_printf(out, "the same %s as at the fault", kind->noun);
        else
            buf_printf(out, "the %s has changed from " P_NAME " to " P_NAME, kind->noun, was.text, now.text);
    }
    free(parts);
}
