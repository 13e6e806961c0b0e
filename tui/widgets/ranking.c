#include "widgets/ranking.h"

#include "base/map.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct rank {
    double number;
    uint32_t index;
    /* Where its copy starts in `texts`; 0 for none. */
    uint32_t text_at;
};

void ranking_reset(struct ranking *ranking, size_t capacity, bool descending)
{
    if (capacity >= ranking->capacity) {
        ranking->capacity = capacity + 1;
        ranking->ranks = mem_resize(ranking->ranks, ranking->capacity, sizeof(struct rank));
        ranking->placed = mem_resize(ranking->placed, ranking->capacity, 1);
    }
    memset(ranking->placed, 0, capacity);
    buf_truncate(&ranking->texts, 0);
    buf_add_u8(&ranking->texts, 0);
    ranking->count = 0;
    ranking->descending = descending;
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->ranks);
    free(ranking->placed);
    buf_free(&ranking->texts);
}

void ranking_add_number(struct ranking *ranking, size_t index, double number)
{
    double signed_number = ranking->descending ? -number : number;

    ranking->ranks[ranking->count++] =
        (struct rank){.number = isnan(number) ? INFINITY : signed_number, .index = (uint32_t)index};
}

void ranking_add_text(struct ranking *ranking, size_t index, const char *text)
{
    ranking_add_number(ranking, index, text ? 0 : NAN);
    if (text) {
        ranking->ranks[ranking->count - 1].text_at = (uint32_t)ranking->texts.length;
        buf_add(&ranking->texts, text, strlen(text) + 1);
    }
}

void ranking_keep(struct ranking *ranking, bool (*test)(void *context, size_t index), void *context)
{
    size_t kept = 0;

    for (size_t i = 0; i < ranking->count; i++) {
        if (test(context, ranking->ranks[i].index)) {
            ranking->ranks[kept] = ranking->ranks[i];
            ranking->placed[kept++] = ranking->placed[i];
        }
    }
    ranking->count = kept;
}

static bool comes_before(const struct ranking *ranking, const struct rank *left, const struct rank *right)
{
    if (left->number != right->number)
        return left->number < right->number;
    if (left->text_at) {
        const char *texts = ranking->texts.data;
        int order = text_compare_natural(texts + left->text_at, texts + right->text_at);

        if (order)
            return ranking->descending ? order > 0 : order < 0;
    }
    return left->index < right->index;
}

static void swap(struct rank *left, struct rank *right)
{
    struct rank kept = *left;

    *left = *right;
    *right = kept;
}

/* The run of unplaced ranks around a position, with `end` just past it. */
static void find_run(const struct ranking *ranking, size_t position, size_t *start, size_t *end)
{
    const char *before = memrchr(ranking->placed, 1, position);
    const char *after = memchr(ranking->placed + position, 1, ranking->count - position);

    *start = before ? (size_t)(before - ranking->placed) + 1 : 0;
    *end = after ? (size_t)(after - ranking->placed) : ranking->count;
}

/* One step of quicksort: moves a rank of the run to its final place, and returns that. */
static size_t place(struct ranking *ranking, size_t start, size_t end, size_t pivot)
{
    struct rank *ranks = ranking->ranks, *last = &ranks[end - 1];
    size_t lower = start;

    swap(&ranks[pivot], last);
    for (size_t i = start; i + 1 < end; i++)
        if (comes_before(ranking, &ranks[i], last))
            swap(&ranks[i], &ranks[lower++]);
    swap(&ranks[lower], last);
    ranking->placed[lower] = 1;
    return lower;
}

size_t ranking_at(struct ranking *ranking, size_t position)
{
    while (!ranking->placed[position]) {
        size_t start, end;

        find_run(ranking, position, &start, &end);
        place(ranking, start, end, start + map_hash_number(start, end) % (end - start));
    }
    return ranking->ranks[position].index;
}

bool ranking_find(struct ranking *ranking, size_t index, size_t *position)
{
    size_t at = 0, start, end;

    while (at < ranking->count && ranking->ranks[at].index != index)
        at++;
    if (at == ranking->count)
        return false;
    if (!ranking->placed[at]) {
        find_run(ranking, at, &start, &end);
        at = place(ranking, start, end, at);
    }
    *position = at;
    return true;
}
