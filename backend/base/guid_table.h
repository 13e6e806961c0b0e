/* A hash table from a GUID and a port number to a pointer, which it does not own. Nothing is ever removed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Starts as {0}. */
struct guid_table {
    struct guid_slot *slots;
    size_t count, capacity;
};

void *guid_table_get(const struct guid_table *table, uint64_t guid, unsigned number);
/* The key must be new, and the value not NULL. */
void guid_table_add(struct guid_table *table, uint64_t guid, unsigned number, void *value);
void guid_table_free(struct guid_table *table);
