/* A set of host names in which a short name finds its full form, and the reverse. It owns copies of them. */
#pragma once

#include "base/error.h"
#include "base/map.h"

/* Starts as {0}. */
struct hostset {
    size_t count;
    /* From each name to its copy. The lists are of those copies: by the name in lower case, and by the short
     * name in lower case. */
    struct map names, spellings, families;
};

void hostset_add(struct hostset *set, const char *name);
/* A hostlist as a user typed it, ^FILE included; NULL adds nothing. */
bool hostset_add_list(struct hostset *set, const char *list, struct error *error);
bool hostset_has(const struct hostset *set, const char *name);
/* The member that is this name, else the only one that is the same host, else NULL. */
const char *hostset_find(const struct hostset *set, const char *name);
void hostset_free(struct hostset *set);
