/* A report as people read it: headings, sentences and tables, for a terminal, the console or a web page. */
#pragma once

#include "base/buf.h"
#include "base/units.h"
#include "base/vec.h"

#include <jansson.h>

enum block_kind {
    BLOCK_TITLE,
    BLOCK_HEADING,
    /* The sentence that matters most. */
    BLOCK_VERDICT,
    BLOCK_TEXT,
    /* Lines of cells with tabs between. The first has the headings, and the last column may be long. */
    BLOCK_TABLE,
};

struct document_block {
    enum block_kind kind;
    struct buf text;
};

/* A stretch of time on the timeline. */
struct document_bar {
    char *label;
    int64_t from_ms, until_ms;
    /* A severity's name, "gap" or "run". */
    const char *style;
};

/* It owns its lists' items. All of its text is clean. */
struct document {
    struct vec blocks, bars;
    int64_t since_ms, until_ms;
};

/* For a job or a time range, as the report is. */
struct document *document_new(const json_t *report);
void document_free(struct document *document);
void document_write_text(const struct document *document, struct buf *out);
/* One page that loads nothing and runs nothing. */
void document_write_html(const struct document *document, struct buf *out);

/* For the files that fill one. */

/* Starts a block, and returns its text. */
struct buf *document_add(struct document *document, enum block_kind kind);
void document_add_bar(struct document *document, const char *label, int64_t from_ms, int64_t until_ms,
                      const char *style);
/* A member of a report's object, or with no key the value itself: its text, or "" if there is none or it is
 * not clean; its time or 0. */
const char *document_text(const json_t *object, const char *key);
int64_t document_time(const json_t *object, const char *key);
/* With the day if the document spans several. */
struct label document_clock(const struct document *document, int64_t unix_ms);
/* Each under its heading. */
void document_add_incidents(struct document *document, const char *heading, const struct vec *incidents,
                            bool with_relation);
void document_add_gaps(struct document *document, const json_t *report);
void document_of_job(struct document *document, const json_t *report);
void document_of_digest(struct document *document, const json_t *report);
