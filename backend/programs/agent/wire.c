#include "programs/agent/wire.h"

#include <assert.h>

const struct wire_kind wire_kinds[KIND_COUNT] = {
    [KIND_NODE] = {"node", 1},
#define WIRE(...) __VA_ARGS__
#define KIND(id, name, wire, ...) [KIND_##id] = {wire},
#define FIELD(...)
#define COUNTER(...)
#include "model/metrics/node.def"
#undef KIND
#undef FIELD
#undef COUNTER
};

const struct wire_field wire_fields[] = {
#define KIND(...)
#define FIELD(kind, id, name, type, ...) {kind##_##id, KIND_##kind, WIRE_##type, name},
#define COUNTER(kind, id, name, ...) {kind##_##id, KIND_##kind, WIRE_COUNTER, name},
#include "model/metrics/node.def"
    {0},
};

/* The list is in the order of the enum, which also has each counter's delta. */
const struct wire_field *wire_field(enum field field)
{
    size_t count = sizeof(wire_fields) / sizeof(*wire_fields) - 1, at = field - wire_fields->field;

    for (at = at < count ? at : count - 1; at && wire_fields[at].field > field;)
        at--;
    assert(wire_fields[at].field == field);
    return &wire_fields[at];
}
