#include "model/cells.h"

#include <assert.h>
#include <string.h>

const struct kind_spec kind_table[KIND_COUNT] = {
#define KIND(id_, ...) [KIND_##id_] = {.id = #id_, .name = __VA_ARGS__},
#define FIELD(...)
#define COUNTER(...)
#include "model/metrics/all.def"
#undef KIND
#undef FIELD
#undef COUNTER
};

const struct field_spec field_table[FIELD_COUNT] = {
#define KIND(...)
#define FIELD(kind_, id, name_, type_, ...) \
    [kind_##_##id] = {.kind = KIND_##kind_, .name = name_, .type = TYPE_##type_, .help = __VA_ARGS__},
#define COUNTER(kind_, id, name_, ...)                                                                 \
    [kind_##_##id] = {.kind = KIND_##kind_, .name = name_, .type = TYPE_COUNTER, .help = __VA_ARGS__}, \
    [kind_##_##id##_DELTA] = {.kind = KIND_##kind_,                                                    \
                              .name = name_ ".delta",                                                  \
                              .type = TYPE_DELTA,                                                      \
                              .help = "Its gain since the previous sample",                            \
                              .hidden = true},
#include "model/metrics/all.def"
#undef KIND
#undef FIELD
#undef COUNTER
};

struct layout layout;

__attribute__((constructor)) static void lay_out(void)
{
    size_t field_counts[KIND_COUNT] = {0};

    for (enum field field = FIELD_NONE + 1; field < FIELD_COUNT; field++) {
        enum kind kind = field_table[field].kind;
        struct kind_layout *place = &layout.kinds[kind];

        assert(place->slot_count < CELLS_LIMIT && field_counts[kind] + 1 < 2 * CELLS_LIMIT);
        place->fields[field_counts[kind]++] = field;
        if (schema_is_stored(field)) {
            layout.slot[field] = (uint16_t)place->slot_count;
            place->stored[place->slot_count++] = field;
        }
    }
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        if (kind_table[kind].parent)
            layout.kinds[kind].place_in_parent = layout.kinds[kind_table[kind].parent].child_kind_count++;
    }
}

const enum field *schema_fields(enum kind kind)
{
    return layout.kinds[kind].fields;
}

static void count_key_fields(enum kind kind, size_t *texts, size_t *numbers)
{
    *texts = *numbers = 0;
    for (const enum field *field = schema_fields(kind); field_table[*field].key; field++)
        ++*(schema_is_text(*field) ? texts : numbers);
}

struct key schema_parent_key(enum kind kind, const struct key *key)
{
    struct key parent = {0};
    size_t texts, numbers;

    count_key_fields(kind_table[kind].parent, &texts, &numbers);
    memcpy(parent.text, key->text, texts * sizeof(key->text[0]));
    memcpy(parent.number, key->number, numbers * sizeof(key->number[0]));
    return parent;
}

enum kind schema_find_kind(const char *id)
{
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        if (strcmp(kind_table[kind].id, id) == 0)
            return kind;
    }
    return KIND_NONE;
}

enum field schema_find_field(enum kind kind, const char *name)
{
    const enum field *field = schema_fields(kind);

    while (*field && strcmp(field_table[*field].name, name) != 0)
        field++;
    return *field;
}

const char *schema_choice_name(enum field field, long long choice)
{
    const char *const *name = field_table[field].choices;

    for (; name && *name && choice > 0; choice--)
        name++;
    return name && *name && choice == 0 ? *name : "unknown";
}
