/* The table of incidents. It stays short: what began together is one line, and only the worst are listed. */
#include "reports/document.h"

#include "base/hostlist.h"
#include "base/map.h"
#include "base/text.h"
#include "model/metrics/core.h"
#include "model/schema.h"

#include <stdlib.h>

enum {
    MOST_LINES = 25,
    /* More incidents of one rule than this, within this time, are one line. */
    MOST_APART = 3,
    TOGETHER_MS = 300000,
    MOST_ITEMS_NAMED = 3,
    LONGEST_PLACE = 60,
};

static enum severity severity_of(const json_t *incident)
{
    enum severity severity = SEVERITY_CRITICAL;
    while (severity > SEVERITY_WATCH &&
           !text_equal(document_text(incident, "severity"), schema_choice_name(FINDING_SEVERITY, severity)))
        severity--;
    return severity;
}

/* Appends a list of incidents for each line, in the order given. */
static void group_incidents(const struct vec *incidents, struct vec *lines)
{
    struct map latest = {0};
    struct vec groups = {0};

    vec_each (json_t *, incident, incidents) {
        char *kind =
            mem_printf("%s %s", document_text(incident, "rule"), document_text(incident, "severity"));
        struct vec *group = map_get(&latest, kind);
        if (!group || llabs(document_time(incident, "opened") - document_time(group->items[0], "opened")) >
                          TOGETHER_MS) {
            vec_push(&groups, group = mem_new(1, sizeof(*group)));
            map_put(&latest, kind, group);
        }
        vec_push(group, incident);
        free(kind);
    }
    vec_each (struct vec *, group, &groups) {
        vec_push(lines, group);
        while (group->count > 1 && group->count <= MOST_APART) {
            vec_push(lines, mem_new(1, sizeof(*group)));
            vec_push(lines->items[lines->count - 1], vec_remove_at(group, 1));
        }
    }
    map_free(&latest, NULL);
    vec_free(&groups);
}

/* Appends each text once. With `inner` the items are objects, and it is that member and their operator. */
static void gather(const struct vec *group, const char *key, const char *inner, struct vec *texts)
{
    vec_each (const json_t *, incident, group) {
        const json_t *list = json_object_get(incident, key);
        for (size_t i = 0; i < json_array_size(list); i++) {
            const json_t *item = json_array_get(list, i);
            vec_push(texts, mem_printf("%s%s%s", document_text(item, inner), inner ? " by " : "",
                                       inner ? document_text(item, "operator") : ""));
        }
    }
    vec_sort_unique(texts);
}

/* Frees the list. */
static void add_some(struct buf *out, const char *before, struct vec *texts)
{
    for (size_t i = 0; i < texts->count && i < MOST_ITEMS_NAMED; i++)
        buf_printf(out, "%s%s", i ? ", " : before, (const char *)texts->items[i]);
    if (texts->count > MOST_ITEMS_NAMED)
        buf_printf(out, " and %zu more", texts->count - MOST_ITEMS_NAMED);
    vec_free_all(texts);
}

static void add_place(struct buf *out, const struct vec *group)
{
    struct vec hosts = {0};
    gather(group, "nodes", NULL, &hosts);

    char *folded = hostlist_fold(&hosts);
    const char *place = group->count > 1 && *folded ? folded : document_text(group->items[0], "where");
    size_t length = text_cut_length(place, LONGEST_PLACE);
    buf_printf(out, "%.*s%s", (int)length, place, place[length] ? "\u2026" : "");
    if (group->count > 1)
        buf_printf(out, *folded ? " (%zu incidents)" : " and %zu more", group->count - !*folded);
    free(folded);
    vec_free_all(&hosts);
}

