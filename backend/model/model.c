/* The rows of each kind: adding, removing, finding and ordering them. */
#include "model/storage.h"

#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* How far ahead of a pass the rows are fetched. */
    PREFETCH_ROWS = 32
};

static bool is_pci_address(const char *text)
{
    return strlen(text) == strlen("0000:3b:00.0") && text[4] == ':' && text[10] == '.';
}

/* A natural order would take the digits of a hexadecimal address for a number. */
static int compare_texts(const char *left, const char *right)
{
    return is_pci_address(left) && is_pci_address(right) ? strcmp(left, right)
                                                         : text_compare_natural(left, right);
}

int key_compare(const struct key *left, const struct key *right)
{
    for (size_t i = 0; i < COUNT_OF(left->text); i++) {
        int order = compare_texts(left->text[i] ? left->text[i] : "", right->text[i] ? right->text[i] : "");

        if (order)
            return order;
    }
    for (size_t i = 0; i < COUNT_OF(left->number); i++) {
        if (left->number[i] != right->number[i])
            return left->number[i] < right->number[i] ? -1 : 1;
    }
    return 0;
}

static bool key_equal(const struct key *left, const struct key *right)
{
    return left->number[0] == right->number[0] && left->number[1] == right->number[1] &&
           text_equal(left->text[0], right->text[0]) && text_equal(left->text[1], right->text[1]);
}

static struct row **bucket_of(const struct kind_store *store, const struct key *key)
{
    uint64_t hash = map_hash_number(map_hash_number(0, key->number[0]), key->number[1]);

    for (size_t i = 0; i < COUNT_OF(key->text) && key->text[i]; i++)
        hash = map_hash_text(hash, key->text[i]);
    return &store->buckets[hash & (store->bucket_count - 1)];
}

static void hash_row(struct kind_store *store, struct row *row)
{
    struct row **bucket = bucket_of(store, &row->key);

    row->chain = *bucket;
    *bucket = row;
}

static void grow_buckets(struct kind_store *store)
{
    free(store->buckets);
    store->bucket_count = store->bucket_count ? 4 * store->bucket_count : 16;
    store->buckets = mem_new(store->bucket_count, sizeof(struct row *));
    for (struct row *row = store->rows.first; row; row = row->next)
        hash_row(store, row);
}

static void append(struct row_list *list, struct row *row)
{
    row->previous = list->last;
    row->next = NULL;
    *(list->last ? &list->last->next : &list->first) = row;
    list->last = row;
}

static struct row_list *row_children(const struct row *parent, enum kind kind)
{
    assert(kind_table[kind].parent == parent->kind);
    return (struct row_list *)&parent->children[schema_place_in_parent(kind)];
}

/* Searches from the end, since children mostly come in order. */
static void insert_sibling(struct row_list *list, struct row *row)
{
    struct row *before = list->last;

    while (before && key_compare(&before->key, &row->key) > 0)
        before = before->previous_sibling;
    row->previous_sibling = before;
    row->next_sibling = before ? before->next_sibling : list->first;
    *(before ? &before->next_sibling : &list->first) = row;
    *(row->next_sibling ? &row->next_sibling->previous_sibling : &list->last) = row;
}

static void store_key(struct row *row, const struct key *key)
{
    size_t texts = 0, numbers = 0;

    for (const enum field *field = schema_fields(row->kind); field_table[*field].key; field++) {
        if (schema_is_text(*field)) {
            assert(key->text[texts]);
            storage_put_text(row, *field, key->text[texts]);
            row->key.text[texts++] = row_text(row, *field);
        } else {
            row->key.number[numbers] = key->number[numbers];
            storage_put(storage_of(row, *field), row->index, VALUE_KNOWN,
                        (union datum){key->number[numbers++]});
        }
    }
}

struct row *model_insert(struct model *model, enum kind kind, const struct key *key, struct row *parent)
{
    struct kind_store *store = &model->kinds[kind];
    struct row *row = pool_take(&store->pool);

    row->model = model;
    row->kind = (uint16_t)kind;
    row->parent = parent;
    storage_add(row);
    store_key(row, key);
    if (store->count++ >= store->bucket_count)
        grow_buckets(store);
    if (store->rows.last && key_compare(&store->rows.last->key, &row->key) > 0)
        store->unsorted = store->scattered = true;
    append(&store->rows, row);
    hash_row(store, row);
    if (parent)
        insert_sibling(row_children(parent, kind), row);
    return row;
}

