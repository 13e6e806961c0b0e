/* The tables of rows: storage, lookup and order. */
#include "model/cells.h"

#include "base/map.h"
#include "base/text.h"
#include "model/phrase.h"
#include "model/update.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct text *text_new(const char *source, bool is_phrase)
{
    struct buf marked = {0}, plain = {0};

    if (is_phrase) {
        phrase_add_clean(&marked, source);
        buf_truncate(&marked, text_cut_length(buf_text(&marked), UPDATE_TEXT_LIMIT));
        phrase_add_plain(&plain, buf_text(&marked));
    } else {
        text_add_clean(&plain, source, strlen(source));
        buf_truncate(&plain, text_cut_length(buf_text(&plain), UPDATE_TEXT_LIMIT));
    }
    bool has_marks = marked.length > plain.length;
    struct text *text = mem_new(1, sizeof(*text) + plain.length + 1 + (has_marks ? marked.length + 1 : 0));

    text->references = 1;
    text->marked = memcpy(text->plain, buf_text(&plain), plain.length);
    if (has_marks)
        text->marked = memcpy(text->plain + plain.length + 1, marked.data, marked.length);
    buf_free(&marked);
    buf_free(&plain);
    return text;
}

struct text *text_hold(struct text *text)
{
    if (text)
        text->references++;
    return text;
}

void text_release(struct text *text)
{
    if (text && --text->references == 0)
        free(text);
}

