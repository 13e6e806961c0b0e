#include "base/hostset.h"

#include "base/hostlist.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct lower_name {
    char text[HOST_NAME_LIMIT + 1];
};

/* The first part of an address is not a short name. */
static size_t short_length(const char *name)
{
    return name[strspn(name, "0123456789")] == '.' ? strlen(name) : strcspn(name, ".");
}

static struct lower_name lower(const char *name, size_t length)
{
    struct lower_name lowered = {""};

    for (size_t i = 0; i < length && i < HOST_NAME_LIMIT; i++)
        lowered.text[i] = (char)tolower((unsigned char)name[i]);
    return lowered;
}

void hostset_add(struct hostset *set, const char *name)
{
    if (map_get(&set->names, name))
        return;
    char *copy = mem_strdup(name);

    map_put(&set->names, name, copy);
    vec_push(map_list(&set->spellings, lower(name, strlen(name)).text), copy);
    vec_push(map_list(&set->families, lower(name, short_length(name)).text), copy);
    set->count++;
}

bool hostset_add_list(struct hostset *set, const char *list, struct error *error)
{
    struct vec names = {0};
    bool good = !list || hostlist_expand_argument(list, &names, error);

    vec_each (const char *, name, &names)
        hostset_add(set, name);
    vec_free_all(&names);
    return good;
}

static size_t count_list(const struct vec *list, const char **found)
{
    if (list)
        *found = list->items[0];
    return list ? list->count : 0;
}

/* Returns how many members are this host; an exact one counts alone. */
static size_t match(const struct hostset *set, const char *name, const char **found)
{
    if (!set->count || (*found = map_get(&set->names, name)))
        return set->count != 0;
    struct lower_name short_name = lower(name, short_length(name));

    if (!name[short_length(name)])
        return count_list(map_get(&set->families, short_name.text), found);
    return count_list(map_get(&set->spellings, short_name.text), found) +
           count_list(map_get(&set->spellings, lower(name, strlen(name)).text), found);
}

bool hostset_has(const struct hostset *set, const char *name)
{
    const char *found;

    return match(set, name, &found) > 0;
}

const char *hostset_find(const struct hostset *set, const char *name)
{
    const char *found = NULL;

    return match(set, name, &found) == 1 ? found : NULL;
}

static void free_list(void *list)
{
    vec_free(list);
    free(list);
}

void hostset_free(struct hostset *set)
{
    map_free(&set->names, free);
    map_free(&set->spellings, free_list);
    map_free(&set->families, free_list);
    set->count = 0;
}
