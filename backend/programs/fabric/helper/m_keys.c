#include "programs/fabric/helper/m_keys.h"

#include "base/file.h"
#include "base/text.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FILE_LIMIT = 64 << 20
};

/* "0x0002c90200000001" or "0x0002c90200000001:19" */
static bool parse_word(char *word, uint64_t *value, uint64_t *number)
{
    char *colon = word ? strchr(word, ':') : NULL;

    *number = 0;
    if (colon)
        *colon = '\0';
    return word && text_to_uint(word, 16, value) &&
           (!colon || (text_to_uint(colon + 1, 10, number) && *number <= UINT8_MAX));
}

/* Other lines are passed over: NVIDIA's manager begins the file with comments. */
static bool read_pairs(struct m_keys *keys, struct guid_table *table, const char *path, struct error *error)
{
    struct buf text = {0};
    bool good = file_read_text(path, FILE_LIMIT, &text, error);

    for (char *rest = text.data, *line; good && rest && (line = text_next_line(&rest));) {
        uint64_t guid, number, value, unused;
        char *words;

        if (!parse_word(strtok_r(line, " \t", &words), &guid, &number) ||
            !parse_word(strtok_r(NULL, " \t", &words), &value, &unused) ||
            guid_table_get(table, guid, (unsigned)number))
            continue;

        uint64_t *copy = mem_new(1, sizeof *copy);

        *copy = value;
        vec_push(&keys->numbers, copy);
        guid_table_add(table, guid, (unsigned)number, copy);
    }
    buf_free(&text);
    return good;
}

static bool read_files(struct m_keys *keys, const char *path, struct error *error)
{
    char *copy = mem_strdup(path), *neighbours = mem_printf("%s/neighbors", dirname(copy));
    struct stat status;
    struct error optional;

    keys->path = mem_strdup(path);
    if (stat(path, &status) == 0)
        keys->modified = status.st_mtim;
    read_pairs(keys, &keys->neighbours, neighbours, &optional);
    free(copy);
    free(neighbours);
    return read_pairs(keys, &keys->keys, path, error) &&
           (keys->keys.count || error_set(error, "%s has no line of a port's GUID and its key", path));
}

bool m_keys_load(struct m_keys *keys, const char *path, struct error *error)
{
    if (*path)
        return read_files(keys, path, error);

    const char *folder = getenv("OSM_CACHE_DIR");
    char *usual = mem_printf("%s/guid2mkey", folder && *folder ? folder : "/var/cache/opensm");

    read_files(keys, usual, error);
    free(usual);
    return true;
}

void m_keys_refresh(struct m_keys *keys)
{
    struct m_keys fresh = {0};
    struct stat status;
    struct error error;

    if (!keys->path || stat(keys->path, &status) != 0 ||
        (status.st_mtim.tv_sec == keys->modified.tv_sec && status.st_mtim.tv_nsec == keys->modified.tv_nsec))
        return;
    if (read_files(&fresh, keys->path, &error)) {
        m_keys_free(keys);
        *keys = fresh;
    } else {
        m_keys_free(&fresh);
    }
}

void m_keys_free(struct m_keys *keys)
{
    guid_table_free(&keys->keys);
    guid_table_free(&keys->neighbours);
    vec_free_all(&keys->numbers);
    free(keys->path);
}

static uint64_t look_up(const struct guid_table *table, uint64_t guid, unsigned number)
{
    const uint64_t *found = guid_table_get(table, guid, number);

    return found ? *found : 0;
}

uint64_t m_keys_key(const struct m_keys *keys, uint64_t port_guid)
{
    return look_up(&keys->keys, port_guid, 0);
}

uint64_t m_keys_neighbour(const struct m_keys *keys, uint64_t port_guid, unsigned number)
{
    return look_up(&keys->neighbours, port_guid, number);
}
