/* OpenPBS's hosts, which are made of vnodes. pbsnodes changes every vnode of a host at once, and finds the
 * host only by its MOM's name and the usual port. So any host but the plainest is changed vnode by vnode,
 * with qmgr. */
#pragma once

#include "sources/scheduler/batch.h"

/* As pbsnodes lists it. Only the name and the state are never NULL. */
struct listed_vnode {
    const char *name, *state, *comment, *queue, *mom, *port;
    bool has_jobs;
    int64_t gpus;
};

/* Adds the host that is made of these, a list of struct listed_vnode. */
void vnodes_add_host(struct batch_report *report, const char *host, const struct vec *vnodes);
/* The server garbles what is not ASCII, so letters lose their accents and the rest becomes ?. For the caller
 * to free. */
char *vnodes_plain_comment(const char *comment);
