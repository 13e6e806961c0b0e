#include "programs/agent/collect/report.h"

#include "programs/agent/protocol.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct sent_row {
    struct buf fields;
    unsigned pass;
};

static void free_row(void *value)
{
    struct sent_row *row = value;
    buf_free(&row->fields);
    free(row);
}

void report_free(struct report *report)
{
    map_free(&report->rows, free_row);
    buf_free(&report->identity);
    buf_free(&report->fields);
    buf_free(&report->counters);
    buf_free(&report->changes);
    *report = (struct report){0};
}

/* Each word starts with its space. */
static size_t word_length(const char *words)
{
    return *words ? 1 + strcspn(words + 1, " ") : 0;
}

/* Users choose some of the values, and the console drops an agent for one line that is too long. So a row
 * takes as many lines as it needs. */
static void add_changes(struct report *report, const char *old, const char *new)
{
    struct buf *out = &report->changes;
    size_t line_at = out->length;
    buf_puts(out, report->identity.data);
    while (*new) {
        size_t old_length = word_length(old), new_length = word_length(new);
        if (old_length != new_length || memcmp(old, new, new_length) != 0) {
            if (out->length - line_at + new_length > PROTOCOL_LINE_LIMIT) {
                line_at = out->length + 1;
                buf_printf(out, "\n%s", report->identity.data);
            }
            buf_add(out, new, new_length);
        }
        old += old_length;
        new += new_length;
    }
    buf_puts(out, "\n");
}

static void finish_row(struct report *report)
{
    if (!report->identity.length)
        return;
    struct sent_row *row = map_get(&report->rows, report->identity.data);
    if (!row) {
        row = mem_new(1, sizeof(*row));
        map_put(&report->rows, report->identity.data, row);
    }
    row->pass = report->pass;
    if (strcmp(buf_text(&row->fields), buf_text(&report->fields)) != 0) {
        add_changes(report, buf_text(&row->fields), buf_text(&report->fields));
        buf_truncate(&row->fields, 0);
        buf_puts(&row->fields, buf_text(&report->fields));
    }
    if (report->counters.length)
        add_changes(report, "", report->counters.data);
    buf_truncate(&report->counters, 0);
    buf_truncate(&report->identity, 0);
    buf_truncate(&report->fields, 0);
}

void report_row(struct report *report, enum kind kind)
{
    assert(wire_kinds[kind].name);
    finish_row(report);
    report->kind = kind;
    buf_puts(&report->identity, wire_kinds[kind].name);
}

static const char *name_of(const struct report *report, enum field field)
{
    assert(wire_field(field)->kind == report->kind);
    return wire_field(field)->name;
}

void report_key(struct report *report, enum field field, const char *value)
{
    message_add(&report->identity, name_of(report, field), value);
}

void report_key_int(struct report *report, enum field field, int64_t value)
{
    message_add_int(&report->identity, name_of(report, field), value);
}

static struct buf *words_for(struct report *report, enum field field)
{
    return wire_field(field)->form == WIRE_COUNTER ? &report->counters : &report->fields;
}

void report_any_text(struct report *report, enum field field, const char *value)
{
    message_add(words_for(report, field), name_of(report, field), value);
}

void report_any_int(struct report *report, enum field field, int64_t value)
{
    if (wire_field(field)->form == WIRE_SIGNED ? value == REPORT_UNKNOWN : value < 0)
        report_any_text(report, field, NULL);
    else
        message_add_int(words_for(report, field), name_of(report, field), value);
}

void report_unsupported(struct report *report, enum field field)
{
    report_any_text(report, field, "-");
}

static bool drop_missing_rows(struct report *report)
{
    bool dropped = false;
    map_each (entry, &report->rows) {
        const struct sent_row *row = entry->value;
        if (row->pass != report->pass) {
            free_row(map_remove(&report->rows, entry->key));
            dropped = true;
        }
    }
    return dropped;
}

void report_end(struct report *report, enum kind list, struct buf *out)
{
    finish_row(report);
    bool relist = (drop_missing_rows(report) || report->pass == 0) && list;
    buf_puts(out, buf_text(&report->changes));
    if (relist) {
        buf_printf(out, "begin type=%s\n", wire_kinds[list].name);
        map_each (entry, &report->rows)
            buf_printf(out, "%s\n", entry->key);
        buf_printf(out, "end type=%s\n", wire_kinds[list].name);
    }
    buf_truncate(&report->changes, 0);
    report->pass++;
}

void report_event(struct buf *out, enum severity severity, const char *text)
{
    static const char *const names[] = {SEVERITY_NAMES};

    buf_puts(out, "event");
    message_add_pairs(out, (const char *[]){"severity", names[severity], "text", text, NULL});
    buf_puts(out, "\n");
}

void report_unchecked(struct report *report, const char *rule, const char *reason)
{
    report_row(report, KIND_UNCHECKED);
    report_key(report, UNCHECKED_RULE, rule);
    report_text(report, UNCHECKED_REASON, reason);
}

void report_memo(struct buf *out, const char *key, const char *value)
{
    buf_puts(out, "memo");
    message_add_pairs(out, (const char *[]){"key", key, "value", value, NULL});
    buf_puts(out, "\n");
}
