#include "model/findings.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "model/counters.h"
#include "model/update.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int compare_field(const struct row *left, const struct row *right, enum field field)
{
    return (row_int(left, field) > row_int(right, field)) - (row_int(left, field) < row_int(right, field));
}

static int compare_findings(const void *left, const void *right)
{
    const struct row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = row_known(a, FINDING_ACKED_UNTIL) - row_known(b, FINDING_ACKED_UNTIL);

    if (!order)
        order = compare_field(b, a, FINDING_SEVERITY);
    if (!order)
        order = compare_field(b, a, FINDING_SINCE);
    return order ? order : compare_field(a, b, FINDING_ID);
}

static void rank_from(struct vec *rows, size_t start)
{
    if (rows->count > start)
        qsort(rows->items + start, rows->count - start, sizeof(void *), compare_findings);
}

void findings_ranked(const struct model *model, struct vec *rows)
{
    size_t start = rows->count;

    model_each (finding, model, KIND_FINDING)
        vec_push(rows, finding);
    rank_from(rows, start);
}

void finding_hosts(const struct row *finding, struct vec *names)
{
    struct error error;

    if (row_text(finding, FINDING_NODE))
        vec_push_copy(names, row_text(finding, FINDING_NODE));
    else
        hostlist_expand(row_string(finding, FINDING_NODES), names, &error);
}

struct label link_place(uint64_t guid, uint64_t port)
{
    struct label place;

    snprintf(place.text, sizeof(place.text), "%" PRIx64 "/%" PRIu64, guid, port);
    return place;
}

struct label member_place(const struct row *member)
{
    return link_place(row_uint(member, MEMBER_GUID), row_uint(member, MEMBER_PORT));
}

void finding_add_places(const struct row *finding, struct buf *places)
{
    struct vec hosts = {0};

    row_each_child (member, finding, KIND_MEMBER)
        if (row_known(member, MEMBER_GUID))
            buf_printf(places, "%s ", member_place(member).text);
    if (!places->length && !row_known(finding, FINDING_GUID))
        finding_hosts(finding, &hosts);
    vec_each (const char *, host, &hosts)
        buf_printf(places, "%s ", host);
    vec_free_all(&hosts);
}

static bool is_on_node(const struct row *finding, const char *node)
{
    struct vec names = {0};

    if (row_text(finding, FINDING_NODE))
        return text_equal(row_text(finding, FINDING_NODE), node);
    finding_hosts(finding, &names);
    bool found = vec_has_text(&names, node);

    vec_free_all(&names);
    return found;
}

void findings_on_node(const struct model *model, const char *node, struct vec *rows)
{
    size_t start = rows->count;

    model_each (finding, model, KIND_FINDING) {
        if (is_on_node(finding, node))
            vec_push(rows, finding);
    }
    rank_from(rows, start);
}

static bool names_place(const struct row *row, enum field guid_field, enum field port_field, int64_t guid,
                        int64_t number)
{
    return row_is(row, guid_field, guid) &&
           (!number || !row_int(row, port_field) || row_int(row, port_field) == number);
}

/* Port 0 stands for any. */
static bool is_on_place(const struct row *finding, int64_t guid, int64_t number)
{
    row_each_child (member, finding, KIND_MEMBER) {
        if (names_place(member, MEMBER_GUID, MEMBER_PORT, guid, number))
            return true;
    }
    return names_place(finding, FINDING_GUID, FINDING_PORT, guid, number);
}

struct row *finding_folding(const struct row *port)
{
    static const char *const rules[] = {"symbol-errors", "link-errors", "counter-saturated"};
    struct row *finding = NULL;

    for (size_t i = 0; i < COUNT_OF(rules) && !finding && row_known(port, PORT_FOLDED_IN); i++)
        finding = model_find(row_model(port), KIND_FINDING,
                             KEY(.text = {rules[i]}, .number = {row_uint(port, PORT_FOLDED_IN)}));
    return finding;
}

static bool is_on_port(const struct row *finding, const struct row *port)
{
    return port && (row_is(port, PORT_FOLDED_IN, row_int(finding, FINDING_ID)) ||
                    is_on_place(finding, row_int(port, PORT_GUID), row_int(port, PORT_NUMBER)));
}

void findings_on_link(const struct row *port, struct vec *rows)
{
    const struct row *peer = port_peer(port);
    size_t start = rows->count;

    model_each (finding, row_model(port), KIND_FINDING) {
        if (is_on_port(finding, port) || is_on_port(finding, peer))
            vec_push(rows, finding);
    }
    rank_from(rows, start);
}

void findings_on_device(const struct row *device, struct vec *rows)
{
    size_t start = rows->count;

    model_each (finding, row_model(device), KIND_FINDING) {
        if (is_on_place(finding, row_int(device, DEVICE_GUID), 0))
            vec_push(rows, finding);
    }
    rank_from(rows, start);
}

static const struct counting_rule {
    const char *rule, *noun;
    uint32_t counters;
} counting_rules[] = {
    {"symbol-errors", "symbol errors", CTR_BIT(CTR_SYMBOL_ERRORS)},
    {"link-errors", "damaged packets",
     CTR_BIT(CTR_RCV_ERRORS) | CTR_RANGE(CTR_INTEGRITY_ERRORS, CTR_OVERRUNS)},
    {"link-flapping", "link downs and retrainings", CTR_RANGE(CTR_RECOVERIES, CTR_LINK_DOWNS)},
    {0},
};

static const struct counting_rule *find_counting_rule(const char *rule)
{
    const struct counting_rule *known = counting_rules;
    while (known->rule && !text_equal(known->rule, rule))
        known++;
    return known;
}

uint32_t finding_counters(const char *rule)
{
    return find_counting_rule(rule)->counters;
}

const char *finding_counted_noun(const char *rule)
{
    return find_counting_rule(rule)->noun;
}

void finding_add_all_jobs(const struct row *finding, struct buf *ids)
{
    buf_puts(ids, row_string(finding, row_text(finding, FINDING_JOB_IDS) ? FINDING_JOB_IDS : FINDING_JOB));
    if (*row_string(finding, FINDING_POSSIBLE_JOB_IDS))
        buf_separate(ids, ",");
    buf_puts(ids, row_string(finding, FINDING_POSSIBLE_JOB_IDS));
}

void finding_give_jobs_to_event(const struct row *finding, struct row *event)
{
    struct buf ids = {0};
    finding_add_all_jobs(finding, &ids);
    update_text(event, EVENT_JOB_IDS, ids.length ? ids.data : NULL);
    buf_free(&ids);
}
