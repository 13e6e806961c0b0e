/* Making a document, the parts that both kinds have, and writing one as text. */
#include "reports/document.h"

#include "base/text.h"
#include "reports/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_COLUMNS = 16,
    MOST_GAPS = 10,
};

struct buf *document_add(struct document *document, enum block_kind kind)
{
    struct document_block *block = mem_new(1, sizeof(*block));
    block->kind = kind;
    vec_push(&document->blocks, block);
    return &block->text;
}

void document_add_bar(struct document *document, const char *label, int64_t from_ms, int64_t until_ms,
                      const char *style)
{
    struct document_bar *bar = mem_new(1, sizeof(*bar));
    *bar = (struct document_bar){mem_strdup(label), from_ms, until_ms ? until_ms : document->until_ms, style};
    vec_push(&document->bars, bar);
}

/* A report may come from a server on another host. */
const char *document_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(key ? json_object_get(object, key) : object);
    return text && text_is_clean(text) ? text : "";
}

int64_t document_time(const json_t *object, const char *key)
{
    return report_time_ms(json_object_get(object, key));
}

struct label document_clock(const struct document *document, int64_t unix_ms)
{
    enum {
        MOST_MS_WITHOUT_DAY = 20 * 3600000,
        MOST_MS_WITH_SECONDS = 1200000
    };
    bool brief = document->until_ms - document->since_ms < MOST_MS_WITH_SECONDS;
    return units_local_time(unix_ms, document->until_ms - unix_ms > MOST_MS_WITHOUT_DAY ? "%m-%d %H:%M"
                                     : brief                                            ? "%H:%M:%S"
                                                                                        : "%H:%M");
}

void document_add_gaps(struct document *document, const json_t *report)
{
    const json_t *gaps = json_object_get(report, "gaps"), *remarks = json_object_get(report, "remarks");

    if (json_array_size(gaps) || json_array_size(remarks))
        buf_puts(document_add(document, BLOCK_HEADING), "Not watched, or not known");
    for (size_t i = 0; i < json_array_size(gaps) && i < MOST_GAPS; i++) {
        const json_t *gap = json_array_get(gaps, i);
        const char *source = document_text(gap, "source");
        int64_t from_ms = document_time(gap, "from"), until_ms = document_time(gap, "until");
        buf_printf(document_add(document, BLOCK_TEXT), "%s to %s (%s): %s%s%s",
                   document_clock(document, from_ms).text, document_clock(document, until_ms).text,
                   units_age((double)(until_ms - from_ms) / 1000).text, source, *source ? ": " : "",
                   document_text(gap, "why"));
        document_add_bar(document, *source ? source : "not recorded", from_ms, until_ms, "gap");
    }
    if (json_array_size(gaps) > MOST_GAPS)
        buf_printf(document_add(document, BLOCK_TEXT), "And %zu more gaps, which --json lists.",
                   json_array_size(gaps) - MOST_GAPS);
    for (size_t i = 0; i < json_array_size(remarks); i++)
        buf_puts(document_add(document, BLOCK_TEXT), document_text(json_array_get(remarks, i), NULL));
}

struct document *document_new(const json_t *report)
{
    struct document *document = mem_new(1, sizeof(*document));
    (json_object_get(report, "verdict") ? document_of_job : document_of_digest)(document, report);
    return document;
}

void document_free(struct document *document)
{
    if (!document)
        return;
    vec_each (struct document_block *, block, &document->blocks)
        buf_free(&block->text);
    vec_each (struct document_bar *, bar, &document->bars)
        free(bar->label);
    vec_free_all(&document->blocks);
    vec_free_all(&document->bars);
    free(document);
}

static int count_characters(const char *text, size_t length)
{
    int count = 0;
    while (length--)
        count += ((unsigned char)*text++ & 0xc0) != 0x80;
    return count;
}

/* The first pass measures the columns. */
static void write_table(const char *text, struct buf *out)
{
    int widths[MOST_COLUMNS] = {0};

    for (int writes = 0; writes <= 1; writes++) {
        size_t column = 0;
        for (const char *cell = text; *cell;) {
            size_t length = strcspn(cell, "\t\n");
            int width = count_characters(cell, length);
            bool last = cell[length] != '\t';
            widths[column] = !last && width > widths[column] ? width : widths[column];
            if (writes)
                buf_printf(out, "%.*s%*s", (int)length, cell, last ? 0 : widths[column] - width + 2, "");
            while (writes && last && out->length && out->data[out->length - 1] == ' ')
                buf_truncate(out, out->length - 1);
            buf_puts(out, writes && last ? "\n" : "");
            column = last ? 0 : (column + 1) % MOST_COLUMNS;
            cell += length + (cell[length] != '\0');
        }
    }
}

void document_write_text(const struct document *document, struct buf *out)
{
    vec_each (const struct document_block *, block, &document->blocks) {
        buf_puts(out, block->kind == BLOCK_HEADING ? "\n" : "");
        if (block->kind == BLOCK_TABLE)
            write_table(buf_text(&block->text), out);
        else
            buf_printf(out, "%s\n", buf_text(&block->text));
    }
}
