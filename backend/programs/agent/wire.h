/* The rows and fields of model/metrics/node.def, as the agent's protocol knows them. It needs only libc. */
#pragma once

#include "model/schema.h"

/* How a value is written, and then the form of each type. */
enum wire_form {
    WIRE_TEXT,
    WIRE_UNSIGNED,
    WIRE_SIGNED,
    WIRE_COUNTER,
    /* clang-format off */
    WIRE_NUMBER = WIRE_UNSIGNED, WIRE_FLAG = WIRE_UNSIGNED, WIRE_TIME = WIRE_UNSIGNED,
    WIRE_SECONDS = WIRE_UNSIGNED, WIRE_BYTES = WIRE_UNSIGNED, WIRE_PERCENT = WIRE_UNSIGNED, WIRE_TREND = WIRE_UNSIGNED,
    WIRE_CHOICE = WIRE_TEXT, WIRE_GUID = WIRE_TEXT, WIRE_REAL = WIRE_TEXT, WIRE_HOST = WIRE_TEXT,
    WIRE_USER = WIRE_TEXT, WIRE_DEVICE = WIRE_TEXT, WIRE_NAME = WIRE_TEXT, WIRE_ADDRESS = WIRE_TEXT,
    WIRE_PRIVATE = WIRE_TEXT,
    /* clang-format on */
};

enum {
#define KIND(...)
#define FIELD(kind, id, name, type, ...) WIRE_FORM_OF_##kind##_##id = WIRE_##type,
#define COUNTER(kind, id, ...) WIRE_FORM_OF_##kind##_##id = WIRE_COUNTER,
#include "model/metrics/node.def"
#undef KIND
#undef FIELD
#undef COUNTER
};

/* The field. It does not compile unless node.def has it, in that form. */
#define WIRE_FIELD(id, form) \
    ((enum field)((id) * sizeof(char[(int)WIRE_FORM_OF_##id == (int)(form) ? 1 : -1])))

struct wire_kind {
    const char *name;
    size_t row_limit;
};

struct wire_field {
    enum field field;
    enum kind kind;
    enum wire_form form;
    const char *name;
};

/* The name is NULL for a kind that agents do not report. */
extern const struct wire_kind wire_kinds[KIND_COUNT];
/* Ended by FIELD_NONE. */
extern const struct wire_field wire_fields[];

/* It must be one of node.def. */
const struct wire_field *wire_field(enum field field);
