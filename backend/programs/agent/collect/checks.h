/* The checks that run other programs or read any file: the site's own, and ibv_devinfo. Each has a worker. */
#pragma once

#include "programs/agent/collect/supervisor.h"

/* Starts as {0}. */
struct checks {
    /* Of struct site_check. */
    struct vec site;
    struct work verbs;
    /* Zero makes them due. */
    double due_at;
};

/* Takes a site-check line. */
void checks_add(struct checks *checks, const struct message *message);
/* After the supervisor. */
void checks_free(struct checks *checks);
void checks_start_if_due(struct checks *checks, struct supervisor *supervisor);
