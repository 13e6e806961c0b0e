/* The helper's work, apart from its pipes and libibumad. Five activities share one pipeline and one topology:
 * the sweep reads counters, probes ask whether the silent are back, the patrol keeps the topology true, the
 * poll asks the subnet managers, and commands change ports. Each has a step function that starts whatever is
 * due and never waits. */
#pragma once

#include "fabric/helper/attributes.h"
#include "fabric/helper/pipeline.h"

enum {
    SECOND_US = 1000000
};

/* Why the helper cannot go on. */
struct failure {
    struct error problem;
    const char *fix;
};

/* One performance agent: a switch, or a port of anything else. */
struct target {
    struct endpoint endpoint;
    struct counter_abilities abilities;
    bool abilities_known;
    /* The LID in use, and whether it has been seen to be this device's, or another's. */
    uint16_t lid;
    bool lid_proven, lid_wrong;

    /* A silent target is left out of sweeps, and asked now and then whether it is back. */
    bool silent, probing;
    uint64_t next_probe_us, backoff_us;

    /* The error counters summed over all ports, as they stood before each port was last read. */
    struct reading sum, fresh_sum;

    /* Of the sweep in progress. */
    bool in_sweep, answered, failed, confirmed, incomplete;
    unsigned pending, timeouts_in_a_row;
};

enum fec_mode {
    FEC_UNKNOWN,
    FEC_REED_SOLOMON,
    FEC_OTHER,
};

struct port_state {
    /* The patrol's. `checked` is false for facts that are only remembered. */
    struct port_abilities abilities;
    struct port_facts arriving;
    bool checked, urgent, suspect;

    /* The sweep's. Only one port of a switch, 0, uses its target. */
    struct target *target;
    struct reading last, fresh;
    uint64_t data_us;
    enum fec_mode fec;

    /* As the console last heard of it. */
    struct port_facts told_facts;
    const struct fabric_port *told_peer;
    bool told_seen, told_mute;
};

struct device_state {
    bool was_reachable, urgent;
    unsigned urgent_visits;
    struct port_state ports[];
};

struct patrol {
    /* The first pass over a remembered topology has ended. */
    bool surveyed;
    /* So many devices, the first in the topology, were remembered and not discovered. */
    size_t remembered;
    bool routes_stale, has_urgent;
    unsigned pass;
    bool thorough;
    uint64_t pass_start_us, period_us;
    /* The next device of the pass, and how many of those that it visits lie before that. */
    size_t cursor, visited, visit_count;

    /* The visit in progress. */
    struct fabric_device *device;
    struct route route;
    bool whole;
    unsigned pending;
};

struct sweep {
    bool wanted, running;
    unsigned number, pending;
    bool economy;
    /* Something fell silent or moved, so that any LID may have changed hands. */
    bool doubts;
    uint64_t wanted_us, start_us, read_us, mads;
    /* The ports that hold a target. */
    struct vec holders;
};

struct silent {
    /* False only if no target is silent, which spares a healthy fabric the scans. */
    bool any;
    unsigned probes;
    uint64_t next_scan_us;
};

struct manager {
    struct fabric_port *port;
    uint8_t state, priority;
    unsigned misses;
    bool listed;
};

struct poll {
    /* Of struct manager. */
    struct vec managers;
    unsigned pending;
    bool asked;
    uint64_t next_us;
};

struct commands {
    /* Of struct port_command; the first is in progress while `running`. */
    struct vec queue;
    bool running;
    struct fabric_port *port;
    struct route route;
    uint8_t data[64];
    /* How many Sets have been answered. */
    unsigned sets;
};

struct helper {
    struct fabric_settings settings;
    struct topology topology;
    struct pipeline pipeline;
    struct patrol patrol;
    struct sweep sweep;
    struct silent silent;
    struct poll poll;
    struct commands commands;
    /* Asked before each command. */
    bool (*system_is_read_only)(void);

