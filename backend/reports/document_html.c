/* A document as one web page. Every text goes through add_text, and the page's policy forbids scripts
 * besides. */
#include "reports/document.h"

#include <math.h>
#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<style>\n"
    "body { font: 15px/1.45 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; color: "
    "#1c2024; background: #fff }\n"
    "h1 { font-size: 1.4em } h2 { font-size: 1.1em; margin: 1.6em 0 .4em } p { margin: .3em 0; "
    "overflow-wrap: anywhere }\n"
    ".verdict { font-size: 1.15em; padding: .6em .9em; background: #f1f4f8; border-left: 4px solid #3a6ea5 "
    "}\n"
    "table { border-collapse: collapse; width: 100% } th { font-size: .8em; color: #59636e }\n"
    "td, th { text-align: left; vertical-align: top; padding: .25em 1em .25em 0; border-bottom: 1px solid "
    "#e3e6ea; white-space: nowrap }\n"
    "td:last-child { white-space: normal; overflow-wrap: anywhere }\n"
    ".track { width: 70%; position: relative; padding: 0 } .track div { position: absolute; top: 25%; "
    "height: 50%; min-width: 3px }\n"
    "th.track span { float: right } .critical { background: #c62828 } .warning { background: #e08a00 }\n"
    ".watch { background: #c9b937 } .run { background: #3a6ea5 }\n"
    ".gap { background: repeating-linear-gradient(45deg, #888 0 3px, #ddd 3px 6px) }\n"
    "</style>\n";

static void add_text(struct buf *out, const char *text, size_t length)
{
    for (const char *at = text; at < text + length; at++) {
        if (strchr("&<>\"'", *at))
            buf_printf(out, "&#%d;", *at);
        else
            buf_add(out, at, 1);
    }
}

static void add_element(struct buf *out, const char *tag, const char *attributes, const char *text)
{
    buf_printf(out, "<%s%s>", tag, attributes);
    add_text(out, text, strlen(text));
    buf_printf(out, "</%s>\n", tag);
}

static void add_table(struct buf *out, const char *text)
{
    const char *tag = "th";

    buf_puts(out, "<table>\n<tr>");
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\t\n");
        buf_printf(out, "<%s>", tag);
        add_text(out, text, length);
        buf_printf(out, "</%s>%s", tag, text[length] == '\n' && text[length + 1] ? "\n<tr>" : "");
        tag = text[length] == '\n' ? "td" : tag;
    }
    buf_puts(out, "\n</table>\n");
}

static double percent_at(const struct document *document, int64_t unix_ms)
{
    return fmin(fmax(100 * (double)(unix_ms - document->since_ms) /
                         fmax((double)(document->until_ms - document->since_ms), 1),
                     0),
                100);
}

static void add_timeline(const struct document *document, struct buf *out)
{
    buf_printf(
        out, "<h2>Timeline</h2>\n<table>\n<tr><th></th><th></th><th class=\"track\">%s<span>%s</span></th>\n",
        document_clock(document, document->since_ms).text, document_clock(document, document->until_ms).text);
    vec_each (const struct document_bar *, bar, &document->bars) {
        double left = percent_at(document, bar->from_ms);
        buf_puts(out, "<tr>");
        add_element(out, "td", "", bar->label);
        buf_printf(out,
                   "<td>%s</td><td class=\"track\"><div class=\"%s\" style=\"left: %.2f%%; width: %.2f%%\" "
                   "title=\"%s to %s\"></div></td>\n",
                   bar->style, bar->style, left, fmax(percent_at(document, bar->until_ms) - left, 0),
                   document_clock(document, bar->from_ms).text, document_clock(document, bar->until_ms).text);
    }
    buf_puts(out, "</table>\n");
}

void document_write_html(const struct document *document, struct buf *out)
{
    static const char *const tags[] = {
        [BLOCK_TITLE] = "h1", [BLOCK_HEADING] = "h2", [BLOCK_VERDICT] = "p", [BLOCK_TEXT] = "p"};

    buf_puts(out, head);
    vec_each (const struct document_block *, block, &document->blocks) {
        const char *text = buf_text(&block->text);
        if (block->kind == BLOCK_TITLE)
            add_element(out, "title", "", text);
        if (block->kind == BLOCK_TABLE)
            add_table(out, text);
        else
            add_element(out, tags[block->kind], block->kind == BLOCK_VERDICT ? " class=\"verdict\"" : "",
                        text);
        if (block->kind == BLOCK_VERDICT && document->bars.count)
            add_timeline(document, out);
    }
    buf_puts(out, "</html>\n");
}
