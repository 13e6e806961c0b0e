#include "sources/fabric/names.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

enum {
    NAME_MAP_LIMIT = 16 << 20
};

/* NULL if there is none, or its quotes do not close, or more than a comment follows. */
static char *parse_name(char *text)
{
    if (*text != '"') {
        text[strcspn(text, "#")] = '\0';
        text = text_trim(text);
        return *text && !strchr(text, '"') && !strstr(text, "\u201c") ? text : NULL;
    }

    char *end = strchr(++text, '"');

    if (!end)
        return NULL;
    *end = '\0';

    const char *rest = text_trim(end + 1);

    return *text && (!*rest || *rest == '#') ? text : NULL;
}

static bool parse_line(struct name_map *map, char *line, struct error *error)
{
    size_t length = strcspn(line, " \t");
    char *name = line[length] ? parse_name(text_trim(line + length + 1)) : NULL;
    uint64_t guid;

    line[length] = '\0';
    if (line[0] != '0' || (line[1] != 'x' && line[1] != 'X') || !text_to_uint(line + 2, 16, &guid))
        return error_set(error, "a line must start with a GUID, such as 0x0002c90200000002, and a space");
    if (!name)
        return error_set(error, "the GUID must be followed by one name in straight double quotes");
    if (!name_map_get(map, guid)) {
        vec_push_copy(&map->names, name);
        guid_table_add(&map->index, guid, 0, map->names.items[map->names.count - 1]);
    }
    return true;
}

bool name_map_parse(struct name_map *map, const char *origin, char *text, struct error *error)
{
    char *line;

    for (unsigned number = 1; (line = text_next_line(&text)); number++) {
        line = text_trim(line);
        if (*line && *line != '#' && !parse_line(map, line, error))
            return error_prefix(error, "%s:%u", origin, number);
    }
    return true;
}

bool name_map_load(struct name_map *map, const char *path, struct error *error)
{
    struct buf text = {0};
    bool good = file_read_text(path, NAME_MAP_LIMIT, &text, error) &&
                (!text.length || name_map_parse(map, path, text.data, error));

    buf_free(&text);
    return good;
}

const char *name_map_get(const struct name_map *map, uint64_t guid)
{
    return guid_table_get(&map->index, guid, 0);
}

void name_map_free(struct name_map *map)
{
    guid_table_free(&map->index);
    vec_free_all(&map->names);
}
