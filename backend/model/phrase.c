#include "model/phrase.h"

#include "base/text.h"

#include <string.h>

const char phrase_marks[] = {MARK_HOST,    MARK_HOSTS, MARK_USER,    MARK_DEVICE, MARK_NAME,
                             MARK_ADDRESS, MARK_GUID,  MARK_PRIVATE, MARK_END,    '\0'};

static void add_cleaned(struct buf *out, const char *phrase, bool keep_marks)
{
    for (;;) {
        size_t length = strcspn(phrase, phrase_marks);

        text_add_clean(out, phrase, length);
        if (!phrase[length])
            return;
        if (keep_marks)
            buf_add(out, phrase + length, 1);
        phrase += length + 1;
    }
}

void phrase_add_plain(struct buf *out, const char *phrase)
{
    add_cleaned(out, phrase, false);
}

void phrase_add_clean(struct buf *out, const char *phrase)
{
    add_cleaned(out, phrase, true);
}

char *phrase_plain(const char *phrase)
{
    struct buf out = {0};

    phrase_add_plain(&out, phrase);
    return buf_take(&out);
}
