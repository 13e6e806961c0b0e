#include "actions/probe/pairing.h"

#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>

/* The best last. */
enum fitness {
    UNFIT,
    SUSPECT,
    UNTRIED_FOR_SUSPECT,
    PROVEN,
    UNTRIED
};

static void find_lonely(const struct vec *ports)
{
    struct map names = {0};

    vec_each (struct tested_port *, port, ports)
        vec_push(map_list(&names, port->hca), port);
    vec_each (struct tested_port *, port, ports) {
        const struct vec *same = map_get(&names, port->hca);

        port->lonely = ((const struct tested_port *)same->items[0])->node ==
                       ((const struct tested_port *)same->items[same->count - 1])->node;
    }
    map_free_lists(&names);
}

/* Cards of one name are on one subnet and rail. */
static enum fitness fitness_of(const struct tested_port *port, const struct tested_port *other)
{
    if (other->node == port->node || other->infiniband != port->infiniband || other->convicted ||
        !(port->lonely || (text_equal(port->hca, other->hca) && port->number == other->number)))
        return UNFIT;
    for (size_t i = 0; i < port->tries; i++)
        if (port->partners[i] == other && !other->passed)
            return UNFIT;
    return other->passed ? PROVEN : other->tries ? SUSPECT : port->tries ? UNTRIED_FOR_SUSPECT : UNTRIED;
}

/* It waits for a proven partner that is busy, sooner than take a suspect. */
static struct tested_port *find_partner(const struct vec *ports, size_t index, const bool *busy)
{
    const struct tested_port *port = ports->items[index];
    enum fitness best = UNFIT, wanted = port->tries ? PROVEN : UNTRIED;
    struct tested_port *found = NULL;
    bool any_proven = false;

    for (size_t step = 1; step < ports->count && best != wanted; step++) {
        struct tested_port *other = ports->items[(index + step) % ports->count];
        enum fitness fitness = fitness_of(port, other);

        any_proven |= fitness == PROVEN;
        if (!busy[other->node] && fitness > best) {
            best = fitness;
            found = other;
        }
    }
    return best >= PROVEN || (!any_proven && port->tries < PAIRING_TRIES - 1) ? found : NULL;
}

bool pairing_next(const struct vec *ports, size_t nodes)
{
    bool *busy = mem_new(nodes, sizeof(*busy)), any = false;

    find_lonely(ports);
    vec_each (struct tested_port *, port, ports)
        port->partner = NULL;
    vec_each (struct tested_port *, port, ports) {
        if (busy[port->node] || port->passed || port->convicted || port->borrowed ||
            port->tries == PAIRING_TRIES || !(port->partner = find_partner(ports, port_at, busy)))
            continue;
        port->partner->partner = port;
        port->is_client = port->partner->passed || port->partner->borrowed;
        port->partner->is_client = !port->is_client;
        any = busy[port->node] = busy[port->partner->node] = true;
    }
    free(busy);
    return any;
}

bool pairing_note(struct tested_port *port, bool passed)
{
    if (port->passed)
        return false;
    port->convicted = !passed && port->partner->passed;
    port->partners[port->tries < PAIRING_TRIES ? port->tries++ : 0] = port->witness = port->partner;
    return true;
}
