#include "model/model.h"

#include <assert.h>
#include <string.h>

/* That is for the agent's protocol, in programs/agent/wire.c. */
#define WIRE(...) .top_level = false

const struct kind_spec kind_table[KIND_COUNT] = {
#define KIND(id_, ...) [KIND_##id_] = {.id = #id_, .name = __VA_ARGS__},
#define FIELD(...)
#define COUNTER(...)
#include "model/metrics/all.def"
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
};

enum {
    FIELDS_IN_KIND_LIMIT = 255
};

/* Worked out once from the two tables. */
static struct kind_layout {
    enum field fields[FIELDS_IN_KIND_LIMIT + 1], stored[FIELDS_IN_KIND_LIMIT + 1];
    size_t field_count, stored_count, child_kinds, place_in_parent;
} layouts[KIND_COUNT];

__attribute__((constructor)) static void lay_out(void)
{
    for (enum field field = FIELD_NONE + 1; field < FIELD_COUNT; field++) {
        struct kind_layout *layout = &layouts[field_table[field].kind];

        assert(layout->field_count < FIELDS_IN_KIND_LIMIT);
        layout->fields[layout->field_count++] = field;
        if (schema_is_stored(field))
            layout->stored[layout->stored_count++] = field;
    }
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        if (kind_table[kind].parent)
            layouts[kind].place_in_parent = layouts[kind_table[kind].parent].child_kinds++;
    }
}

const enum field *schema_fields(enum kind kind)
{
    return layouts[kind].fields;
}

const enum field *schema_stored_fields(enum kind kind)
{
    return layouts[kind].stored;
}

size_t schema_child_kinds(enum kind kind)
{
    return layouts[kind].child_kinds;
}

size_t schema_place_in_parent(enum kind kind)
{
    return layouts[kind].place_in_parent;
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
