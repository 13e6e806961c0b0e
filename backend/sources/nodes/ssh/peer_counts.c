#include "sources/nodes/ssh/peer_counts.h"

static enum peer_trait outcome_of(const struct peer *peer)
{
    if (peer->admitted)
        return PEERS_ADMITTED;
    if (peer_is_refused(peer))
        return peer->reach == REACH_AUTH ? PEERS_AUTH : PEERS_HOST_KEY;
    return peer->reach == REACH_CONNECTING ? PEERS_UNTRIED : PEERS_DOWN;
}

static void find_traits(const struct peer *peer, bool has[PEER_TRAIT_COUNT])
{
    bool dialling = peer->state == PEER_DIALLING, running = peer->state == PEER_RUNNING;
    has[PEERS_SOCKET] = running && peer->connection.transport == TRANSPORT_LIBSSH2;
    has[PEERS_PIPES] = dialling || (running && !has[PEERS_SOCKET]);
    if (peer->local)
        return;
    has[PEERS_REMOTE] = has[outcome_of(peer)] = true;
    has[PEERS_UNTRIED] &= !peer->held && !peer->own_fault;
    has[PEERS_RELENTED] = peer->admitted && peer->was_refused;
    has[PEERS_OWN_FAULT] = peer->own_fault;
    has[PEERS_DIALLING] = dialling;
    has[PEERS_PROXIED] = dialling && peer->target.settings->proxied;
    has[PEERS_UNANSWERED] = dialling && peer->unanswered;
}

void peer_counts_remove(struct peer_counts *counts, struct peer *peer)
{
    for (unsigned trait = 0; trait < PEER_TRAIT_COUNT; trait++)
        counts->count[trait] -= peer->counted >> trait & 1;
    peer->counted = 0;
}

void peer_counts_update(struct peer_counts *counts, struct peer *peer)
{
    bool has[PEER_TRAIT_COUNT] = {0};
    peer_counts_remove(counts, peer);
    find_traits(peer, has);
    for (unsigned trait = 0; trait < PEER_TRAIT_COUNT; trait++) {
        counts->count[trait] += has[trait];
        peer->counted |= (unsigned)has[trait] << trait;
    }
}
