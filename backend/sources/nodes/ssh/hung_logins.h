/* The nodes on which a login has hung, as on a dead home folder, kept as empty files in the state folder.
 * sshd leaves such a login behind when its client goes, unless it has a terminal. So these nodes are first
 * tried with one, in this run and in later ones, until a login ends by itself. */
#pragma once

#include "base/map.h"
#include "sources/source.h"

/* Starts as {0}. */
struct hung_logins {
    uv_loop_t *loop;
    /* NULL if the state folder must not be touched. */
    char *folder;
    struct map nodes;
};

/* It blocks on the state folder. */
void hung_logins_load(struct hung_logins *hung, const struct live *live);
void hung_logins_free(struct hung_logins *hung);
bool hung_logins_has(const struct hung_logins *hung, const char *node);
/* Saves off the loop. */
void hung_logins_set(struct hung_logins *hung, const char *node, bool hangs);
