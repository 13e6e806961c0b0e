/* All that a libssh2 login needs and that may block to get: the addresses, the known host keys and the user's
 * keys. A route is made on the loop, filled in on a thread, and then read on the loop. It owns all its parts.
 */
#pragma once

#include "sources/nodes/ssh/known_hosts.h"
#include "sources/nodes/ssh/lookup.h"

#include <netdb.h>

struct route {
    char *hostname, *port, *known_name, *agent_socket, *host_key_algorithms;
    struct vec known_hosts_paths, identity_paths;
    int address_family, required_rsa_bits;
    bool identities_only, check_host_ip, takes_any_new_key, rsa_works;

    /* Why libssh2 cannot be used, or NULL. A constant. */
    const char *obstacle;
    /* From getaddrinfo. */
    int lookup_status, lookup_errno;
    struct addrinfo *addresses;
    /* Those that known_hosts lists under the name, and with CheckHostIP under the addresses. */
    struct host_keys keys, address_keys;
    /* The host key algorithms to offer. */
    struct buf offer;
    /* Of struct identity, in the order to try. */
    struct vec identities;
};

struct route *route_new(const struct target *target);
/* Both take a struct route. The first blocks. */
void route_fill(void *data);
void route_free(void *data);
/* Whether ssh would accept this host key without a word, and without writing it down. */
bool route_accepts_key(const struct route *route, const struct buf *key);
