/* A growing list of pointers. It owns its array, and its items only where the holder says so. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts as {0}. Once anything is pushed, items[count] is NULL, so a list of strings is an argv. */
struct vec {
    void **items;
    size_t count, capacity;
};

/* Declares `type item` for each item in turn. Items are never NULL. */
#define vec_each(type, item, vec)                                       \
    for (size_t item##_at = 0, item##_go = 1; item##_go; item##_go = 0) \
        for (type item; item##_at < (vec)->count && ((item) = (vec)->items[item##_at]); item##_at++)

void vec_push(struct vec *vec, void *item);
/* Keeps the order of the rest. */
void *vec_remove_at(struct vec *vec, size_t index);
bool vec_remove(struct vec *vec, const void *item);
/* Frees the array only. */
void vec_free(struct vec *vec);
/* Calls free() on each item too. */
void vec_free_all(struct vec *vec);

/* For lists that own strings. */
void vec_push_copy(struct vec *vec, const char *text);
bool vec_has_text(const struct vec *vec, const char *text);
/* Natural order; frees the repeats. */
void vec_sort_unique(struct vec *vec);
