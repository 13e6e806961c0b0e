/* Runs the command of each [alert NAME] with what is news. What has been told, and what has yet to be,
 * outlives the run in the state folder. Of the runs that share that folder, one at a time does this. It
 * reports itself as the source "alerts". */
#pragma once

#include "sources/source.h"

struct alerts;

/* NULL if the config has no alert. It blocks on the state folder. */
struct alerts *alerts_new(struct live *live);
/* For each sample, once it is committed. */
void alerts_take(struct alerts *alerts);
/* A command that runs is left to end. Both take NULL; free it once the loop has run out. */
void alerts_stop(struct alerts *alerts);
void alerts_free(struct alerts *alerts);
