/* The state of fabtop-fabric, and its work apart from pipes and libibumad. Six activities share one pipeline
 * of MADs and one topology:
 *
 *   sweep.c      reads every port's counters
 *   silent.c     asks devices that stopped answering whether they are back
 *   link_check.c checks link states and cables
 *   managers.c   asks the subnet managers which is the master
 *   commands.c   disables, enables, resets and clears ports
 *   tables.c     reads the blocks of forwarding tables that are asked for
 *
 * Each has a step function that starts whatever is due and never waits. */
#pragma once

#include "programs/fabric/helper/attributes.h"
#include "programs/fabric/helper/m_keys.h"
#include "programs/fabric/helper/pipeline.h"

enum {
    SECOND_US = 1000000,
    /* How often links and managers are looked at. With the default delay, a change then shows within 6 s. */
    CHECK_PERIOD_US = 3800000,
};

/* Why the helper cannot go on. */
struct failure {
    struct error problem;
    const char *fix;
};

enum target_stage {
    /* Nothing is under way, and its last reading, if any, has been taken. */
    TARGET_RESTING,
    TARGET_PROMPT,
    /* It is slow, or has missed a try. A sweep waits for it only briefly. */
    TARGET_LATE,
    /* Its reading waits for the end of a sweep. */
    TARGET_READ,
};

/* One performance agent: a switch, or a port of anything else. */
struct sweep_target {
    struct endpoint endpoint;
    struct counter_abilities abilities;
    bool abilities_known;
    /* The LID in use, and whether it has been seen to be this device's, or another's. */
    uint16_t lid;
    bool lid_proven, lid_wrong;

    /* A silent target is left out of sweeps, and asked now and then whether it is back. */
    bool silent, probing;
    uint64_t next_probe_us, backoff_us;
    unsigned probes;

    /* The error counters summed over all ports, as they stood before each port was last read. */
    struct reading sum, fresh_sum;

    /* Of the reading in progress, which may outlast the sweep that began it. */
    bool in_sweep, answered, failed, confirmed, incomplete;
    enum target_stage stage;
    /* The sweep in which it turned late. */
    unsigned late_in;
    unsigned pending, timeouts_in_a_row;
};

enum fec_mode {
    FEC_UNKNOWN,
    FEC_REED_SOLOMON,
    FEC_OTHER,
};

struct port_state {
    /* The link check's. `checked` is false for facts that are only remembered. */
    struct port_abilities abilities;
    struct port_facts arriving;
    bool checked, urgent, suspect;
    /* A query of its PortInfo, or of the far end of its cable, is under way. */
    bool asking, asking_far_end;
    /* From NodeInfo, or 0. Only one port of a switch, 0, has one. */
    uint64_t guid;

    /* The sweep's. Only one port of a switch, 0, uses its target. */
    struct sweep_target *target;
    struct reading last, fresh;
    uint64_t data_us;
    enum fec_mode fec;
    /* One form of its error counters never came, so the other proves nothing. */
    bool half_read;

    /* As the console last heard of it. */
    struct port_facts told_facts;
    const struct fabric_port *told_peer;
    bool told_seen, told_mute;
};

struct device_state {
    bool was_reachable, urgent;
    /* A visit is making sure that its route leads here. */
    bool identifying;
    /* Of its subnet management agent. */
    struct pace pace;
    unsigned urgent_visits;
    /* The highest LID that it forwards, or -1 if it did not say; and until when that holds. */
    int table_top;
    uint64_t table_top_until_us;
    struct port_state ports[];
};

struct link_check {
    /* The first pass over a remembered topology has ended. */
    bool surveyed;
    /* So many devices, the first in the topology, were remembered and not discovered. */
    size_t remembered;
    bool routes_stale, has_urgent;
    unsigned pass;
    /* Cables, names and unused ports are checked in one pass of so many. While a manager's activity hints at
     * a change, which is up to the pass `hinted_until`, the second number holds. */
    unsigned thorough_every, hinted_every, hinted_until;
    /* What a manager sends to look over the whole fabric is more than this. */
    uint64_t heavy_sweep_smps;
    uint64_t pass_start_us, period_us;
    /* The next device of the pass, and how many of those that it visits lie before that. */
    size_t cursor, visited, visit_count;

    /* Of struct visit: all that are under way. The next waits only for `prompt`, which has met no delay. */
    struct vec visits;
    struct visit *prompt;
};

/* Each includes those before it. */
enum visit_depth {
    VISIT_URGENT,
    /* Links whose loss no sweep would show, and those that are not Active. */
    VISIT_QUICK,
    /* Links to hosts. */
    VISIT_LINKS,
    /* Every port, and who is at the far end of each cable. */
    VISIT_THOROUGH,
};

