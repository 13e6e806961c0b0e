/* Which nodes hold which version of each file, and where they disagree. Nodes are numbers from zero. */
#pragma once

#include "base/vec.h"

struct tally;

struct tally *tally_new(size_t node_count);
void tally_free(struct tally *tally);
/* Empty content means that the node could not read it. False once the tally is full. */
bool tally_add(struct tally *tally, size_t node, const char *path, const char *content, const char *owner);
bool tally_has(const struct tally *tally, const char *path);

struct tally_totals {
    size_t paths, differing, unread;
};

/* A phrase about one file: "/etc/hosts differs on node[03-04]". */
typedef void tally_report(void *context, const char *difference);

/* Compares the nodes whose name is not NULL, in order of path. Adds to `odd_counts` the files in which each
 * is not with the majority. */
struct tally_totals tally_compare(const struct tally *tally, char *const *names, size_t *odd_counts,
                                  tally_report *report, void *context);
