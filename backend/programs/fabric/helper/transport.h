/* The way that MADs leave and arrive, and the clock that goes with it: libibumad, or a script in tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MAD_BYTES = 256
};

struct mad_address {
    uint32_t qp, qkey;
    uint16_t lid;
    uint8_t sl;
};

enum arrival {
    ARRIVED_NOTHING,
    ARRIVED_REPLY,
    /* The request comes back in place of a reply. */
    ARRIVED_TIMEOUT,
    ARRIVED_ERROR,
};

struct mad_transport {
    bool (*send)(struct mad_transport *transport, const struct mad_address *to, const uint8_t mad[MAD_BYTES],
                 unsigned timeout_ms);
    enum arrival (*receive)(struct mad_transport *transport, uint8_t mad[MAD_BYTES], unsigned wait_ms);
    uint64_t (*now_us)(struct mad_transport *transport);
    /* Looks at the local port's partitions again, and sends as a full member of the default one if it is one.
     * Returns whether it is. */
    bool (*join_default_partition)(struct mad_transport *transport);
};
