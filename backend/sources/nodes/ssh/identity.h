/* The user's keys that libssh2 can log in with: those in an ssh-agent, and files with no passphrase. The
 * calls that name a socket or a path block, so they belong off the loop. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct identity {
    /* May be empty for a file in the old PEM format. */
    struct buf public_key;
    /* The file's text; empty if the agent holds the key, or if the file needs a passphrase. */
    struct buf private_key;
    bool rsa;
};

void identity_free(struct identity *identity);
/* NULL unless the text is a private key. */
struct identity *identity_parse(const char *text);
/* NULL if the file gives neither half of a key. */
struct identity *identity_load(const char *path);

/* Appends the agent's keys, as struct identity: from its reply, or by asking it. */
void identity_parse_agent_list(struct cursor reply, struct vec *identities);
void identity_list_agent(const char *socket_path, struct vec *identities);
/* Has the agent sign a login request, and appends the bare signature. */
bool identity_sign(const char *socket_path, const struct buf *public_key, const struct buf *request,
                   struct buf *signature);
