/* The cables of the node's HCAs, from mlxlink or mstlink. A run costs most of a second of CPU, so each card
 * is read in turn: at the start, after its link has changed, and otherwise rarely. It runs in a worker. */
#pragma once

#include "programs/agent/collect/context.h"

/* Starts as {0}. */
struct cables {
    /* From a port's folder to what was last seen of it. */
    struct map ports;
    struct report report;
};

/* The next survey reads them all. */
void cables_free(struct cables *cables);
/* Sends what the tool printed, for the console to read. False if the node has no tool, or no card for it. */
bool cables_survey(struct cables *cables, struct collect_context *context);
