/* Who is at the other end of a socket, by the kernel's word and never by the client's, and what they may do.
 */
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "model/model.h"

#include <sys/types.h>

/* The group that gives each access, or (gid_t)-1. */
struct access_groups {
    gid_t of[ACCESS_ADMIN + 1];
};

/* It owns its arrays and names. */
struct caller {
    uid_t uid;
    /* The account that logged in, before any sudo; or (uid_t)-1. */
    uid_t login_uid;
    gid_t *groups;
    size_t group_count;
    /* From caller_look_up. `name` is the login's for root through sudo, and otherwise the account's. */
    char *account, *name;
    enum access access;
};

/* It may wait for a directory server. */
bool access_groups_find(struct access_groups *groups, const struct config *config, struct error *error);

bool caller_read(struct caller *caller, int socket);
/* It may wait for a directory server, and may run on any thread. */
void caller_look_up(struct caller *caller, const struct access_groups *groups);
void caller_free(struct caller *caller);
