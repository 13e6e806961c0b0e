/* The node name map of infiniband-diags: lines of 0xGUID "name", and # comments. */
#pragma once

#include "base/error.h"
#include "base/guid_table.h"
#include "base/vec.h"

/* Starts as {0}, and owns its names. */
struct name_map {
    struct guid_table index;
    struct vec names;
};

/* Changes the text in place. `origin` stands for it in messages. The first name of a GUID holds. */
bool name_map_parse(struct name_map *map, const char *origin, char *text, struct error *error);
bool name_map_load(struct name_map *map, const char *path, struct error *error);
/* NULL if it has none. */
const char *name_map_get(const struct name_map *map, uint64_t guid);
void name_map_free(struct name_map *map);
