/* The arrays that hold a kind's values: growing them, and keeping them in the order of the rows. */
#include "model/storage.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

enum {
    CACHE_LINE = 64
};

void storage_init(struct model *model)
{
    for (enum field field = FIELD_NONE + 1; field < FIELD_COUNT; field++)
        model->fields[field] =
            (struct field_store){.kind = field_table[field].kind, .is_text = schema_is_text(field)};
}

static void clear_from(struct model *model, enum kind kind, size_t first)
{
    for (const enum field *field = schema_stored_fields(kind); *field; field++) {
        struct field_store *store = &model->fields[*field];

        for (size_t index = first; index < model->kinds[kind].used; index++) {
            storage_put(store, index, VALUE_UNKNOWN, (union datum){0});
            if (store->read)
                store->read[index] = false;
        }
    }
    model->kinds[kind].used = first;
}

void storage_free(struct model *model)
{
    for (enum field field = FIELD_NONE + 1; field < FIELD_COUNT; field++) {
        const struct field_store *store = &model->fields[field];

        for (size_t index = 0; store->is_text && store->values && index < model->kinds[store->kind].used;
             index++)
            shared_text_release(store->values[index].text);
        shared_text_release(store->last_text);
    }
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        free(model->kinds[kind].block);
}

/* Many fields are never set in any row. Left unwritten, their pages take no memory. */
static void copy_if_different(void *to, const void *from, size_t bytes)
{
    if (bytes && memcmp(to, from, bytes) != 0)
        memcpy(to, from, bytes);
}

/* Hands out the arrays of a block in turn. With no block it only measures. */
struct carver {
    char *block;
    size_t bytes, capacity, used;
};

/* Returns the array's new place. Each takes an odd number of cache lines, so that the values of one row do
 * not all compete for one set of the cache. */
static void *carve(struct carver *carver, void *old, size_t item_size)
{
    size_t offset = carver->bytes;

    carver->bytes += ((carver->capacity * item_size + CACHE_LINE - 1) / CACHE_LINE | 1) * CACHE_LINE;
    if (!carver->block)
        return old;
    copy_if_different(carver->block + offset, old, carver->used * item_size);
    return carver->block + offset;
}

static void carve_all(struct carver *carver, struct model *model, enum kind kind)
{
    struct kind_store *rows = &model->kinds[kind];

    rows->handles = carve(carver, rows->handles, sizeof(struct row *));
    rows->serials = carve(carver, rows->serials, sizeof(*rows->serials));
    rows->followed = carve(carver, rows->followed, sizeof(*rows->followed));
    for (const enum field *field = schema_stored_fields(kind); *field; field++) {
        struct field_store *store = &model->fields[*field];

        store->states = carve(carver, store->states, sizeof(*store->states));
        store->values = carve(carver, store->values, sizeof(*store->values));
        if (field_table[*field].type == TYPE_COUNTER)
            store->read = carve(carver, store->read, sizeof(*store->read));
    }
}

static void grow(struct model *model, enum kind kind)
{
    struct kind_store *rows = &model->kinds[kind];
    struct carver carver = {.capacity = rows->capacity ? 2 * rows->capacity : 8, .used = rows->used};

    carve_all(&carver, model, kind);
    carver.block = mem_new(carver.bytes + STORAGE_LOOKAHEAD * sizeof(union datum), 1);
    carver.bytes = 0;
    carve_all(&carver, model, kind);
    free(rows->block);
    rows->block = carver.block;
    rows->capacity = carver.capacity;
}

void storage_add(struct row *row)
{
    struct kind_store *rows = &row->model->kinds[row->kind];

    if (rows->used == rows->capacity)
        grow(row->model, row->kind);
    row->index = (uint32_t)rows->used++;
    rows->handles[row->index] = row;
    rows->serials[row->index] = ++row->model->last_serial;
}

static bool holds_text(const struct shared_text *held, const char *text)
{
    return held && strcmp(held->marked, text) == 0;
}

/* Most nodes have the same kernel, BIOS and so on. Sharing one copy spares memory, and lets a rule compare
 * them without reading each. */
void storage_put_text(struct row *row, enum field field, const char *text)
{
    struct field_store *store = storage_of(row, field);
    struct shared_text *shared = store->values[row->index].text;

    if (!holds_text(shared, text)) {
        if (!holds_text(store->last_text, text)) {
            struct shared_text *old = store->last_text;

            store->last_text = shared_text_new(text, field_table[field].type == TYPE_PHRASE);
            shared_text_release(old);
        }
        shared = store->last_text;
    }
    storage_put(store, row->index, VALUE_KNOWN, (union datum){.text = shared});
}

struct move {
    /* For each new index, the old one. */
    uint32_t *from;
    size_t count;
    void *scratch;
};

/* Inline, so that each size gets a loop of its own. */
static inline void move_array(const struct move *move, void *array, size_t item_size)
{
    for (size_t to = 0; to < move->count; to++)
        memcpy((char *)move->scratch + to * item_size, (char *)array + move->from[to] * item_size, item_size);
    copy_if_different(array, move->scratch, move->count * item_size);
}

static void move_field(const struct move *move, struct field_store *store)
{
    move_array(move, store->states, sizeof(*store->states));
    move_array(move, store->values, sizeof(*store->values));
    if (store->read)
        move_array(move, store->read, sizeof(*store->read));
    store->version++;
}

void storage_arrange(struct model *model, enum kind kind)
{
    struct kind_store *rows = &model->kinds[kind];

    if (!rows->scattered)
        return;
    struct move move = {.from = mem_resize(NULL, rows->used, sizeof(*move.from)),
                        .scratch = mem_resize(NULL, rows->used, sizeof(union datum))};

    model_each (row, model, kind)
        move.from[move.count++] = row->index;
    for (uint32_t index = 0; index < rows->used; index++) {
        if (rows->handles[index]->removed)
            move.from[move.count++] = index;
    }
    move_array(&move, rows->handles, sizeof(struct row *));
    move_array(&move, rows->serials, sizeof(*rows->serials));
    for (const enum field *field = schema_stored_fields(kind); *field; field++)
        move_field(&move, &model->fields[*field]);
    for (uint32_t index = 0; index < rows->used; index++)
        rows->handles[index]->index = index;
    /* A row that is added later would lie behind the removed ones. */
    rows->scattered = rows->used > rows->count;
    free(move.from);
    free(move.scratch);
}

void storage_trim(struct model *model, enum kind kind)
{
    storage_arrange(model, kind);
    clear_from(model, kind, model->kinds[kind].count);
    model->kinds[kind].scattered = false;
}
