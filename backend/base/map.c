#include "base/map.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

/* The finalizer of SplitMix64. */
uint64_t map_hash_number(uint64_t seed, uint64_t number)
{
    uint64_t hash = seed + number + 0x9e3779b97f4a7c15U;

    hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9U;
    hash = (hash ^ (hash >> 27)) * 0x94d049bb133111ebU;
    return hash ^ (hash >> 31);
}

/* FNV-1a, mixed so that the low bits are good too. */
uint64_t map_hash_text(uint64_t seed, const char *text)
{
    uint64_t hash = 0xcbf29ce484222325U;

    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3U;
    return map_hash_number(seed, hash);
}

static struct map_entry **bucket_of(const struct map *map, const char *key)
{
    return &map->buckets[map_hash_text(0, key) & (map->bucket_count - 1)];
}

/* The link that points, or would point, at the key's entry. */
static struct map_entry **link_of(const struct map *map, const char *key)
{
    struct map_entry **link = bucket_of(map, key);

    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->chain;
    return link;
}

static void grow(struct map *map)
{
    free(map->buckets);
    map->bucket_count = map->bucket_count ? 4 * map->bucket_count : 16;
    map->buckets = mem_new(map->bucket_count, sizeof(struct map_entry *));
    for (struct map_entry *entry = map->first; entry; entry = entry->next) {
        struct map_entry **bucket = bucket_of(map, entry->key);

        entry->chain = *bucket;
        *bucket = entry;
    }
}

void *map_get(const struct map *map, const char *key)
{
    struct map_entry *entry = map->count ? *link_of(map, key) : NULL;

    return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
    if (map->count >= map->bucket_count)
        grow(map);
    struct map_entry **link = link_of(map, key);

    if (!*link) {
        size_t size = strlen(key) + 1;
        struct map_entry *entry = mem_new(1, sizeof(*entry) + size);

        memcpy(entry->key, key, size);
        entry->previous = map->last;
        *(map->last ? &map->last->next : &map->first) = entry;
        map->last = *link = entry;
        map->count++;
    }
    void *old = (*link)->value;

    (*link)->value = value;
    return old;
}

void *map_remove(struct map *map, const char *key)
{
    if (!map->count)
        return NULL;
    struct map_entry **link = link_of(map, key), *entry = *link;

    if (!entry)
        return NULL;
    void *value = entry->value;

    *link = entry->chain;
    *(entry->previous ? &entry->previous->next : &map->first) = entry->next;
    *(entry->next ? &entry->next->previous : &map->last) = entry->previous;
    map->count--;
    free(entry);
    return value;
}

void map_free(struct map *map, void (*free_value)(void *))
{
    map_each (entry, map) {
        if (free_value)
            free_value(entry->value);
        free(entry);
    }
    free(map->buckets);
    *map = (struct map){0};
}

struct vec *map_list(struct map *map, const char *key)
{
    struct vec *list = map_get(map, key);

    if (!list) {
        list = mem_new(1, sizeof(*list));
        map_put(map, key, list);
    }
    return list;
}

void map_free_lists(struct map *map)
{
    map_each (entry, map)
        vec_free(entry->value);
    map_free(map, free);
}
