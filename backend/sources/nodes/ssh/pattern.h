/* OpenSSH's patterns and tokens, as ssh_config and known_hosts use them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* With * and ?, and minding letter case. */
bool pattern_matches(const char *pattern, size_t length, const char *name);
/* Patterns with commas between. One that starts with ! and matches overrules the rest. */
bool pattern_list_matches(const char *list, const char *name);
/* Replaces each %X, where X is the Nth of `letters`, by the Nth value. For the caller to free; NULL if the
 * text holds any other token or a variable. */
char *pattern_expand(const char *text, const char *letters, const char *const *values);
/* In place. */
char *pattern_lower(char *text);
