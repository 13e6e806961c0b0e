/* A list that is sorted only as far as it is read. A screen shows a few dozen of 100,000 rows, and finding
 * those takes linear time. Items are known by the index that they were added with, which also breaks ties. */
#pragma once

#include "base/buf.h"

struct rank;

/* Starts as {0}. */
struct ranking {
    struct rank *ranks;
    /* 1 where the rank is in its final place. */
    char *placed;
    size_t count, capacity;
    struct buf texts;
    bool descending;
};

/* Empties it, with room for this many items. */
void ranking_reset(struct ranking *ranking, size_t capacity, bool descending);
void ranking_free(struct ranking *ranking);
/* One ranking holds numbers or texts, not both. NAN and NULL are unknown, and come last in either direction.
 */
void ranking_add_number(struct ranking *ranking, size_t index, double number);
void ranking_add_text(struct ranking *ranking, size_t index, const char *text);

/* Drops the items that fail the test, and keeps what is known of the order. */
void ranking_keep(struct ranking *ranking, bool (*test)(void *context, size_t index), void *context);

/* The index of the item at a position. */
size_t ranking_at(struct ranking *ranking, size_t position);
/* False if the index was not added. */
bool ranking_find(struct ranking *ranking, size_t index, size_t *position);
