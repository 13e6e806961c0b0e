#include "model/prefetch.h"

#include "model/cells.h"

void row_prefetch(const struct row *row, const enum field *fields)
{
    __builtin_prefetch(&row->kind);
    __builtin_prefetch(&row->parent);
    __builtin_prefetch(&row->states);
    for (; *fields; fields++) {
        size_t slot = layout.slot[*fields];
        const union cell *end = row->cells + layout.kinds[field_table[*fields].kind].slot_count;

        __builtin_prefetch(&row->cells[slot]);
        /* The states follow the cells, in a row with no children. */
        __builtin_prefetch((const uint8_t *)end + slot);
    }
}
