/* Items of one size that lie side by side, so that a pass over them reads little else. */
#pragma once

#include "base/vec.h"

/* Starts as {.item_size = N}, where N keeps the items aligned. */
struct pool {
    size_t item_size;
    /* The blocks, and the items in them that were given back. */
    struct vec blocks, spare;
    /* What the newest block has never handed out. */
    char *fresh;
    size_t fresh_count;
};

/* A zeroed item, which stays where it is until it is given back. */
void *pool_take(struct pool *pool);
void pool_give(struct pool *pool, void *item);
/* Every item must have been given back. Until this call the pool keeps their memory. */
void pool_free(struct pool *pool);