struct visit {
    struct helper *helper;
    struct fabric_device *device;
    struct mad_route route;
    enum visit_depth depth;
    unsigned pending;
    /* The links on its route have been called into doubt. */
    bool doubted;
};

struct sweep {
    bool wanted, running;
    unsigned number;
    /* The targets that are prompt, and those that turned late in this sweep and still are. */
    unsigned prompt, late;
    bool economy;
    /* Something fell silent or moved, so that any LID may have changed hands. */
    bool doubts;
    uint64_t wanted_us, start_us, late_us, read_us, mads;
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
    /* Its count of SMPs sent, if `counted`. */
    uint32_t activity;
    /* When it first failed to answer; 0 while it answers. */
    uint64_t silent_since_us;
    bool listed, counted;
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
    struct mad_route route;
    uint8_t data[64];
    /* A Set has been answered. */
    bool has_set;
};

struct table_reads {
    /* What has been asked for, as it came, and how much of that has been started. */
    struct buf requests;
    size_t started;
    unsigned in_flight;
    /* Not sent yet. */
    struct buf answers;
    bool ever_asked;
};

struct helper {
    struct fabric_settings settings;
    struct topology topology;
    struct pipeline pipeline;
    struct link_check checks;
    struct sweep sweep;
    struct silent silent;
    struct poll poll;
    struct commands commands;
    struct table_reads tables;
    struct m_keys m_keys;
    /* The local port is no full member of the default partition, so other limited members cannot answer. */
    bool limited_member;
    /* When to look at that, and at the keys, again. */
    uint64_t next_refresh_us;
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
bool route_to(const struct topology *topology, const struct fabric_port *port, struct mad_route *route);
/* Gives an SMP the keys and the pace of its responder: the port's device, or with `beyond` whatever is at the
 * far end of the port's cable. */
void address_smp(const struct helper *helper, struct query *query, const struct fabric_port *port,
                 bool beyond);
/* The planes of an XDR card's port are ports that share one LID. Gives the first of them, else the holder. */
const struct fabric_port *first_plane(const struct fabric_port *holder);
/* Whether this NodeInfo, asked for at the holder's LID, is its own. */
bool is_identity_of(const struct fabric_port *holder, uint8_t *node_info);

/* link_check.c and visit.c */

/* Returns when it next has work. */
uint64_t link_check_step(struct helper *helper);
/* Has both ends of the link checked as soon as may be. */
void link_check_suspect(struct helper *helper, struct fabric_port *port);
/* The same for each link that a holder's target answers for. */
void link_check_suspect_links(struct helper *helper, struct fabric_port *holder);
/* Has this one end checked, if it can be. */
void link_check_hurry(struct helper *helper, struct fabric_port *port);
bool link_check_has_urgent_work(const struct helper *helper);
/* Brings the routes up to date. */
void link_check_reroute(struct helper *helper);
/* A subnet manager has sent this many SMPs since it was last asked. */
void link_check_note_activity(struct helper *helper, uint32_t smps);
/* Whether a visit of that depth reads the port's PortInfo. */
bool visit_reads(const struct helper *helper, const struct fabric_port *port, enum visit_depth depth);
void visit_start(struct helper *helper, struct fabric_device *device, enum visit_depth depth);

/* forget.c */

void forget_device(struct fabric_device *device);
/* At the end of a pass: drops replaced switches, and all that was remembered if it is of another fabric. */
void forget_strangers(struct helper *helper);

/* sweep.c and readings.c */

uint64_t sweep_step(struct helper *helper);
void sweep_free(struct sweep *sweep);
/* The one that answers for this port. NULL until it has had a cable in a sweep. */
struct sweep_target *target_of(const struct fabric_port *port);
void target_start_afresh(struct sweep_target *target, uint16_t lid);
/* The ports that a holder's target answers for. */
#define holder_each_port(port, holder)                                                                 \
    for (struct fabric_port *port = (holder)->number ? (holder) : (holder) + 1,                        \
                            *port##_last = (holder)->number ? (holder)                                 \
                                                            : (holder) + (holder)->device->port_count; \
         (port) <= port##_last; (port)++)
/* Reads a target's counters, then calls sweep_target_read. */
void readings_start(struct helper *helper, struct fabric_port *holder);
void sweep_target_read(struct helper *helper, struct fabric_port *holder);
/* Adds a query about `query.port` to its target's reading. */
void sweep_ask(struct helper *helper, struct query query);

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

/* tables.c */
bool tables_take_request(struct helper *helper, struct cursor *payload, struct error *error);
void tables_step(struct helper *helper);

/* report.c */

/* Writes the topology's changes and the sweep's readings. */
void report_sweep(struct helper *helper);
void report_result(struct helper *helper, uint32_t id, bool done, const char *phrase);
void report_signal(struct helper *helper, enum fabric_message type);
void report_failure(struct helper *helper);