int key_compare(const struct key *left, const struct key *right)
{
    for (size_t i = 0; i < COUNT_OF(left->text); i++) {
        int order =
            text_compare_natural(left->text[i] ? left->text[i] : "", right->text[i] ? right->text[i] : "");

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

static struct row **bucket_of(const struct table *table, const struct key *key)
{
    uint64_t hash = map_hash_number(map_hash_number(0, key->number[0]), key->number[1]);

    for (size_t i = 0; i < COUNT_OF(key->text) && key->text[i]; i++)
        hash = map_hash_text(hash, key->text[i]);
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void hash_row(struct table *table, struct row *row)
{
    struct row **bucket = bucket_of(table, &row->key);

    row->chain = *bucket;
    *bucket = row;
}

static void grow_buckets(struct table *table)
{
    free(table->buckets);
    table->bucket_count = table->bucket_count ? 4 * table->bucket_count : 16;
    table->buckets = mem_new(table->bucket_count, sizeof(struct row *));
    for (struct row *row = table->rows.first; row; row = row->next)
        hash_row(table, row);
}

static void append(struct row_list *list, struct row *row)
{
    row->previous = list->last;
    row->next = NULL;
    *(list->last ? &list->last->next : &list->first) = row;
    list->last = row;
}

struct row_list *row_children(const struct row *parent, enum kind kind)
{
    assert(kind_table[kind].parent == parent->kind);
    return &parent->children[layout.kinds[kind].place_in_parent];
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
    size_t texts = 0, numbers = 0, slot = 0;

    for (const enum field *field = schema_fields(row->kind); field_table[*field].key; field++, slot++) {
        row->states[slot] = VALUE_KNOWN;
        if (schema_is_text(*field)) {
            assert(key->text[texts]);
            row->cells[slot].text = text_new(key->text[texts], false);
            row->key.text[texts++] = row->cells[slot].text->plain;
        } else {
            row->cells[slot].number = row->key.number[numbers] = key->number[numbers];
            numbers++;
        }
    }
}

struct row *model_insert(struct model *model, enum kind kind, const struct key *key, struct row *parent)
{
    const struct kind_layout *place = &layout.kinds[kind];
    struct table *table = &model->tables[kind];
    struct row *row = mem_new(1, sizeof(*row) + place->slot_count * (sizeof(union cell) + 1) +
                                     place->child_kind_count * sizeof(struct row_list));

    row->model = model;
    row->kind = kind;
    row->serial = ++model->next_serial;
    row->parent = parent;
    row->children = (struct row_list *)(row->cells + place->slot_count);
    row->states = (uint8_t *)(row->children + place->child_kind_count);
    store_key(row, key);
    if (table->count++ >= table->bucket_count)
        grow_buckets(table);
    if (table->rows.last && key_compare(&table->rows.last->key, &row->key) > 0)
        table->unsorted = true;
    append(&table->rows, row);
    hash_row(table, row);
    if (parent)
        insert_sibling(row_children(parent, kind), row);
    return row;
}

/* The row keeps its own `next` links, so that a loop that stands on it can go on. */
void model_unlink(struct row *row)
{
    struct table *table = &row->model->tables[row->kind];
    struct row **link = bucket_of(table, &row->key);

    while (*link != row)
        link = &(*link)->chain;
    *link = row->chain;
    *(row->previous ? &row->previous->next : &table->rows.first) = row->next;
    *(row->next ? &row->next->previous : &table->rows.last) = row->previous;
    table->count--;
    if (row->parent) {
        struct row_list *list = row_children(row->parent, row->kind);

        *(row->previous_sibling ? &row->previous_sibling->next_sibling : &list->first) = row->next_sibling;
        *(row->next_sibling ? &row->next_sibling->previous_sibling : &list->last) = row->previous_sibling;
    }
    row->removed = true;
    row->chain = row->model->removed;
    row->model->removed = row;
}

static void free_row(struct row *row)
{
    const struct kind_layout *place = &layout.kinds[row->kind];

    for (size_t slot = 0; slot < place->slot_count; slot++) {
        if (schema_is_text(place->stored[slot]))
            text_release(row->cells[slot].text);
    }
    free(row);
}

void model_free_removed(struct model *model)
{
    while (model->removed) {
        struct row *row = model->removed;

        model->removed = row->chain;
        free_row(row);
    }
}

struct model *model_new(void)
{
    struct model *model = mem_new(1, sizeof(*model));

    model_insert(model, KIND_CLUSTER, &(struct key){0}, NULL);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    model_free_removed(model);
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        for (struct row *row = model->tables[kind].rows.first, *next; row; row = next) {
            next = row->next;
            free_row(row);
        }
        free(model->tables[kind].buckets);
    }
    free(model);
}

struct row *model_cluster(const struct model *model)
{
    return model->tables[KIND_CLUSTER].rows.first;
}

int64_t model_time_ms(const struct model *model)
{
    return row_int(model_cluster(model), CLUSTER_TIME);
}

size_t model_count(const struct model *model, enum kind kind)
{
    return model->tables[kind].count;
}

struct row *model_find(const struct model *model, enum kind kind, const struct key *key)
{
    const struct table *table = &model->tables[kind];
    struct row *row = table->count ? *bucket_of(table, key) : NULL;

    while (row && !key_equal(&row->key, key))
        row = row->chain;
    return row;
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

static void sort_table(struct table *table)
{
    struct vec rows = {0};

    for (struct row *row = table->rows.first; row; row = row->next)
        vec_push(&rows, row);
    if (rows.count)
        qsort(rows.items, rows.count, sizeof(void *), compare_rows);
    table->rows = (struct row_list){0};
    vec_each (struct row *, row, &rows)
        append(&table->rows, row);
    table->unsorted = false;
    vec_free(&rows);
}

struct row *model_first(const struct model *model, enum kind kind)
{
    /* The order is put off until it is asked for; it changes no value. */
    struct table *table = (struct table *)&model->tables[kind];

    if (table->unsorted)
        sort_table(table);
    return table->rows.first;
}

struct row *row_next(const struct row *row)
{
    struct row *next = row->next;

    while (next && next->removed)
        next = next->next;
    /* A pass over a large table mostly waits for memory. */
    if (next) {
        __builtin_prefetch(next->next);
        __builtin_prefetch(next->states);
        __builtin_prefetch(next->states + 64);
    }
    return next;
}

struct row *row_first_child(const struct row *parent, enum kind kind)
{
    return parent ? row_children(parent, kind)->first : NULL;
}

struct row *row_next_sibling(const struct row *row)
{
    struct row *next = row->next_sibling;

    while (next && next->removed)
        next = next->next_sibling;
    return next;
}
