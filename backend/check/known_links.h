/* The cards and links that the check has seen on its node, kept in the state folder. It is how one run knows
 * that a link is missing: a port that is down looks the same whether it died or was never cabled. */
#pragma once

#include "config/config.h"
#include "model/model.h"
#include "sources/history/history.h"

enum known_links_result {
    KNOWN_LINKS_SAVED,
    /* The file was damaged, and has been replaced. */
    KNOWN_LINKS_AFRESH,
    /* The file could not be read or written. */
    KNOWN_LINKS_FAILED,
    /* --forget names nothing that is lost, and nothing was saved. */
    KNOWN_LINKS_REFUSED,
};

/* Compares the node's ports with those remembered, adds a row of KIND_LOST_LINK for each that is down, gone
 * or slower, and remembers the new ones. Those that config->forget names are taken as they are now. The
 * history vouches for links that were up before any were remembered. Every result but the first sets the
 * error. */
enum known_links_result known_links_update(const struct config *config, const struct history *history,
                                           struct model *model, const char *node, struct error *error);
