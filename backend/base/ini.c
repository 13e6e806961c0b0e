#include "base/ini.h"

#include "base/text.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* inih cuts longer section names and keys short without a word. */
enum {
    NAME_LIMIT = 49
};

/* inih is fed one line at a time without its value, which is held here: its line limit is 200 bytes, fixed
 * when it is built, and a hostlist can be far longer. */
struct reader {
    char *rest;
    struct ini_entry entry;
    ini_visitor *visit;
    void *context;
    struct error *error;
    bool failed;
};

/* Text copied from a web page often has no-break spaces. */
static void plain_spaces(char *line)
{
    char *to = line;

    for (const char *at = line; *at; at++) {
        if (at[0] == '\xc2' && at[1] == '\xa0') {
            *to++ = ' ';
            at++;
        } else {
            *to++ = *at;
        }
    }
    *to = '\0';
}

static void cut_comment(char *line)
{
    char quote = '\0';

    for (char *at = line; *at; at++) {
        if (*at == quote) {
            quote = '\0';
        } else if (!quote && (*at == '"' || *at == '\'') && strchr(at + 1, *at)) {
            quote = *at;
        } else if (!quote && (*at == '#' || *at == ';') && (at == line || isspace((unsigned char)at[-1]))) {
            *at = '\0';
            return;
        }
    }
}

static bool open_section(struct reader *reader, char *line, char *out, size_t size)
{
    size_t length = strlen(line);

    if (strchr(line, ']') != line + length - 1)
        return error_set(reader->error, "a section is written [name], alone on its line");
    line[length - 1] = '\0';
    reader->entry.section = text_trim(line + 1);
    reader->entry.key = reader->entry.value = NULL;
    if (strlen(reader->entry.section) > NAME_LIMIT)
        return error_set(reader->error, "a section's name has at most %d characters", NAME_LIMIT);
    snprintf(out, size, "[%s]\n", reader->entry.section);
    return reader->visit(reader->context, &reader->entry, reader->error);
}

static bool hold_value(struct reader *reader, char *line, char *out, size_t size)
{
    size_t length = strcspn(line, "=:");

    if (!line[length] || length == 0)
        return error_set(reader->error, "expected 'key = value', not '%.60s'", line);
    line[length] = '\0';
    reader->entry.value = text_trim(line + length + 1);
    for (char *at = line; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    snprintf(out, size, "%.*s=\n", NAME_LIMIT, text_trim(line));
    return true;
}

static char *next_line(char *out, int size, void *stream)
{
    struct reader *reader = stream;
    char *line = reader->failed ? NULL : text_next_line(&reader->rest);

    if (!line)
        return NULL;
    reader->entry.line++;
    plain_spaces(line);
    cut_comment(line);
    line = text_trim(line);
    snprintf(out, (size_t)size, "\n");
    if (*line)
        reader->failed = !(*line == '[' ? open_section : hold_value)(reader, line, out, (size_t)size);
    return reader->failed ? NULL : out;
}

static int on_pair(void *user, const char *section, const char *key, const char *value UNUSED)
{
    struct reader *reader = user;

    reader->entry.section = section;
    reader->entry.key = key;
    reader->failed = !reader->visit(reader->context, &reader->entry, reader->error);
    return !reader->failed;
}

bool ini_read(const char *name, const char *text, ini_visitor *visit, void *context, struct error *error)
{
    char *copy = mem_strdup(text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text);
    struct reader reader = {.rest = copy, .visit = visit, .context = context, .error = error};
    int bad_line = ini_parse_stream(next_line, &reader, on_pair, &reader);

    free(copy);
    if (reader.failed)
        return error_prefix(error, "%s:%d", name, reader.entry.line);
    return bad_line == 0 || error_set(error, "%s:%d: expected 'key = value' or '[section]'", name, bad_line);
}
