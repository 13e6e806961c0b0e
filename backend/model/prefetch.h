/* A pass over 100,000 rows mostly waits for memory. One that knows its next rows can have them fetched
 * meanwhile. */
#pragma once

#include "model/model.h"

/* Only a hint: it reads nothing. The fields are stored ones of the row's kind, ended by FIELD_NONE. */
void row_prefetch(const struct row *row, const enum field *fields);
