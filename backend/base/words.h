/* Lists of words with spaces or commas between, as in the config and in sysfs. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define WORD_SEPARATORS ", \t"

/* The list may be NULL. */
static inline bool list_has_word(const char *list, const char *word)
{
    for (size_t length; list && *(list += strspn(list, WORD_SEPARATORS)); list += length) {
        length = strcspn(list, WORD_SEPARATORS);
        if (strlen(word) == length && memcmp(list, word, length) == 0)
            return true;
    }
    return false;
}
