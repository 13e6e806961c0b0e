/* Host lists as pdsh and Slurm write them, such as rack[1-2]n[01-16],login1. Lists of names own them. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum {
    HOSTLIST_LIMIT = 100000,
    HOST_NAME_LIMIT = 253,
};

/* Appends the names in the order written. Every name passes hostlist_name_is_safe. */
bool hostlist_expand(const char *list, struct vec *names, struct error *error);
/* The same for what a user typed, where an item may be ^FILE. Blocks while it reads. */
bool hostlist_expand_argument(const char *list, struct vec *names, struct error *error);
/* The names in natural order, folded, for the caller to free. Repeats count once. */
char *hostlist_fold(const struct vec *names);
/* Letters, digits, '.', '_', ':' and '-', starting with a letter or digit: never an option or shell syntax.
 */
bool hostlist_name_is_safe(const char *name);
/* Whether two names are equal, or one is the short form of the other. Ignores letter case. */
bool hostlist_same_host(const char *left, const char *right);
/* Up to the first separator outside brackets. */
size_t hostlist_item_length(const char *list);
