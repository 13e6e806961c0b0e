#include "engine/alerts/sender.h"

#include "base/text.h"

enum {
    MOST_LISTED = 30,
    SUMMARY_BYTES = 160,
};

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

static void add_summary(const json_t *message, struct buf *out)
{
    const json_t *opened = json_object_get(message, "opened"), *closed = json_object_get(message, "closed");
    const json_t *first = json_array_get(json_array_size(opened) ? opened : closed, 0);
    size_t others = json_array_size(opened) + json_array_size(closed) - 1;
    struct buf what = {0};

    buf_printf(&what, "%s: %s", text_of(first, "where"), text_of(first, "message"));
    buf_printf(out, "fabtop %s: %s: %.*s", text_of(message, "cluster"),
               json_array_size(opened) ? text_of(first, "severity") : "closed",
               (int)text_cut_length(what.data, SUMMARY_BYTES), what.data);
    if (others)
        buf_printf(out, " (and %zu more)", others);
    buf_puts(out, "\n");
    buf_free(&what);
}

/* No line begins with text from the cluster, which a mailer could take for a command. */
static void add_list(const json_t *findings, bool closed, struct buf *out)
{
    static const char *const details[][2] = {
        {"seen", "Seen"}, {"jobs", "Jobs"}, {"next_step", "Next"}, {"since", "Since"}};
    size_t count = json_array_size(findings);

    for (size_t i = 0; i < count && i < MOST_LISTED; i++) {
        const json_t *finding = json_array_get(findings, i);

        buf_printf(out, "\n%s, %s, %s: %s: %s\n", closed ? "closed" : text_of(finding, "change"),
                   text_of(finding, "severity"), text_of(finding, "rule"), text_of(finding, "where"),
                   text_of(finding, "message"));
        for (size_t detail = 0; !closed && detail < COUNT_OF(details); detail++)
            if (*text_of(finding, details[detail][0]))
                buf_printf(out, "  %s: %s\n", details[detail][1], text_of(finding, details[detail][0]));
    }
    if (count > MOST_LISTED)
        buf_printf(out, "\nand %zu more that %s\n", count - MOST_LISTED, closed ? "closed" : "opened");
}

void alert_write_text(const json_t *message, struct buf *out)
{
    add_summary(message, out);
    add_list(json_object_get(message, "opened"), false, out);
    add_list(json_object_get(message, "closed"), true, out);
}
