/* Which fields a node may set, and how their values on the wire enter the model. */
#pragma once

#include "model/update.h"
#include "programs/agent/wire.h"

/* NULL unless a node may set it. */
const struct wire_field *fields_find(enum kind kind, const char *name);
/* A value that does not suit the field makes it unknown. The offset is added to times. */
void fields_set(struct row *row, const struct wire_field *wire, const char *value,
                int64_t clock_offset_seconds);
/* Makes unknown each field of node.def that is out of date in the row. */
void fields_drop_stale(struct row *row);
/* Hex, with or without colons. 0 if it is none, or NULL. */
uint64_t fields_guid(const char *value);
