/* From rows of any kind to the nodes that an action may name, and to the evidence for a reason. */
#pragma once

#include "actions/action.h"
#include "base/map.h"

/* Whether targets_nodes would give anything for the row. */
bool targets_has_nodes(const struct row *row);
/* Appends the node rows that the rows stand for, each once; a finding may stand for many. Fails if there are
 * none. The list does not own them. */
bool targets_nodes(const struct vec *rows, struct vec *nodes, struct error *error);
/* Adds "TEXT HOSTLIST" as a note, unless there are no hosts. */
void targets_note(struct plan *plan, enum severity severity, const char *text, const struct vec *hosts);

/* Maps each host that has a finding to its worst one. */
void targets_worst_findings(const struct model *model, struct map *findings);
/* The finding in a few plain words, for the caller to free. NULL gives a general text. */
char *targets_evidence(const struct row *finding);
