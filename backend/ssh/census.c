#include "ssh/census.h"

static enum census_trait outcome_of(const struct peer *peer)
{
    if (peer->admitted)
        return CENSUS_ADMITTED;
    if (peer_is_refused(peer))
        return peer->reach == REACH_AUTH ? CENSUS_AUTH : CENSUS_HOST_KEY;
    return peer->reach == REACH_CONNECTING ? CENSUS_UNTRIED : CENSUS_DOWN;
}

static void find_traits(const struct peer *peer, bool has[CENSUS_TRAIT_COUNT])
{
    bool dialling = peer->state == PEER_DIALLING, running = peer->state == PEER_RUNNING;
    has[CENSUS_SOCKET] = running && peer->connection.transport == TRANSPORT_LIBSSH2;
    has[CENSUS_PIPES] = dialling || (running && !has[CENSUS_SOCKET]);
    if (peer->local)
        return;
    has[CENSUS_REMOTE] = has[outcome_of(peer)] = true;
    has[CENSUS_UNTRIED] &= !peer->held && !peer->own_fault;
    has[CENSUS_RELENTED] = peer->admitted && peer->was_refused;
    has[CENSUS_OWN_FAULT] = peer->own_fault;
    has[CENSUS_DIALLING] = dialling;
    has[CENSUS_PROXIED] = dialling && peer->target.settings->proxied;
    has[CENSUS_UNANSWERED] = dialling && peer->unanswered;
}

void census_remove(struct census *census, struct peer *peer)
{
    for (unsigned trait = 0; trait < CENSUS_TRAIT_COUNT; trait++)
        census->count[trait] -= peer->counted >> trait & 1;
    peer->counted = 0;
}

void census_update(struct census *census, struct peer *peer)
{
    bool has[CENSUS_TRAIT_COUNT] = {0};
    census_remove(census, peer);
    find_traits(peer, has);
    for (unsigned trait = 0; trait < CENSUS_TRAIT_COUNT; trait++) {
        census->count[trait] += has[trait];
        peer->counted |= (unsigned)has[trait] << trait;
    }
}
