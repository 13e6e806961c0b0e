/* The check's result in words. */
#include "check/check.h"

#include "base/text.h"

#include <string.h>

enum {
    /* Torque keeps 256 bytes of a message, with its line end and NUL. */
    TORQUE_LINE_BYTES = 254,
};

static void add_finding(struct buf *line, const struct row *finding)
{
    buf_printf(line, "%s: %s: %s", row_text(finding, FINDING_RULE), row_string(finding, FINDING_WHERE),
               row_string(finding, FINDING_MESSAGE));
}

/* Nagios takes what follows a bar for performance data. Empties the line. */
static void end_line(struct buf *out, struct buf *line)
{
    size_t start = out->length;

    text_add_clean(out, buf_text(line), line->length);
    for (size_t i = start; i < out->length; i++)
        if (out->data[i] == '|')
            out->data[i] = '/';
    buf_puts(out, "\n");
    buf_free(line);
}

static void write_status(const struct check *check, struct buf *out)
{
    static const char *const words[] = {"OK", "OK", "WARNING", "CRITICAL"};
    struct buf line = {0};

    buf_printf(&line, "%s: %s: ", words[check->severity], check->node);
    if (check->findings.count)
        add_finding(&line, check->findings.items[0]);
    else
        buf_puts(&line, "no findings");
    if (check->findings.count > 1)
        buf_printf(&line, " (and %zu more)", check->findings.count - 1);
    map_each (entry, &check->unchecked)
        buf_printf(&line, "%s%s", entry->previous ? ", " : "; not checked: ", entry->key);
    end_line(out, &line);
}

static void write_detail(struct buf *out, const struct row *finding, const char *label, enum field field)
{
    struct buf line = {0};

    if (!*row_string(finding, field))
        return;
    buf_printf(&line, "  %s: %s", label, row_string(finding, field));
    end_line(out, &line);
}

void check_write_text(const struct check *check, struct buf *out)
{
    struct buf line = {0};

    write_status(check, out);
    vec_each (const struct row *, finding, &check->findings) {
        buf_printf(&line, "%s%s: ", row_text(finding, FINDING_SEVERITY),
                   row_known(finding, FINDING_ACKED_UNTIL) ? ", acknowledged" : "");
        add_finding(&line, finding);
        end_line(out, &line);
        write_detail(out, finding, "seen", FINDING_SEEN);
        write_detail(out, finding, "expected", FINDING_EXPECTED);
        write_detail(out, finding, "next", FINDING_NEXT_STEP);
    }
    map_each (entry, &check->unchecked) {
        buf_printf(&line, "not checked: %s: %s", entry->key, (const char *)entry->value);
        end_line(out, &line);
    }
    vec_each (const char *, remark, &check->remarks) {
        buf_printf(&line, "note: %s", remark);
        end_line(out, &line);
    }
}

/* Torque appends each new line to the node's note, so one fault must always give the same line: in one order,
 * and with no figure. The only digits in a site check's message are those of its name. */
void check_write_torque(const struct check *check, struct buf *out)
{
    struct vec faults = {0};
    struct buf line = {0};

    vec_each (const struct row *, finding, &check->findings) {
        const char *rule = row_text(finding, FINDING_RULE), *message = row_string(finding, FINDING_MESSAGE);
        bool constant = !strpbrk(message, "0123456789") || text_equal(rule, "site-check");

        if (check_severity_of(finding) == SEVERITY_CRITICAL)
            vec_push(&faults, mem_printf("%s: %s%s%s", rule, row_string(finding, FINDING_WHERE),
                                         constant ? ": " : "", constant ? message : ""));
    }
    vec_sort_unique(&faults);
    vec_each (const char *, fault, &faults)
        buf_printf(&line, "%s%s", line.length ? "; " : "ERROR fabtop-check: ", fault);
    vec_free_all(&faults);
    if (!line.length)
        return;
    buf_truncate(&line, text_cut_length(line.data, TORQUE_LINE_BYTES));
    end_line(out, &line);
}
