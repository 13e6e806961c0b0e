/* A recording of two samples: an empty cluster, and then one that `fill` has filled. */
#pragma once

#include "model/model.h"

/* Returns its path, as unit_file does. */
const char *short_film_record(void (*fill)(struct model *model));