    /* Frames for the console, for the caller to write and empty. */
    struct buf out;
    bool greeted, configured, started, told_all;
    uint64_t last_word_us;
    /* Once its problem is set, the helper must exit. */
    struct failure failure;
};

/* helper.c. A helper starts as {0}, and must not move once it has started. */

/* A frame_handler for what the console sends. */
bool helper_receive(void *context, uint8_t type, struct cursor *payload, struct error *error);
/* Whether the remembered topology holds this local port. If not it is dropped, for discovery to fill. */
bool helper_adopt_topology(struct helper *helper, uint64_t guid, unsigned port);
void helper_start(struct helper *helper, struct mad_transport *transport);
/* Does some work. Returns how many milliseconds it has nothing to do for, which is 0 while MADs are in
 * flight. */
unsigned helper_step(struct helper *helper);
void helper_free(struct helper *helper);
/* Fails if the subnet is too large: a part of it must not pass for the whole. */
bool helper_check_size(struct helper *helper);
bool helper_fail(struct failure *failure, const char *fix, const char *format, ...) PRINTF_LIKE(3, 4);

struct device_state *device_state(struct fabric_device *device);
struct port_state *port_state(const struct fabric_port *port);
/* The port that holds this one's LID, abilities and target. */
struct fabric_port *management_port(const struct fabric_port *port);
/* The route that arrives at this port's device, and at the port itself unless that is a switch's. */
bool route_to(const struct topology *topology, const struct fabric_port *port, struct route *route);

/* patrol.c and visit.c */

/* Returns when it next has work. */
uint64_t patrol_step(struct helper *helper);
/* Has both ends of the link checked as soon as may be. */
void patrol_suspect(struct helper *helper, struct fabric_port *port);
/* The same for each link that a holder's target answers for. */
void patrol_suspect_links(struct helper *helper, struct fabric_port *holder);
/* Has this one end checked, if it can be. */
void patrol_hurry(struct helper *helper, struct fabric_port *port);
bool patrol_has_urgent_work(const struct helper *helper);
/* Brings the routes up to date. */
void patrol_reroute(struct helper *helper);
/* Checks the urgent ports of a device, or all of them. */
void visit_start(struct helper *helper, struct fabric_device *device, bool whole);

/* forget.c */

void forget_device(struct fabric_device *device);
/* At the end of a pass: drops replaced switches, and all that was remembered if it is of another fabric. */
void forget_strangers(struct helper *helper);

/* sweep.c and readings.c */

uint64_t sweep_step(struct helper *helper);
void sweep_free(struct sweep *sweep);
/* The one that answers for this port. NULL until it has had a cable in a sweep. */
struct target *target_of(const struct fabric_port *port);
void target_start_afresh(struct target *target, uint16_t lid);
/* The ports that a holder's target answers for. */
#define holder_each_port(port, holder)                                                                 \
    for (struct fabric_port *port = (holder)->number ? (holder) : (holder) + 1,                        \
                            *port##_last = (holder)->number ? (holder)                                 \
                                                            : (holder) + (holder)->device->port_count; \
         (port) <= port##_last; (port)++)
/* Reads a target's counters, then calls sweep_target_read. */
void readings_start(struct helper *helper, struct fabric_port *holder);
void sweep_target_read(struct helper *helper, struct fabric_port *holder);

/* silent.c */

uint64_t silent_step(struct helper *helper);
void silent_add(struct helper *helper, struct fabric_port *holder);
bool silent_has(const struct fabric_port *port);
/* A switch is back, so every silent target is asked again at once. */
void silent_expect_returns(struct helper *helper);

/* managers.c */

uint64_t poll_step(struct helper *helper);

/* commands.c */

void commands_step(struct helper *helper);

/* report.c */

/* Writes the topology's changes and the sweep's readings. */
void report_sweep(struct helper *helper);
void report_result(struct helper *helper, uint32_t id, bool done, const char *phrase);
void report_signal(struct helper *helper, enum fabric_message type);
void report_failure(struct helper *helper);
