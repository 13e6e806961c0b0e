#include "base/pool.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* ASan sees the use of a freed item only if each is an allocation of its own. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define ITEMS_APART true
#else
#define ITEMS_APART false
#endif

enum {
    /* Each block is twice the one before, up to this many times, so that a few items take little memory. */
    DOUBLINGS = 10
};

void *pool_take(struct pool *pool)
{
    if (ITEMS_APART)
        return mem_new(1, pool->item_size);
    if (pool->spare.count)
        return memset(vec_remove_at(&pool->spare, pool->spare.count - 1), 0, pool->item_size);
    if (!pool->fresh_count) {
        pool->fresh_count = (size_t)1 << (pool->blocks.count < DOUBLINGS ? pool->blocks.count : DOUBLINGS);
        pool->fresh = mem_new(pool->fresh_count, pool->item_size);
        vec_push(&pool->blocks, pool->fresh);
    }
    void *item = pool->fresh;

    pool->fresh += pool->item_size;
    pool->fresh_count--;
    return item;
}

void pool_give(struct pool *pool, void *item)
{
    if (ITEMS_APART)
        free(item);
    else
        vec_push(&pool->spare, item);
}

void pool_free(struct pool *pool)
{
    vec_free_all(&pool->blocks);
    vec_free(&pool->spare);
    *pool = (struct pool){.item_size = pool->item_size};
}
