/* Makes recordings from models, for tests and benchmarks, with no live run. */
#pragma once

#include "record/packer.h"

/* Starts as {0}. `bytes` is the whole file so far. */
struct film {
    struct packer *packer;
    struct buf bytes;
};

/* Commits a sample of the model at these times, records it, and returns its frame with its offset. */
struct frame film_add(struct film *film, struct model *model, int64_t unix_ms, int64_t elapsed_ms);
void film_free(struct film *film);

/* Changes a model at random through every kind and field of the schema. */
void film_shuffle(struct model *model, uint64_t *seed);
/* Every stored cell with its state, hidden ones too, as text for the caller to free. */
char *film_dump(const struct model *model);
