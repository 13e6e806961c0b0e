#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* The length of the well-formed UTF-8 sequence at `text`, or 0. */
static size_t decode(const char *text, size_t left, uint32_t *point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text[0];
    size_t length = lead < 0x80   ? 1
                    : lead < 0xc0 ? 0
                    : lead < 0xe0 ? 2
                    : lead < 0xf0 ? 3
                    : lead < 0xf8 ? 4
                                  : 0;

    if (!length || length > left)
        return 0;
    *point = length == 1 ? lead : lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | ((uint8_t)text[i] & 0x3f);
    }
    if (*point < smallest[length] || *point > 0x10ffff || (*point >= 0xd800 && *point <= 0xdfff))
        return 0;
    return length;
}

/* Controls, line separators, and the marks that reorder the text around them. */
static bool is_harmful(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) || point == 0x61c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static size_t clean_prefix(const char *text, size_t length)
{
    size_t at = 0;

    while (at < length) {
        uint32_t point = (uint8_t)text[at];
        size_t size = point < 0x80 ? 1 : decode(text + at, length - at, &point);

        if (!size || is_harmful(point))
            break;
        at += size;
    }
    return at;
}

void text_add_clean(struct buf *out, const char *text, size_t length)
{
    for (;;) {
        size_t clean = clean_prefix(text, length);
        uint32_t point;

        buf_add(out, text, clean);
        if (clean == length)
            return;
        size_t offender = decode(text + clean, length - clean, &point);
        size_t used = clean + (offender ? offender : 1);

        buf_puts(out, is_space(text[clean]) ? " " : "?");
        text += used;
        length -= used;
    }
}

bool text_is_clean(const char *text)
{
    size_t length = strlen(text);

    return clean_prefix(text, length) == length;
}

size_t text_cut_length(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);

    while (length > 0 && ((uint8_t)text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

/* Compares two runs of digits by value, and moves past them. */
static int compare_numbers(const char **left, const char **right)
{
    int first_difference = 0;

    while (**left == '0')
        ++*left;
    while (**right == '0')
        ++*right;
    for (; is_digit(**left) && is_digit(**right); ++*left, ++*right) {
        if (!first_difference)
            first_difference = **left - **right;
    }
    return is_digit(**left) ? 1 : is_digit(**right) ? -1 : first_difference;
}

int text_compare_natural(const char *left, const char *right)
{
    const char *a = left, *b = right;

    while (*a || *b) {
        int order = is_digit(*a) && is_digit(*b) ? compare_numbers(&a, &b) : (uint8_t)*a++ - (uint8_t)*b++;

        if (order)
            return order;
    }
    return strcmp(left, right);
}

bool text_equal(const char *left, const char *right)
{
    return left == right || (left && right && strcmp(left, right) == 0);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool same_letter(char left, char right)
{
    return (left | 0x20) == (right | 0x20);
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Levenshtein's, with two swapped letters as one edit, over the first characters only. */
static size_t edit_distance(const char *left, const char *right)
{
    enum {
        COMPARED = 64
    };
    size_t costs[COMPARED + 1][COMPARED + 1];
    size_t height = strnlen(left, COMPARED), width = strnlen(right, COMPARED);

    for (size_t x = 0; x <= width; x++)
        costs[0][x] = x;
    for (size_t y = 1; y <= height; y++) {
        costs[y][0] = y;
        for (size_t x = 1; x <= width; x++) {
            size_t replace = costs[y - 1][x - 1] + !same_letter(left[y - 1], right[x - 1]);

            costs[y][x] = smaller(replace, 1 + smaller(costs[y - 1][x], costs[y][x - 1]));
            if (y > 1 && x > 1 && same_letter(left[y - 1], right[x - 2]) &&
                same_letter(left[y - 2], right[x - 1]))
                costs[y][x] = smaller(costs[y][x], costs[y - 2][x - 2] + 1);
        }
    }
    return costs[height][width];
}

const char *text_nearest(const char *word, const struct vec *candidates)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;

    vec_each (const char *, candidate, candidates) {
        size_t cost = 4 * edit_distance(word, candidate);

        /* A word that was cut short is a likelier slip than as many wrong letters. */
        if (strlen(word) >= 3 && strcasestr(candidate, word))
            cost = 4 + cost / 8;
        if (cost < least) {
            least = cost;
            nearest = candidate;
        }
    }
    return nearest;
}

char *text_trim(char *text)
{
    while (is_space(*text))
        text++;
    size_t length = strlen(text);

    while (length && is_space(text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

char *text_next_line(char **rest)
{
    char *line = *rest;

    if (!line || !*line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");

    *rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    return line;
}

/* Returns where the word ends, or NULL inside an open quote. */
static const char *read_word(const char *at, struct buf *word)
{
    char quote = '\0';

    for (; *at && (quote || !is_space(*at)); at++) {
        if (*at == quote) {
            quote = '\0';
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else {
            if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
                at++;
            buf_add(word, at, 1);
        }
    }
    return quote ? NULL : at;
}

bool text_split_words(const char *text, struct vec *words, struct error *error)
{
    for (const char *at = text;;) {
        struct buf word = {0};

        while (is_space(*at))
            at++;
        if (!*at)
            return true;
        at = read_word(at, &word);
        if (!at) {
            buf_free(&word);
            return error_set(error, "a quote is not closed in: %s", text);
        }
        vec_push(words, buf_take(&word));
    }
}

void text_add_quoted(struct buf *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

    if (*word && !word[strspn(word, plain)]) {
        buf_puts(out, word);
        return;
    }
    buf_puts(out, "'");
    for (; *word; word++) {
        if (*word == '\'')
            buf_puts(out, "'\\''");
        else
            buf_add(out, word, 1);
    }
    buf_puts(out, "'");
}

void text_add_command(struct buf *out, const struct vec *words)
{
    for (size_t i = 0; i < words->count; i++) {
        if (i)
            buf_puts(out, " ");
        text_add_quoted(out, words->items[i]);
    }
}

void text_add_wrapped(struct buf *out, const char *text, size_t width, const char *indent)
{
    for (size_t used = 0; *text; text += strspn(text, " ")) {
        size_t length = strcspn(text, " ");

        if (used && used + 1 + length > width) {
            buf_printf(out, "\n%s", indent);
            used = 0;
        } else if (used) {
            buf_puts(out, " ");
            used++;
        }
        buf_add(out, text, length);
        used += length;
        text += length;
    }
}

bool text_to_int(const char *text, int64_t *value)
{
    char *end;

    if (!is_digit(text[*text == '-' || *text == '+']))
        return false;
    errno = 0;
    long long number = strtoll(text, &end, 10);

    if (errno || *end)
        return false;
    *value = number;
    return true;
}

bool text_to_uint(const char *text, int base, uint64_t *value)
{
    char *end;

    if (is_space(*text) || *text == '-' || *text == '+')
        return false;
    errno = 0;
    unsigned long long number = strtoull(text, &end, base);

    if (errno || end == text || *end)
        return false;
    *value = number;
    return true;
}

bool text_to_real(const char *text, double *value)
{
    char *end;

    if (text[strspn(text, "0123456789+-.eE")])
        return false;
    double number = strtod(text, &end);

    if (end == text || *end || !isfinite(number))
        return false;
    *value = number;
    return true;
}
