#include "term/styled_text.h"

#include "base/units.h"
#include "model/trend.h"

#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Followed by 'A' plus the role. */
enum {
    ROLE_ESCAPE = 1
};

void styled_role(struct buf *out, enum role role)
{
    buf_add(out, (char[]){ROLE_ESCAPE, (char)('A' + role)}, 2);
}

void styled_text(struct buf *out, enum role role, const char *text)
{
    styled_role(out, role);
    buf_puts(out, text);
    styled_role(out, ROLE_TEXT);
}

void styled_printf(struct buf *out, enum role role, const char *format, ...)
{
    char *text = mem_format_arguments(format);
    styled_text(out, role, text);
    free(text);
}

void styled_repeat(struct buf *out, const char *text, int count)
{
    size_t length = strlen(text);

    for (int i = 0; i < count; i++)
        buf_add(out, text, length);
}

void styled_add_code(struct buf *out, uint32_t code)
{
    static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    buf_add_u8(out, (uint8_t)(lead[more] | code >> (6 * more)));
    while (more-- > 0)
        buf_add_u8(out, (uint8_t)(0x80 | (code >> (6 * more) & 0x3f)));
}

void styled_counted(struct buf *out, size_t count, const char *noun)
{
    size_t length = strlen(noun);
    bool hissing = length > 2 && !strcmp(noun + length - 2, "ch");

    buf_printf(out, "%s %s", units_count(count).text, noun);
    if (count != 1)
        buf_puts(out, hissing ? "es" : "s");
}

/* A severity from a later release counts as the worst. */
static unsigned known_severity(enum severity severity)
{
    return (unsigned)severity > SEVERITY_CRITICAL ? SEVERITY_CRITICAL : (unsigned)severity;
}

enum role styled_severity_role(enum severity severity)
{
    return (enum role)(ROLE_OK + known_severity(severity));
}

void styled_severity(struct buf *out, enum severity severity)
{
    static const char *const words[] = {"ok", "WATCH", "WARN", "CRIT"};

    styled_text(out, styled_severity_role(severity), words[known_severity(severity)]);
}

static int steps_of(double share, int steps)
{
    return share > 0 ? (int)ceil(fmin(share, 1) * steps - 1e-9) : 0;
}

const char *styled_block(double share)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

    return blocks[steps_of(share, 7)];
}

void styled_sparkline(struct buf *out, enum role role, uint64_t trend)
{
    for (unsigned bucket = 0; bucket < TREND_BUCKETS; bucket++) {
        unsigned level = trend_level(trend, bucket);

        if (level == 0)
            styled_text(out, ROLE_BORDER, "·");
        else
            styled_text(out, level == 1 ? ROLE_DIM : role,
                        styled_block((level - 1.0) / (TREND_TOP_LEVEL - 1)));
    }
}

void styled_bar(struct buf *out, enum role role, double share, int width)
{
    int full = steps_of(share - 0.5 / width, width);

    styled_role(out, role);
    styled_repeat(out, "■", full);
    styled_role(out, ROLE_BORDER);
    styled_repeat(out, "·", width - full);
    styled_role(out, ROLE_TEXT);
}

size_t styled_decode(const char *bytes, size_t length, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)bytes[0];
    size_t more = (size_t)(lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);

    *code = more ? lead & (0x3fU >> more) : lead;
    if ((lead >= 0x80 && !more) || lead > 0xf4 || more >= length)
        return 0;
    for (size_t i = 1; i <= more; i++) {
        if (((uint8_t)bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | ((uint8_t)bytes[i] & 0x3fU);
    }
    return *code >= smallest[more] && *code <= 0x10ffff ? more + 1 : 0;
}

static uint32_t nearest_ascii(uint32_t code)
{
    static const wchar_t fancy[] = L"▁▂▃▄▅▆▇█■▲▼▶▸▾●·…─│┌┐└┘├↔→←↑↓µ×–—≥≤";
    static const char plain[] = "_.-:=+*##^v>+-*.>-|++++|-><^vux--><";
    const wchar_t *found = wcschr(fancy, (wchar_t)code);

    return found ? (uint32_t)plain[found - fancy] : '?';
}

static void shape_glyph(uint32_t code, struct glyph *glyph)
{
    glyph->code = code;
    glyph->width = 1;
    if (strcmp(nl_langinfo(CODESET), "UTF-8") != 0) {
        glyph->code = nearest_ascii(code);
        return;
    }
    bool changes_direction = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    int width = changes_direction ? -1 : wcwidth((wchar_t)code);
    if (width < 0)
        glyph->code = '?';
    else
        glyph->width = width;
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte < 0x7f;
}

bool styled_next(const char **text, struct glyph *glyph)
{
    const char *at = *text;
    uint32_t code;

    for (; *at && (uint8_t)*at < ' '; at++)
        if (*at == ROLE_ESCAPE && at[1] >= 'A' && at[1] < 'A' + ROLE_COUNT)
            glyph->role = (enum role)(*++at - 'A');
    *text = at;
    if (!*at)
        return false;
    /* The NUL is no continuation byte, so this never reads past it. */
    size_t length = is_plain(*at) ? 0 : styled_decode(at, 4, &code);
    if (length) {
        shape_glyph(code, glyph);
    } else {
        glyph->code = is_plain(*at) ? (uint32_t)*at : '?';
        glyph->width = 1;
    }
    *text += length ? length : 1;
    return true;
}

int styled_width(const char *text)
{
    struct glyph glyph = {0};
    int width = 0;

    for (;;) {
        for (; is_plain(*text); text++)
            width++;
        if (!styled_next(&text, &glyph))
            return width;
        width += glyph.width;
    }
}

/* Where the text goes on after as many glyphs as fit in the width. */
static const char *skip_width(const char *text, int width, struct glyph *glyph)
{
    struct glyph next = *glyph;

    for (const char *after = text; styled_next(&after, &next) && next.width <= width; text = after) {
        width -= next.width;
        *glyph = next;
    }
    return text;
}

static void add_both_ends(struct buf *out, const char *text, int head_width, int width)
{
    struct glyph glyph = {0};
    const char *head_end = skip_width(text, head_width, &glyph);

    buf_add(out, text, (size_t)(head_end - text));
    buf_puts(out, "…");

    const char *tail = skip_width(head_end, styled_width(head_end) - (width - head_width - 1), &glyph);

    styled_role(out, glyph.role);
    buf_puts(out, tail);
}

/* Names are told apart by their last part, unless that is a domain. One end of a link is enough to find it.
 */
void styled_add_name(struct buf *out, const char *name, int width)
{
    static const char arrow[] = " ↔ ";
    const char *between = strstr(name, arrow);
    char *first = mem_strndup(name, between ? (size_t)(between - name) : strlen(name));
    int with_arrow = styled_width(first) + styled_width(arrow);

    if (styled_width(name) <= width || width < 2)
        buf_puts(out, name);
    else if (between && with_arrow < width)
        add_both_ends(out, name, with_arrow, width);
    else if (between)
        styled_add_name(out, first, width);
    else
        add_both_ends(out, name, strchr(name, '.') && !strpbrk(name, " /") ? width - 1 : width / 3, width);
    free(first);
}
