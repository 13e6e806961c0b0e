/* Keeps many MADs in flight, within the limits that spare the fabric: so many in all, so many to one
 * performance agent, and two SMPs. It retries, follows redirects, and drops late and repeated replies. */
#pragma once

#include "fabric/helper/transport.h"
#include "fabric/protocol.h"
#include "fabric/topology.h"

enum {
    SMP_LIMIT = 2,
    SLOT_COUNT = 256,
    /* The timeout for a device that has shown itself to be slow, and for asking whether a silent one is back.
     */
    PATIENT_TIMEOUT_MS = 1000,
};

/* A directed route. ports[0] is not used. */
struct route {
    uint8_t hops;
    uint8_t ports[TOPOLOGY_HOP_LIMIT + 2];
};

enum answer {
    ANSWER_OK,
    /* It answered with an error status. */
    ANSWER_REFUSED,
    ANSWER_NONE,
};

struct query_list {
    struct query *first, *last;
};

/* One performance agent. Its holder keeps it in place for as long as the pipeline lives. */
struct endpoint {
    struct mad_address address;
    bool slow;
    /* The pipeline's own. */
    struct query_list waiting;
    struct endpoint *next_ready;
    unsigned in_flight;
    bool ready;
};

struct query;
/* `data` is the attribute, and NULL unless the answer is OK. The callback may add queries. */
typedef void query_done(const struct query *query, enum answer answer, uint8_t *data);

struct query {
    /* Where to: a performance agent, else an SMP to the LID, else an SMP along the route. */
    struct endpoint *endpoint;
    uint16_t lid;
    struct route route;

    uint16_t attribute;
    /* The attribute modifier of an SMP, or PortSelect. */
    uint8_t select;
    /* 64 bytes for a Set, which must outlive the query. NULL for a Get. */
    const uint8_t *set;
    /* Zero for the settings' own. */
    unsigned tries, timeout_ms;
    /* An SMP that goes before the others. */
    bool urgent;
    /* Raised for each MAD sent, if given. */
    uint64_t *tally;

    query_done *done;
    void *context;
    struct fabric_port *port;

    /* The pipeline's own. */
    struct query *next;
    uint64_t sent_us;
    uint32_t tid;
    unsigned redirects;
};

struct pipeline {
    struct mad_transport *transport;
    const struct fabric_settings *settings;
    /* The time of the latest send or arrival. */
    uint64_t now_us;
    /* The transport has failed or hangs. */
    bool broken;

    struct query *slots[SLOT_COUNT];
    struct query_list smps, urgent_smps;
    struct endpoint *first_ready, *last_ready;
    unsigned in_flight, smps_in_flight, lost_in_a_row;
    uint32_t last_tid;
    uint64_t next_expiry_check_us;
};

/* Copies the query. Its callback runs later, from pipeline_run. */
void pipeline_add(struct pipeline *pipeline, const struct query *query);
/* Ends the endpoint's waiting queries with no answer, at once, and lets those in flight make no more tries.
 */
void pipeline_give_up(struct pipeline *pipeline, struct endpoint *endpoint);
/* Points the endpoint at a LID, and forgets any redirect. */
void endpoint_aim(struct endpoint *endpoint, uint16_t lid);

bool pipeline_idle(const struct pipeline *pipeline);
/* Sends what may be sent, and handles one arrival, waiting at most this long. False if there was none. */
bool pipeline_run(struct pipeline *pipeline, unsigned wait_ms);
/* Waits for what is in flight, and frees every query without its callback. */
void pipeline_drain(struct pipeline *pipeline);
