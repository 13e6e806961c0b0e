/* Keeps many MADs in flight, within the limits that spare the fabric: so many in all, so many to one
 * performance agent, and two SMPs. It retries, follows redirects, and drops late and repeated replies.
 *
 * The kernel drops a reply that outlives its request, so each try waits twice as long as the one before, and
 * the last as long as a device may take. Tries that wait long are "patient". They get only half of the
 * places, so that dead and slow devices cannot hold up the others. */
#pragma once

#include "programs/fabric/helper/transport.h"
#include "programs/fabric/protocol.h"
#include "programs/fabric/topology.h"

enum {
    SMP_LIMIT = 2,
    SLOT_COUNT = 256,
    /* Switches declare a response time of 2.15 s. */
    PATIENT_TIMEOUT_MS = 2500,
};

/* A directed route. ports[0] is not used. */
struct mad_route {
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

/* What the pipeline has learnt of one responder. Starts as {0}. */
struct pace {
    /* How long its last answer took, if that was slow. */
    unsigned slow_ms;
    /* It let a patient try pass, and has not answered since. Its queries are not repeated. */
    bool unanswering;
};

struct endpoint_list {
    struct endpoint *first, *last;
};

/* One performance agent. Its holder keeps it in place for as long as the pipeline lives. */
struct endpoint {
    struct mad_address address;
    struct pace pace;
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
    struct mad_route route;
    /* For an SMP: the responder's pace if it is known who that is, and the keys to send, by turns. */
    struct pace *pace;
    uint64_t m_keys[2];

    uint16_t attribute;
    /* The attribute modifier of an SMP, or PortSelect. */
    uint32_t select;
    /* 64 bytes for a Set, which must outlive the query. NULL for a Get. */
    const uint8_t *set;
    /* Zero for the settings' own. The timeout is the first try's. */
    unsigned tries, timeout_ms;
    /* An SMP that goes before the others. */
    bool urgent;
    /* Raised for each MAD sent, if given. */
    uint64_t *tally;

    query_done *done;
    /* Optional. Asked before each try, and as soon as one has failed. False ends it with no answer. */
    bool (*is_wanted)(const struct query *query);
    void *context;
    struct fabric_port *port;
    /* The caller's own. */
    uint32_t note;

    /* Tries that timed out or met a busy device. */
    unsigned misses;

    /* The pipeline's own. */
    struct query *next;
    uint64_t sent_us, resume_us;
    uint32_t tid;
    unsigned redirects, wait_ms;
    bool patient;
};

struct pipeline {
    struct mad_transport *transport;
    const struct fabric_settings *settings;
    /* The time of the latest send or arrival. */
    uint64_t now_us;
    /* The transport has failed or hangs. */
    bool broken;
    /* Patient SMPs may take both places: nothing else is as pressing. */
    bool all_patient;

    struct query *slots[SLOT_COUNT];
    struct query_list smps, urgent_smps, patient_smps;
    struct endpoint_list ready, patient_ready;
    unsigned in_flight, smps_in_flight, patient_smps_in_flight, patient_in_flight, lost_in_a_row;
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

/* Whether its next try will wait long. */
bool pipeline_is_patient(const struct pipeline *pipeline, const struct query *query);
/* Whether a patient SMP would be the only one. */
bool pipeline_has_patience(const struct pipeline *pipeline);
bool pipeline_idle(const struct pipeline *pipeline);
/* Sends what may be sent, and handles one arrival, waiting at most this long. False if there was none. */
bool pipeline_run(struct pipeline *pipeline, unsigned wait_ms);
/* Waits for what is in flight, and frees every query without its callback. */
void pipeline_drain(struct pipeline *pipeline);
