/* The rules that judge what agents report, and how they fold a fault that many nodes share into one finding.
 */
#pragma once

#include "base/map.h"
#include "rules/rules.h"

enum {
    /* Long enough for a node to reconnect without closing its findings. */
    NODE_LINGER_SECONDS = 6,
};

/* Starts as {0}. */
struct folder {
    struct map groups;
};

/* Nodes that give the same subject share the first one's finding, whose text must last until folder_report.
 */
void folder_add(struct folder *folder, const struct judge *judge, const struct row *node,
                const struct finding *finding);
/* Reports each finding, and frees the folder. */
void folder_report(struct folder *folder, const struct judge *judge);

/* The field's text if a verdict may rest on it, else NULL. */
const char *known_text(const struct row *row, enum field field);
/* Likewise a number, else 0. */
int64_t known_int(const struct row *row, enum field field);
