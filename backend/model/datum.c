#include "model/datum.h"

#include "base/text.h"
#include "model/phrase.h"
#include "model/update.h"

#include <stdlib.h>
#include <string.h>

struct shared_text *shared_text_new(const char *source, bool is_phrase)
{
    struct buf marked = {0}, plain = {0};

    if (is_phrase) {
        phrase_add_clean(&marked, source);
        buf_truncate(&marked, text_cut_length(buf_text(&marked), UPDATE_TEXT_LIMIT));
        phrase_add_plain(&plain, buf_text(&marked));
    } else {
        text_add_clean(&plain, source, strlen(source));
        buf_truncate(&plain, text_cut_length(buf_text(&plain), UPDATE_TEXT_LIMIT));
    }
    bool has_marks = marked.length > plain.length;
    struct shared_text *text =
        mem_new(1, sizeof(*text) + plain.length + 1 + (has_marks ? marked.length + 1 : 0));

    text->references = 1;
    text->marked = memcpy(text->plain, buf_text(&plain), plain.length);
    if (has_marks)
        text->marked = memcpy(text->plain + plain.length + 1, marked.data, marked.length);
    buf_free(&marked);
    buf_free(&plain);
    return text;
}

struct shared_text *shared_text_hold(struct shared_text *text)
{
    if (text)
        text->references++;
    return text;
}

void shared_text_release(struct shared_text *text)
{
    if (text && --text->references == 0)
        free(text);
}
