/* Reads known_hosts files as OpenSSH does. libssh2's own reader accepts revoked and negated entries, and
 * misses wildcards. This one only ever says that a key is plainly right: whatever is less than that goes to
 * OpenSSH. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct known_hosts;

/* What the files hold for one name. Starts as {0}, and owns its list of struct buf. */
struct host_keys {
    struct vec trusted;
    /* A line about the host has a marker, or it or a whole file could not be read. Any revocation counts,
     * because it may be that of the authority behind a certificate, which libssh2 never sees. */
    bool doubtful;
};

/* Changes the text. */
struct known_hosts *known_hosts_parse(char *text);
void known_hosts_free(struct known_hosts *hosts);
/* Adds the keys for a name in lower case: "node01", or "[node01]:2222" away from port 22. Of a name's
 * hashed lines it may find only those that stand together. It changes the index, so one thread at a time. */
void known_hosts_find(struct known_hosts *hosts, const char *name, struct host_keys *keys);
/* The same from a file, which is parsed again only when it changes. Blocks; any thread may call it. */
void known_hosts_find_in_file(const char *path, const char *name, struct host_keys *keys);

bool host_keys_have_type(const struct host_keys *keys, const char *type);
/* Whether the key is listed, and nothing is in doubt. */
bool host_keys_trust(const struct host_keys *keys, const struct buf *key);
/* Whether the files say nothing at all. */
bool host_keys_empty(const struct host_keys *keys);
void host_keys_free(struct host_keys *keys);
