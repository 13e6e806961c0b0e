/* Which nodes hold which version of each file, and where they disagree. Nodes are numbers from zero. */
#pragma once

#include "base/vec.h"

struct tally;

struct tally *tally_new(size_t node_count);
void tally_free(struct tally *tally);
/* Empty content means that the node could not read it. False once the tally is full. */
bool tally_add(struct tally *tally, size_t node, const char *path, const char *content, const char *owner);
bool tally_has(const struct tally *tally, const char *path);

struct tally_result {
    size_t paths, differing, unread;
    /* In order of path, a phrase about each of the first files that differ: "/etc/hosts differs on n[3-4]".
     */
    struct vec differences;
    /* For each node, the files in which it is not with the majority. */
    size_t *odd_counts;
};

/* Compares the nodes whose name is not NULL. For a large cluster it takes too long for the loop. */
struct tally_result tally_compare(const struct tally *tally, char *const *names, size_t most_listed);
void tally_result_free(struct tally_result *result);
