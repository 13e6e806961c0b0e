#include "base/vec.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

void vec_push(struct vec *vec, void *item)
{
    if (vec->count + 2 > vec->capacity) {
        vec->capacity = vec->capacity ? 2 * vec->capacity : 8;
        vec->items = mem_resize(vec->items, vec->capacity, sizeof(void *));
    }
    vec->items[vec->count++] = item;
    vec->items[vec->count] = NULL;
}

void *vec_remove_at(struct vec *vec, size_t index)
{
    void *item = vec->items[index];

    memmove(vec->items + index, vec->items + index + 1, (vec->count - index) * sizeof(void *));
    vec->count--;
    return item;
}

bool vec_remove(struct vec *vec, const void *item)
{
    for (size_t i = 0; i < vec->count; i++) {
        if (vec->items[i] == item) {
            vec_remove_at(vec, i);
            return true;
        }
    }
    return false;
}

void vec_free(struct vec *vec)
{
    free(vec->items);
    *vec = (struct vec){0};
}

void vec_free_all(struct vec *vec)
{
    for (size_t i = 0; i < vec->count; i++)
        free(vec->items[i]);
    vec_free(vec);
}

void vec_push_copy(struct vec *vec, const char *text)
{
    vec_push(vec, mem_strdup(text));
}

bool vec_has_text(const struct vec *vec, const char *text)
{
    vec_each (const char *, item, vec) {
        if (text_equal(item, text))
            return true;
    }
    return false;
}

static int compare_texts(const void *left, const void *right)
{
    return text_compare_natural(*(void *const *)left, *(void *const *)right);
}

void vec_sort_unique(struct vec *vec)
{
    size_t kept = 1;

    if (vec->count < 2)
        return;
    qsort(vec->items, vec->count, sizeof(void *), compare_texts);
    for (size_t i = 1; i < vec->count; i++) {
        if (strcmp(vec->items[i], vec->items[kept - 1]) == 0)
            free(vec->items[i]);
        else
            vec->items[kept++] = vec->items[i];
    }
    vec->count = kept;
    vec->items[kept] = NULL;
}