/* The row keeps its own `next` links, so that a loop that stands on it can go on. */
void model_unlink(struct row *row)
{
    struct kind_store *store = &row->model->kinds[row->kind];
    struct row **link = bucket_of(store, &row->key);

    while (*link != row)
        link = &(*link)->chain;
    *link = row->chain;
    *(row->previous ? &row->previous->next : &store->rows.first) = row->next;
    *(row->next ? &row->next->previous : &store->rows.last) = row->previous;
    store->count--;
    store->scattered = true;
    if (row->parent) {
        struct row_list *list = row_children(row->parent, row->kind);

        *(row->previous_sibling ? &row->previous_sibling->next_sibling : &list->first) = row->next_sibling;
        *(row->next_sibling ? &row->next_sibling->previous_sibling : &list->last) = row->previous_sibling;
    }
    row->removed = true;
    row->chain = row->model->removed;
    row->model->removed = row;
}

void model_free_removed(struct model *model)
{
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        storage_trim(model, kind);
    while (model->removed) {
        struct row *row = model->removed;

        model->removed = row->chain;
        pool_give(&model->kinds[row->kind].pool, row);
    }
}

struct model *model_new(void)
{
    struct model *model = mem_new(1, sizeof(*model));

    storage_init(model);
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        model->kinds[kind].pool.item_size =
            sizeof(struct row) + schema_child_kinds(kind) * sizeof(struct row_list);
    model_insert(model, KIND_CLUSTER, &(struct key){0}, NULL);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        struct kind_store *store = &model->kinds[kind];

        for (size_t index = 0; index < store->used; index++)
            pool_give(&store->pool, store->handles[index]);
        pool_free(&store->pool);
        free(store->buckets);
    }
    storage_free(model);
    free(model);
}

struct row *model_cluster(const struct model *model)
{
    return model->kinds[KIND_CLUSTER].rows.first;
}

int64_t model_time_ms(const struct model *model)
{
    return row_int(model_cluster(model), CLUSTER_TIME);
}

size_t model_count(const struct model *model, enum kind kind)
{
    return model->kinds[kind].count;
}

struct row *model_find(const struct model *model, enum kind kind, const struct key *key)
{
    const struct kind_store *store = &model->kinds[kind];
    struct row *row = store->count ? *bucket_of(store, key) : NULL;

    while (row && !key_equal(&row->key, key))
        row = row->chain;
    return row;
}

struct row *model_find_again(const struct model *model, enum kind kind, const struct key *key,
                             uint32_t *guess)
{
    const struct kind_store *store = &model->kinds[kind];
    struct row *row = *guess < store->used ? store->handles[*guess] : NULL;

    if (row && !row->removed && key_equal(&row->key, key))
        return row;
    row = model_find(model, kind, key);
    if (row)
        *guess = row->index;
    return row;
}

struct row *row_follow(const struct row *from, enum kind kind, const struct key *key)
{
    return model_find_again(from->model, kind, key, &from->model->kinds[from->kind].followed[from->index]);
}

struct row *model_node(const struct model *model, const char *name)
{
    return name ? model_find(model, KIND_NODE, KEY(.text = {name})) : NULL;
}

struct row *model_port(const struct model *model, uint64_t guid, uint64_t number)
{
    return model_find(model, KIND_PORT, KEY(.number = {guid, number}));
}

static int compare_rows(const void *left, const void *right)
{
    return key_compare(&(*(struct row *const *)left)->key, &(*(struct row *const *)right)->key);
}

static void sort_rows(struct kind_store *store)
{
    struct vec rows = {0};

    for (struct row *row = store->rows.first; row; row = row->next)
        vec_push(&rows, row);
    if (rows.count)
        qsort(rows.items, rows.count, sizeof(void *), compare_rows);
    store->rows = (struct row_list){0};
    vec_each (struct row *, row, &rows)
        append(&store->rows, row);
    store->unsorted = false;
    vec_free(&rows);
}

struct row *model_first(const struct model *model, enum kind kind)
{
    /* The order is put off until it is asked for; it changes no value. */
    struct kind_store *store = (struct kind_store *)&model->kinds[kind];

    if (store->unsorted)
        sort_rows(store);
    return store->rows.first;
}

/* A pass goes through the rows in the order of their indexes, whether by kind or by parent. */
static PREFETCHER void prefetch_later_row(const struct row *row)
{
    const struct kind_store *store = &row->model->kinds[row->kind];

    if (row->index + PREFETCH_ROWS < store->used) {
        const struct row *later = store->handles[row->index + PREFETCH_ROWS];

        __builtin_prefetch(later);
        __builtin_prefetch(&later->previous);
        __builtin_prefetch(later->children);
    }
}

struct row *row_next(const struct row *row)
{
    struct row *next = row->next;

    prefetch_later_row(row);
    while (next && next->removed)
        next = next->next;
    return next;
}

struct row *row_first_child(const struct row *parent, enum kind kind)
{
    return parent ? row_children(parent, kind)->first : NULL;
}

struct row *row_next_sibling(const struct row *row)
{
    struct row *next = row->next_sibling;

    prefetch_later_row(row);
    while (next && next->removed)
        next = next->next_sibling;
    return next;
}
