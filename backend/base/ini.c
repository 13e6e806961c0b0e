#include "base/ini.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    SECTION_NAME_LIMIT = 49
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

static bool read_section(char *line, struct ini_entry *entry, struct error *error)
{
    size_t length = strlen(line);

    if (strchr(line, ']') != line + length - 1)
        return error_set(error, "a section is written [name], alone on its line");
    line[length - 1] = '\0';
    entry->section = text_trim(line + 1);
    entry->key = entry->value = NULL;
    return strlen(entry->section) <= SECTION_NAME_LIMIT ||
           error_set(error, "a section's name has at most %d characters", SECTION_NAME_LIMIT);
}

static bool read_pair(char *line, struct ini_entry *entry, struct error *error)
{
    size_t length = strcspn(line, "=:");

    if (!line[length] || length == 0)
        return error_set(error, "expected 'key = value', not '%.60s'", line);
    line[length] = '\0';
    for (char *at = line; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    entry->key = text_trim(line);
    entry->value = text_trim(line + length + 1);
    return true;
}

bool ini_read(const char *name, const char *text, ini_visitor *visit, void *context, struct error *error)
{
    char *copy = mem_strdup(text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text), *rest = copy;
    struct ini_entry entry = {.section = ""};
    bool good = true;

    for (char *line; good && (line = text_next_line(&rest));) {
        entry.line++;
        plain_spaces(line);
        cut_comment(line);
        line = text_trim(line);
        if (*line)
            good = (*line == '[' ? read_section : read_pair)(line, &entry, error) &&
                   visit(context, &entry, error);
    }
    free(copy);
    return good || error_prefix(error, "%s:%d", name, entry.line);
}
