/* The report on a job, as a document. */
#include "reports/document.h"

#include "base/text.h"
#include "model/metrics/scheduler.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_NODES = 8,
    MOST_EVENTS = 10,
    GRAPH_WIDTH = 12,
};

static const struct graph_column {
    const char *key, *title;
    /* Below this median nothing is worth comparing. */
    double least;
} columns[] = {{"mhz", "MHz", 1},
               {"load_percent", "LOAD", 10},
               {"gpu_percent", "GPU", 10},
               {"bytes_per_second", "SENT", 1e6}};

struct odd_node {
    const json_t *node;
    /* How far it is from the median, in tenths, where it is furthest. */
    double oddness;
    size_t index;
};

static double number_in(const json_t *node, const struct graph_column *column, const char *key)
{
    const json_t *value = json_object_get(json_object_get(node, column->key), key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double oddness_of(const json_t *node, const json_t *medians, const struct graph_column *column)
{
    return number_in(medians, column, "mean") >= column->least
               ? number_in(node, column, "percent_of_median") - 100
               : 0;
}

static int compare_oddness(const void *left, const void *right)
{
    const struct odd_node *a = left, *b = right;
    return a->oddness != b->oddness ? (a->oddness < b->oddness) - (a->oddness > b->oddness)
                                    : (a->index > b->index) - (a->index < b->index);
}

static const json_t *series_of(const json_t *node, const struct graph_column *column)
{
    return json_object_get(json_object_get(node, column->key), "series");
}

static double highest_in(const json_t *series)
{
    double highest = 0;
    for (size_t i = 0; i < json_array_size(series); i++)
        highest = fmax(highest, json_number_value(json_array_get(series, i)));
    return highest;
}

/* From zero to `top`. A moment with no reading is a dot. */
static void add_graph(struct buf *out, const json_t *series, double top)
{
    static const char *const blocks[] = {"\u2581", "\u2582", "\u2583", "\u2584",
                                         "\u2585", "\u2586", "\u2587", "\u2588"};
    size_t count = json_array_size(series), step = (count + GRAPH_WIDTH - 1) / GRAPH_WIDTH;

    for (size_t start = 0; start < count; start += step) {
        double sum = 0, known = 0;
        for (size_t i = start; i < start + step; i++) {
            sum += json_number_value(json_array_get(series, i));
            known += json_is_number(json_array_get(series, i));
        }
        buf_puts(out, known > 0 ? blocks[lround(7 * fmin(fmax(sum / known / top, 0), 1))] : "\u00b7");
    }
}

static void add_node(struct buf *out, const char *name, const json_t *node, const json_t *medians)
{
    buf_puts(out, name);
    for (const struct graph_column *column = columns; column < columns + COUNT_OF(columns); column++) {
        double mean = number_in(node, column, "mean"), oddness = oddness_of(node, medians, column);
        if (!series_of(medians, column))
            continue;
        buf_puts(out, "\t");
        add_graph(out, series_of(node, column),
                  fmax(column->least,
                       fmax(highest_in(series_of(node, column)), highest_in(series_of(medians, column)))));
        if (isnan(mean))
            buf_puts(out, "?");
        else if (text_equal(column->key, "bytes_per_second"))
            buf_printf(out, " %s", units_bit_rate(mean).text);
        else
            buf_printf(out, " %.0f%s", mean, text_equal(column->key, "mhz") ? "" : "%");
        if (fabs(oddness) >= 10)
            buf_printf(out, " (%+.0f%%)", oddness);
    }
    buf_puts(out, "\n");
}

static void add_nodes(struct document *document, const json_t *nodes, const json_t *medians)
{
    size_t count = json_array_size(nodes);

    if (json_object_size(medians) <= 1)
        return;

    struct odd_node *ranked = mem_new(count, sizeof(*ranked));
    for (size_t i = 0; i < count; i++) {
        ranked[i] = (struct odd_node){json_array_get(nodes, i), .index = i};
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            ranked[i].oddness = fmax(ranked[i].oddness,
                                     floor(fabs(oddness_of(ranked[i].node, medians, &columns[column])) / 10));
    }
    qsort(ranked, count, sizeof(*ranked), compare_oddness);
    buf_printf(document_add(document, BLOCK_HEADING), "%s against the job's median",
               count > MOST_NODES ? "The nodes that differ most," : "Nodes");

    struct buf *table = document_add(document, BLOCK_TABLE);
    buf_puts(table, "NODE");
    for (size_t column = 0; column < COUNT_OF(columns); column++)
        if (series_of(medians, &columns[column]))
            buf_printf(table, "\t%s", columns[column].title);
    buf_puts(table, "\n");
    add_node(table, "median", medians, medians);
    for (size_t i = 0; i < count && i < MOST_NODES; i++)
        add_node(table, document_text(ranked[i].node, "name"), ranked[i].node, medians);
    free(ranked);
}

static void add_run(struct document *document, const json_t *run)
{
    struct buf *line = document_add(document, BLOCK_TEXT);
    int64_t started_ms = document_time(run, "started"), ended_ms = document_time(run, "ended");
    const char *state = document_text(run, "state"), *exit = document_text(run, "exit");

    buf_printf(line, "%s on %s from %s", ended_ms ? "Ran" : "Running", document_text(run, "hostlist"),
               units_local_time(started_ms, "%a %Y-%m-%d %H:%M:%S").text);
    if (ended_ms)
        buf_printf(line, " for %s: %s", units_duration_words((ended_ms - started_ms) / 1000).text,
                   text_equal(state, ENDED_SOMEHOW) ? "the scheduler does not say how it ended" : state);
    if (*exit)
        buf_printf(line, ", exit status %s", exit);
    document_add_bar(document, "the job", started_ms, ended_ms, "run");
}

static void add_events(struct document *document, const json_t *events)
{
    if (json_array_size(events))
        buf_puts(document_add(document, BLOCK_HEADING), "Its own events");
    for (size_t i = 0; i < json_array_size(events) && i < MOST_EVENTS; i++)
        buf_printf(document_add(document, BLOCK_TEXT), "%s  %s",
                   document_clock(document, document_time(json_array_get(events, i), "time")).text,
                   document_text(json_array_get(events, i), "message"));
}

static void add_replay(struct document *document, const json_t *report)
{
    if (!document_time(report, "moment") || !*document_text(report, "recording"))
        return;
    buf_puts(document_add(document, BLOCK_HEADING), "To see it");

    struct buf *line = document_add(document, BLOCK_TEXT);
    buf_puts(line, "fabtop replay ");
    text_add_quoted(line, document_text(report, "recording"));
    buf_printf(line, " --at %s", document_text(report, "moment"));
}

void document_of_job(struct document *document, const json_t *report)
{
    const json_t *runs = json_object_get(report, "runs"), *incidents = json_object_get(report, "incidents");
    const char *verdict = document_text(report, "verdict");
    struct vec causes = {0}, others = {0};

    document->since_ms = document_time(json_array_get(runs, 0), "started");
    document->until_ms = document_time(report, "until");
    buf_printf(document_add(document, BLOCK_TITLE), "Job %s, %s, of %s in %s", document_text(report, "id"),
               document_text(report, "name"), document_text(report, "user"), document_text(report, "queue"));
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_run(document, json_array_get(runs, i));
    buf_printf(document_add(document, BLOCK_HEADING), "Verdict: %s",
               text_equal(verdict, "nothing-found") ? "nothing found"
               : text_equal(verdict, "not-watched") ? "not watched"
                                                    : verdict);
    buf_puts(document_add(document, BLOCK_VERDICT), document_text(report, "sentence"));
    for (size_t i = 0; i < json_array_size(incidents); i++)
        vec_push(json_is_true(json_object_get(json_array_get(incidents, i), "cause")) ? &causes : &others,
                 json_array_get(incidents, i));
    document_add_incidents(document, "What can have hurt it, the first cause first", &causes, true);
    add_events(document, json_object_get(report, "events"));
    document_add_incidents(document, causes.count ? "Other incidents" : "Incidents", &others, true);
    add_nodes(document, json_object_get(report, "nodes"), json_object_get(report, "medians"));
    document_add_gaps(document, report);
    add_replay(document, report);
    vec_free(&causes);
    vec_free(&others);
}
