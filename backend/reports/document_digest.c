/* The digest of a time range, as a document. */
#include "reports/document.h"

#include "base/text.h"

enum {
    MOST_ACTIONS = 15
};

static void add_actions(struct document *document, const json_t *actions)
{
    if (!json_array_size(actions))
        return;
    buf_puts(document_add(document, BLOCK_HEADING), "Actions");

    struct buf *table = document_add(document, BLOCK_TABLE);
    buf_puts(table, "TIME\tWHO\tACTION\tOUTCOME\tTARGET\n");
    for (size_t i = 0; i < json_array_size(actions) && i < MOST_ACTIONS; i++) {
        const json_t *action = json_array_get(actions, i);
        const char *note = document_text(action, "note"), *outcome = document_text(action, "outcome");
        buf_printf(table, "%s\t%s\t%s\t%s\t%s%s%s\n",
                   document_clock(document, document_time(action, "time")).text,
                   document_text(action, "operator"), document_text(action, "action"),
                   *outcome ? outcome : "?", document_text(action, "target"), *note ? "; " : "", note);
    }
    if (json_array_size(actions) > MOST_ACTIONS)
        buf_printf(document_add(document, BLOCK_TEXT), "And %zu more, which --json lists.",
                   json_array_size(actions) - MOST_ACTIONS);
}

static void add_silences(struct document *document, const json_t *silences)
{
    if (json_array_size(silences))
        buf_puts(document_add(document, BLOCK_HEADING), "Silenced");
    for (size_t i = 0; i < json_array_size(silences); i++) {
        const json_t *silence = json_array_get(silences, i);
        const char *note = document_text(silence, "note");
        buf_printf(document_add(document, BLOCK_TEXT), "%s, by %s until %s%s%s",
                   document_text(silence, "where"), document_text(silence, "user"),
                   units_local_time(document_time(silence, "until"), "%a %m-%d %H:%M").text,
                   *note ? ": " : "", note);
    }
}

static void add_summary(struct buf *out, const json_t *report, const struct vec *fresh, size_t open)
{
    size_t critical = 0;

    vec_each (const json_t *, incident, fresh)
        critical += text_equal(document_text(incident, "severity"), "critical");
    if (!json_integer_value(json_object_get(report, "samples"))) {
        buf_puts(out, "Nothing was recorded in this time, so nothing can be said about it.");
        return;
    }
    if (fresh->count)
        buf_printf(out, "%zu incident%s, %zu critical.", fresh->count, fresh->count == 1 ? "" : "s",
                   critical);
    else
        buf_printf(out, "Nothing happened%s.",
                   json_array_size(json_object_get(report, "gaps")) ? " while it was watched" : "");
    if (open)
        buf_printf(out, " %zu %s open at the end.", open, open == 1 ? "is" : "are");
    if (!json_is_true(json_object_get(report, "fabric_watched")))
        buf_puts(out, " The fabric was not watched.");
    if (!json_is_true(json_object_get(report, "nodes_watched")))
        buf_puts(out, " The nodes were not watched.");
}

/* One that was open throughout, and gained nothing, is no news. */
void document_of_digest(struct document *document, const json_t *report)
{
    const json_t *incidents = json_object_get(report, "incidents");
    struct vec fresh = {0}, standing = {0};
    size_t open = 0;

    document->since_ms = document_time(report, "since");
    document->until_ms = document_time(report, "until");
    for (size_t i = 0; i < json_array_size(incidents); i++) {
        json_t *incident = json_array_get(incidents, i);
        bool stands = document_time(incident, "opened") < document->since_ms &&
                      !document_time(incident, "closed") &&
                      !json_integer_value(json_object_get(incident, "returns")) &&
                      !json_integer_value(json_object_get(incident, "errors_gained"));
        vec_push(stands ? &standing : &fresh, incident);
        open += !document_time(incident, "closed");
    }
    buf_printf(document_add(document, BLOCK_TITLE), "The cluster from %s to %s",
               units_local_time(document->since_ms, "%a %Y-%m-%d %H:%M").text,
               units_local_time(document->until_ms, "%a %Y-%m-%d %H:%M %Z").text);
    add_summary(document_add(document, BLOCK_VERDICT), report, &fresh, open);
    document_add_incidents(document, "Incidents", &fresh, false);
    add_actions(document, json_object_get(report, "actions"));
    document_add_incidents(document, "Still open from before", &standing, false);
    add_silences(document, json_object_get(report, "silences"));
    document_add_gaps(document, report);
    vec_free(&fresh);
    vec_free(&standing);
}
