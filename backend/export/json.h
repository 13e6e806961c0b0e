/* A model as the JSON of docs/json.md, driven by the table of metrics. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

#include "base/vec.h"
#include <jansson.h>

/* Appends one object, with a line for each row. */
void json_write_model(const struct model *model, struct buf *out);
/* The same with only the sources and these rows. */
void json_write_rows(const struct model *model, enum kind kind, const struct vec *rows, struct buf *out);

/* For other documents. The caller owns the values; a NULL phrase gives null. */
json_t *json_of_row(const struct row *row);
json_t *json_of_phrase(const char *phrase);
/* Appends the value as one line. */
void json_add(const json_t *value, struct buf *out);
