#include "sources/nodes/ssh/pattern.h"

#include "base/buf.h"

#include <string.h>

bool pattern_matches(const char *pattern, size_t length, const char *name)
{
    /* Only the latest star is ever retried, which keeps this quadratic at worst. */
    const char *retry_name = NULL;
    size_t at = 0, retry_at = 0;
    while (*name) {
        if (at < length && pattern[at] == '*') {
            retry_at = ++at;
            retry_name = name;
        } else if (at < length && (pattern[at] == '?' || pattern[at] == *name)) {
            at++;
            name++;
        } else if (retry_name) {
            at = retry_at;
            name = ++retry_name;
        } else {
            return false;
        }
    }
    while (at < length && pattern[at] == '*')
        at++;
    return at == length;
}

bool pattern_list_matches(const char *list, const char *name)
{
    bool matched = false;
    while (*list) {
        bool negated = *list == '!';
        list += negated;
        size_t length = (size_t)(strchrnul(list, ',') - list);
        if (pattern_matches(list, length, name)) {
            if (negated)
                return false;
            matched = true;
        }
        list += length + (list[length] == ',');
    }
    return matched;
}

char *pattern_expand(const char *text, const char *letters, const char *const *values)
{
    struct buf out = {0};
    for (; *text; text++) {
        const char *letter = *text == '%' && text[1] ? strchr(letters, text[1]) : NULL;
        if (letter) {
            buf_puts(&out, values[letter - letters]);
            text++;
        } else if (*text == '%' || *text == '$') {
            buf_free(&out);
            return NULL;
        } else {
            buf_add(&out, text, 1);
        }
    }
    return buf_take(&out);
}

char *pattern_lower(char *text)
{
    for (char *at = text; *at; at++) {
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
    }
    return text;
}
