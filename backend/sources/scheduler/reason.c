#include "sources/scheduler/reason.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define SEPARATOR "; "
#define SIGNATURE " (by "

struct reason_part {
    const char *prefix, *start, *end;
    const char *author;
    size_t author_length;
};

static const char *prefix_at(const char *at)
{
    if (text_starts_with(at, REASON_OPERATOR))
        return REASON_OPERATOR;
    return text_starts_with(at, REASON_CHECK) ? REASON_CHECK : NULL;
}

/* The signature ends a part, since other tools append to a note with no separator. */
static void find_end(struct reason_part *part)
{
    const char *next = strstr(part->start, SEPARATOR "fabtop");
    const char *signature = strstr(part->start, SIGNATURE);
    const char *author = signature ? signature + strlen(SIGNATURE) : "";
    size_t length = strcspn(author, " ;)");

    if (signature && author[length] == ')' && (!next || signature < next)) {
        part->author = author;
        part->author_length = length;
        part->end = author + length + 1;
    } else {
        part->author = "";
        part->author_length = 0;
        part->end = part->start + strcspn(part->start, ";");
    }
}

static bool next_part(const char *from, struct reason_part *part)
{
    for (const char *at = strstr(from, "fabtop"); at; at = strstr(at + 1, "fabtop")) {
        const char *before = at;
        while (before > from && before[-1] == ' ')
            before--;
        part->prefix = prefix_at(at);
        if (part->prefix && (before == from || before[-1] == ';')) {
            part->start = at;
            find_end(part);
            return true;
        }
    }
    return false;
}

static bool part_is(const struct reason_part *part, const char *prefix, const char *author)
{
    return (!prefix || text_equal(part->prefix, prefix)) &&
           (!author || (strlen(author) == part->author_length &&
                        strncmp(author, part->author, part->author_length) == 0));
}

static void keep(struct buf *out, const char *start, const char *end)
{
    while (start < end && (*start == ';' || *start == ' '))
        start++;
    while (end > start && (end[-1] == ';' || end[-1] == ' '))
        end--;
    if (start == end)
        return;
    buf_separate(out, SEPARATOR);
    buf_add(out, start, (size_t)(end - start));
}

char *reason_without(const char *reason, const char *prefix, const char *author)
{
    struct buf out = {0};
    struct reason_part part;
    const char *kept_from = reason;

    for (const char *at = reason; next_part(at, &part); at = part.end) {
        if (part_is(&part, prefix, author)) {
            keep(&out, kept_from, part.start);
            kept_from = part.end;
        }
    }
    if (kept_from == reason)
        return mem_strdup(reason);
    keep(&out, kept_from, kept_from + strlen(kept_from));
    return buf_take(&out);
}

char *reason_own_parts(const char *reason)
{
    struct buf out = {0};
    struct reason_part part;

    for (const char *at = reason; next_part(at, &part); at = part.end)
        keep(&out, part.start, part.end);
    return buf_take(&out);
}

void reason_authors(const char *reason, const char *prefix, struct vec *authors)
{
    struct reason_part part;

    for (const char *at = reason; next_part(at, &part); at = part.end)
        if (part_is(&part, prefix, NULL))
            vec_push(authors, mem_strndup(part.author, part.author_length));
}

/* The text alone, with nothing left in it that could pass for the end of a part or the start of another. */
static char *bare_text(const char *prefix, const char *text, const char *signature)
{
    struct buf clean = {0};

    buf_puts(&clean, " ");
    text += strspn(text, " ");
    text += text_starts_with(text, prefix) ? strlen(prefix) : 0;
    text_add_clean(&clean, text, strlen(text));

    char *own = strstr(clean.data, signature);
    if (own)
        memmove(own, own + strlen(signature), strlen(own + strlen(signature)) + 1);
    for (char *at = clean.data; (at = strstr(at, SIGNATURE));)
        at[1] = '[';
    for (char *at = clean.data; (at = strstr(at, SEPARATOR "fabtop"));)
        at[0] = ',';
    char *bare = mem_strdup(text_trim(clean.data));
    buf_free(&clean);
    return bare;
}

char *reason_add(const char *old, const char *prefix, const char *text, const char *author, size_t limit)
{
    char *others = reason_without(old, prefix, author);
    char *signature = mem_printf(SIGNATURE "%s)", author);
    char *bare = bare_text(prefix, text, signature);
    struct buf out = {0};

    buf_puts(&out, others);
    buf_separate(&out, SEPARATOR);
    buf_puts(&out, prefix);
    size_t fixed = out.length + strlen(signature);
    if (fixed < limit) {
        bare[text_cut_length(bare, limit - fixed - 1)] = '\0';
        if (*text_trim(bare))
            buf_printf(&out, " %s", bare);
    }
    buf_puts(&out, signature);
    free(others);
    free(signature);
    free(bare);
    if (fixed <= limit)
        return buf_take(&out);
    buf_free(&out);
    return NULL;
}
