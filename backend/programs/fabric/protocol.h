/* What fabtop and fabtop-fabric say to each other, in the frames of base/frame.h. Both begin with HELLO. The
 * console then sends SETTINGS, perhaps the TOPOLOGY that it remembers, and any number of SWEEP and COMMAND.
 * The two may run on different hosts, so additions go where an earlier release passes over them. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "model/counters.h"

enum {
    FABRIC_PROTOCOL_VERSION = 1,
    FABRIC_MESSAGE_LIMIT = 64 << 20,
    PRIORITY_UNKNOWN = 255,
    /* The LIDs in a block of a forwarding table, the blocks that there can be, and the port of a LID with no
     * route. */
    TABLE_BLOCK_LIDS = 64,
    TABLE_BLOCKS = 768,
    TABLE_NO_ROUTE = 255,
    /* In a byte after the greeting. */
    OFFERS_TABLES = 1,
    /* A standby OpenSM polls its master four times, ten seconds apart, before it takes over. */
    MASTER_SILENCE_SECONDS = 40,
};

enum fabric_message {
    FABRIC_HELLO = 'H',
    FABRIC_SETTINGS = 'O',
    /* From the helper: all of it the first time, then what has changed. */
    FABRIC_TOPOLOGY = 'T',
    /* Empty as a request. The answer is a sweep_header, its managers, then readings to the end. */
    FABRIC_SWEEP = 'S',
    FABRIC_COMMAND = 'C',
    /* Only to a helper that offers them. Blocks of forwarding tables: as a request each is a switch's GUID
     * and a number. An answer has the subnet's LMC and then, for each, those two, whether it was read, and if
     * so its bytes. An empty one says that the manager may have rerouted. */
    FABRIC_TABLES = 'L',
    /* The rest come from the helper. A command's id, whether it was done, and a sentence. */
    FABRIC_RESULT = 'R',
    /* It is at work on a request. */
    FABRIC_ALIVE = 'A',
    /* It will say nothing until libibnetdisc returns. */
    FABRIC_DISCOVERING = 'D',
    /* A problem and its fix. It then exits. */
    FABRIC_FAILURE = 'F',
};

/* Discovery may take this many times as long as the helper may otherwise stay silent. */
enum {
    DISCOVERY_PATIENCE = 30
};

enum economy {
    ECONOMY_AUTO,
    ECONOMY_ALWAYS,
    ECONOMY_NEVER,
};

struct fabric_settings {
    /* Empty and zero for any. */
    char ca[64];
    unsigned port;
    uint64_t m_key;
    unsigned delay_ms, timeout_ms, retries, in_flight, per_device, watchdog_seconds;
    enum economy economy;
    /* For one state: check a remembered topology before the first sweep, and read everything in each. */
    bool thorough;
    bool read_only;
    /* OpenSM's file of M_Keys on the helper's host. Empty for the default. */
    char guid2mkey[256];
};

struct sweep_header {
    uint64_t clock_us, mads;
    /* Every link has been checked, and the subnet managers asked. */
    bool surveyed;
    /* The local port is no full member of the default partition. Said only once surveyed. */
    bool limited_member;
    unsigned manager_count;
};

struct manager_report {
    uint64_t guid;
    uint8_t port, state;
    /* PRIORITY_UNKNOWN for a master that is silent, but has not yet been so for too long. */
    uint8_t priority;
    uint16_t lid;
};

/* A port that is left out of a sweep did not answer. One with an empty reading did not either, but is not to
 * blame: its answer is still awaited, it is a further plane of a port, or the local port's partition may be
 * the cause. */
struct port_report {
    uint64_t guid;
    uint8_t port;
    /* When the data counters were read, after the sweep's clock. */
    uint64_t data_after_us;
    struct reading reading;
};

enum port_operation {
    OPERATION_CLEAR,
    OPERATION_DISABLE,
    OPERATION_ENABLE,
    OPERATION_RESET,
    OPERATION_FORGET,
};

struct port_command {
    uint32_t id;
    enum port_operation operation;
    uint64_t guid;
    uint8_t port;
    /* It is refused unless the cable still leads here. */
    uint64_t peer_guid;
    uint8_t peer_port;
};

/* The first three write whole frames, and the rest parts of a sweep. */
void protocol_add_hello(struct buf *out);
void protocol_add_settings(struct buf *out, const struct fabric_settings *settings);
void protocol_add_command(struct buf *out, const struct port_command *command);
void protocol_add_header(struct buf *out, const struct sweep_header *header);
void protocol_add_manager(struct buf *out, const struct manager_report *manager);
void protocol_add_report(struct buf *out, const struct port_report *report);

bool protocol_read_hello(struct cursor *in, struct error *error);
bool protocol_read_settings(struct cursor *in, struct fabric_settings *settings);
bool protocol_read_command(struct cursor *in, struct port_command *command);
bool protocol_read_header(struct cursor *in, struct sweep_header *header);
bool protocol_read_manager(struct cursor *in, struct manager_report *manager);
bool protocol_read_report(struct cursor *in, struct port_report *report);
