#include "base/guid_table.h"

#include "base/map.h"
#include "base/mem.h"

#include <stdlib.h>

struct guid_slot {
    uint64_t guid;
    unsigned number;
    void *value;
};

static struct guid_slot *find_slot(const struct guid_table *table, uint64_t guid, unsigned number)
{
    for (size_t at = map_hash_number(map_hash_number(0, guid), number);; at++) {
        struct guid_slot *slot = &table->slots[at & (table->capacity - 1)];

        if (!slot->value || (slot->guid == guid && slot->number == number))
            return slot;
    }
}

void *guid_table_get(const struct guid_table *table, uint64_t guid, unsigned number)
{
    return table->count ? find_slot(table, guid, number)->value : NULL;
}

static void grow(struct guid_table *table)
{
    struct guid_table old = *table;

    table->capacity = old.capacity ? old.capacity * 2 : 64;
    table->slots = mem_new(table->capacity, sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value)
            *find_slot(table, old.slots[i].guid, old.slots[i].number) = old.slots[i];
    }
    free(old.slots);
}

void guid_table_add(struct guid_table *table, uint64_t guid, unsigned number, void *value)
{
    if (table->count >= table->capacity / 2)
        grow(table);
    *find_slot(table, guid, number) = (struct guid_slot){guid, number, value};
    table->count++;
}

void guid_table_free(struct guid_table *table)
{
    free(table->slots);
    *table = (struct guid_table){0};
}
