/* Which processes lead SSH logins, and who and where each is. It needs no utmp. */
#pragma once

#include "programs/agent/collect/processes.h"

/* It owns its text, any of which may be NULL. */
struct login_identity {
    char *user, *tty, *origin, *job;
};

/* A cheap first test: it leads a session, and its parent is an sshd or a mosh-server. */
bool login_is_candidate(const struct processes *table, const struct process *process);
/* False if the candidate is no login after all, or is one of fabtop's own. */
bool login_identify(struct tree *tree, const struct process *leader, struct login_identity *identity);
void login_identity_free(struct login_identity *identity);
/* The status of its terminal, whose times tell of the last input and output. */
bool login_stat_terminal(struct tree *tree, const struct process *leader, struct stat *status);
/* A number that moves whenever its shell or its foreground command reads anything; 0 if that is hidden. */
int64_t login_input_bytes(struct tree *tree, const struct process *leader);
/* The job that a /proc/PID/cgroup names, for the caller to free, or NULL. */
char *login_job_in_cgroup(const char *cgroups);
