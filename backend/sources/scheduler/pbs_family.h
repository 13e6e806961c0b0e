/* What Torque and OpenPBS have in common, as forks of one system. */
#pragma once

#include "sources/scheduler/batch.h"

/* The attributes of a job, as both name them. NULL for one that is missing. */
struct family_job {
    const char *id, *name, *owner, *queue, *state, *exec_host, *used_walltime, *walltime, *started, *ended,
        *exit;
};

/* Whether a list such as "down,offline" holds the word. */
bool family_has_word(const char *list, const char *word);
/* Sets the state and its flags from the node's native state. */
void family_judge_node(struct batch_node *node, bool has_jobs);
/* Leaves out a job that has held no nodes. */
void family_add_job(struct batch_report *report, const struct family_job *job);
/* Their commands differ only in two options of pbsnodes. */
void family_command(const struct batch_change *change, const char *undrain_option, const char *reason_option,
                    struct vec *argv);