static void add_consequences(struct buf *out, const struct vec *group, bool with_jobs)
{
    const json_t *first = group->items[0];
    struct vec texts = {0};
    double returns = 0, hours = 0;

    vec_each (const json_t *, incident, group) {
        returns += json_number_value(json_object_get(incident, "returns"));
        hours += json_number_value(json_object_get(incident, "node_hours"));
    }
    if (returns > 0)
        buf_printf(out, "; came back %.0f time%s", returns, returns > 1 ? "s" : "");
    if (with_jobs)
        gather(group, "job_ids", NULL, &texts);
    add_some(out, texts.count > 1 ? "; jobs " : "; job ", &texts);
    /* Incidents that share a job each count all of it. */
    if (with_jobs && hours >= 0.05)
        buf_printf(out, " (%s%s node-hours)", group->count > 1 ? "at most " : "", units_short(hours).text);
    if (with_jobs)
        gather(group, "possible_job_ids", NULL, &texts);
    add_some(out, "; perhaps ", &texts);
    gather(group, "actions", "action", &texts);
    if (!texts.count && *document_text(first, "acknowledged_by"))
        buf_printf(out, "; acknowledged by %s", document_text(first, "acknowledged_by"));
    add_some(out, "; ", &texts);
    if (*document_text(first, "note"))
        buf_printf(out, " (%s)", document_text(first, "note"));
}

static void add_line(struct document *document, struct buf *out, const struct vec *group, bool with_relation)
{
    const json_t *first = group->items[0];
    int64_t opened_ms = document_time(first, "opened"), closed_ms = 1;
    struct buf place = {0};
    size_t open = 0;

    vec_each (const json_t *, incident, group) {
        open += !document_time(incident, "closed");
        closed_ms =
            document_time(incident, "closed") > closed_ms ? document_time(incident, "closed") : closed_ms;
    }
    add_place(&place, group);
    buf_printf(out, "%s\t%s\t%s\t%s\t", document_clock(document, opened_ms).text,
               units_age(json_number_value(json_object_get(first, "lasted_seconds"))).text,
               document_text(first, "severity"),
               with_relation         ? document_text(first, "relation")
               : !open               ? "closed"
               : open < group->count ? "in part"
                                     : "open");
    buf_printf(out, "%s: %s", buf_text(&place), document_text(first, "message"));
    add_consequences(out, group, !with_relation);
    buf_puts(out, "\n");
    document_add_bar(document, buf_text(&place), opened_ms, open ? 0 : closed_ms,
                     schema_choice_name(FINDING_SEVERITY, severity_of(first)));
    buf_free(&place);
}

static int compare_openings(const void *left, const void *right)
{
    const json_t *a = (*(struct vec *const *)left)->items[0], *b = (*(struct vec *const *)right)->items[0];
    int64_t order = document_time(a, "opened") - document_time(b, "opened");

    order = order ? order : (int64_t)severity_of(b) - (int64_t)severity_of(a);
    return order ? (order > 0) - (order < 0)
                 : text_compare_natural(document_text(a, "where"), document_text(b, "where"));
}

void document_add_incidents(struct document *document, const char *heading, const struct vec *incidents,
                            bool with_relation)
{
    struct vec lines = {0};
    size_t room[SEVERITY_CRITICAL + 1] = {0}, left = MOST_LINES, left_out = 0;

    if (!incidents->count)
        return;
    group_incidents(incidents, &lines);
    /* A job's come with the likeliest cause first. */
    if (!with_relation && lines.count > 1)
        qsort(lines.items, lines.count, sizeof(*lines.items), compare_openings);
    for (enum severity severity = SEVERITY_CRITICAL; severity > SEVERITY_OK; left -= room[severity--])
        vec_each (const struct vec *, group, &lines)
            room[severity] += severity_of(group->items[0]) == severity && room[severity] < left;
    buf_puts(document_add(document, BLOCK_HEADING), heading);

    struct buf *table = document_add(document, BLOCK_TABLE);
    buf_printf(table, "OPENED\tLASTED\tLEVEL\t%s\tWHAT\n", with_relation ? "ON" : "NOW");
    vec_each (struct vec *, group, &lines) {
        size_t *own_room = &room[severity_of(group->items[0])];
        if (*own_room)
            add_line(document, table, group, with_relation);
        left_out += *own_room ? 0 : group->count;
        *own_room -= *own_room > 0;
        vec_free(group);
    }
    if (left_out)
        buf_printf(document_add(document, BLOCK_TEXT),
                   "And %zu more, none of them worse, which --json lists.", left_out);
    vec_free_all(&lines);
}
