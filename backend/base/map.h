/* A hash table from strings to pointers. It owns copies of its keys, never its values. */
#pragma once

#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    struct map_entry *chain;
    struct map_entry *next, *previous;
    void *value;
    char key[];
};

/* Starts as {0}. */
struct map {
    struct map_entry **buckets;
    struct map_entry *first, *last;
    size_t count, bucket_count;
};

/* In order of insertion. The body may remove the current entry. */
#define map_each(entry, map)                                    \
    for (struct map_entry *entry = (map)->first, *entry##_next; \
         (entry) && (entry##_next = (entry)->next, 1); (entry) = entry##_next)

void *map_get(const struct map *map, const char *key);
/* Both return the value that was there, or NULL. */
void *map_put(struct map *map, const char *key, void *value);
void *map_remove(struct map *map, const char *key);
/* Calls free_value, if given, on each value. Leaves an empty map. */
void map_free(struct map *map, void (*free_value)(void *));

/* For a map whose values are lists: the key's list, which is made if there is none. */
struct vec *map_list(struct map *map, const char *key);
/* Frees such a map and its lists, but not their items. */
void map_free_lists(struct map *map);

uint64_t map_hash_text(uint64_t seed, const char *text);
uint64_t map_hash_number(uint64_t seed, uint64_t number);
