/* Replaces what identifies a site or its people in a run of samples. The same name always gets the same
 * stand-in, numbered in order of appearance, so that nothing of the name can be worked out from it. */
#pragma once

#include "record/sample_tables.h"

struct anonymizer;

struct anonymizer *anonymizer_new(void);
void anonymizer_free(struct anonymizer *anonymizer);
/* The result is good until the next call. `new_columns` says that the columns may differ from the last
 * sample's. */
const struct sample_tables *anonymizer_apply(struct anonymizer *anonymizer,
                                             const struct sample_tables *sample, bool new_columns);
