/* The verdicts of `fabtop accept`, from a model of the whole cluster. No I/O. */
#pragma once

#include "base/error.h"
#include "base/guid_table.h"
#include "base/map.h"
#include "config/config.h"
#include "model/model.h"

/* It has passed if it has no reason. Both lists own their plain texts. */
struct candidate {
    struct vec reasons, remarks;
    /* What the load gave, or NULL. */
    char *load;
};

/* Starts as {0}. */
struct acceptance {
    /* From a node's name to its struct candidate. */
    struct map candidates;
    /* From a port to its physical errors before the load. */
    struct guid_table errors_before;
    struct buf totals;
};

/* Fails for a wrong accept_expect. */
bool accept_check_config(const struct config *config, struct error *error);
/* Takes the nodes, and judges their findings and versions. */
void accept_judge(struct acceptance *acceptance, const struct config *config, const struct model *model,
                  const struct vec *names);
/* Before the load, and after it. */
void accept_note_errors(struct acceptance *acceptance, const struct model *model);
void accept_judge_errors(struct acceptance *acceptance, const struct model *model);
void accept_free(struct acceptance *acceptance);

/* accept_versions.c. Returns whether there was anything to compare with. */
bool accept_compare_versions(const struct acceptance *acceptance, const struct config *config,
                             const struct model *model);
