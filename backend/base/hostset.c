#include "base/hostset.h"

#include "base/hostlist.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct family_name {
    char text[HOST_NAME_LIMIT + 1];
};

static struct family_name family_of(const char *name)
{
    struct family_name family = {""};
    /* The first part of an address is not a short name. */
    size_t length = name[strspn(name, "0123456789")] == '.' ? strlen(name) : strcspn(name, ".");

    for (size_t i = 0; i < length && i < HOST_NAME_LIMIT; i++)
        family.text[i] = (char)tolower((unsigned char)name[i]);
    return family;
}

void hostset_add(struct hostset *set, const char *name)
{
    struct vec *family = map_list(&set->families, family_of(name).text);

    if (!vec_has_text(family, name)) {
        vec_push_copy(family, name);
        set->count++;
    }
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

/* Returns how many members are this host; an exact one counts alone. */
static size_t match(const struct hostset *set, const char *name, const char **found)
{
    const struct vec *family = set->count ? map_get(&set->families, family_of(name).text) : NULL;
    size_t matches = 0;

    for (size_t i = 0; family && i < family->count; i++) {
        if (!hostlist_same_host(family->items[i], name))
            continue;
        *found = family->items[i];
        if (strcmp(*found, name) == 0)
            return 1;
        matches++;
    }
    return matches;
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

static void free_family(void *family)
{
    vec_free_all(family);
    free(family);
}

void hostset_free(struct hostset *set)
{
    map_free(&set->families, free_family);
    set->count = 0;
}
