/* Sorts hosts into groups that ssh_config cannot tell apart, so that one run of `ssh -G`, at 7 ms, serves a
 * whole group. This reads only the conditions in the files; every setting still comes from ssh. In any doubt
 * each host is a group of its own. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

/* Starts as {0}, and owns its text. */
struct groups {
    /* What a host's name is held against: plain names, as the keys of a set, and patterns with wildcards. */
    struct map names;
    struct vec patterns;
    /* Every HostName that holds a token. */
    struct vec templates;
    /* The values of the other HostName lines. */
    struct vec fixed_names;
    /* Include lines that are still to be read. */
    struct vec includes;
    bool doubtful;
};

/* Reads the files that ssh would, given -F `path` or NULL. Blocks. */
void groups_load(struct groups *groups, const char *path, const char *home);
/* Reads one file's text, and changes it. */
void groups_scan(struct groups *groups, char *text);
void groups_free(struct groups *groups);

/* Equal for hosts of one group. For the caller to free. */
char *groups_key(const struct groups *groups, const char *node);
/* The HostName of `node`, given that of `example` in the same group. For the caller to free; NULL if the
 * example does not settle it. */
char *groups_hostname(const struct groups *groups, const char *example, const char *example_hostname,
                      const char *node);
