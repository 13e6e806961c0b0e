/* The counters of a port: their order in every message and file, their widths, and how a reading of them
 * enters the model. The first part needs only libc, so the helper and the agent use it too. */
#pragma once

#include "model/model.h"

/* X(ID, bits in PortCounters, path under /sys/class/infiniband/HCA/ports/N). The field is PORT_<ID>.
 * The helper's messages and version 1 of the history file use this order: add to the end. */
#define PORT_COUNTERS(X)                                             \
    X(SYMBOL_ERRORS, 16, "counters/symbol_error")                    \
    X(RECOVERIES, 8, "counters/link_error_recovery")                 \
    X(LINK_DOWNS, 8, "counters/link_downed")                         \
    X(RCV_ERRORS, 16, "counters/port_rcv_errors")                    \
    X(REMOTE_ERRORS, 16, "counters/port_rcv_remote_physical_errors") \
    X(RELAY_ERRORS, 16, "counters/port_rcv_switch_relay_errors")     \
    X(XMIT_DISCARDS, 16, "counters/port_xmit_discards")              \
    X(XMIT_CONSTRAINT, 8, "counters/port_xmit_constraint_errors")    \
    X(RCV_CONSTRAINT, 8, "counters/port_rcv_constraint_errors")      \
    X(INTEGRITY_ERRORS, 4, "counters/local_link_integrity_errors")   \
    X(OVERRUNS, 4, "counters/excessive_buffer_overrun_errors")       \
    X(VL15_DROPPED, 16, "counters/VL15_dropped")                     \
    X(XMIT_WAIT, 32, "counters/port_xmit_wait")                      \
    X(XMIT_DATA, 32, "counters/port_xmit_data")                      \
    X(RCV_DATA, 32, "counters/port_rcv_data")                        \
    X(XMIT_PACKETS, 32, "counters/port_xmit_packets")                \
    X(RCV_PACKETS, 32, "counters/port_rcv_packets")                  \
    X(FEC_CORRECTED, 32, NULL)                                       \
    X(FEC_UNCORRECTED, 32, NULL)                                     \
    X(FEC_SYMBOLS, 32, NULL)                                         \
    X(OUT_OF_BUFFER, 64, "hw_counters/out_of_buffer")                \
    X(OUT_OF_SEQUENCE, 64, "hw_counters/out_of_sequence")            \
    X(SEQUENCE_ERRORS, 64, "hw_counters/packet_seq_err")             \
    X(ACK_TIMEOUTS, 64, "hw_counters/local_ack_timeout_err")         \
    X(RNR_RETRIES, 64, "hw_counters/rnr_nak_retry_err")              \
    X(CNP_SENT, 64, "hw_counters/np_cnp_sent")

enum port_counter {
#define X(id, bits, path) CTR_##id,
    PORT_COUNTERS(X)
#undef X
    CTR_COUNT
};

/* Sets of counters, a bit for each. */
#define CTR_BIT(counter) (UINT32_C(1) << (counter))
#define CTR_RANGE(first, last) (CTR_BIT((last) + 1) - CTR_BIT(first))
#define CTRS_ERRORS CTR_RANGE(CTR_SYMBOL_ERRORS, CTR_VL15_DROPPED)
#define CTRS_ERRORS_AND_WAIT (CTRS_ERRORS | CTR_BIT(CTR_XMIT_WAIT))
#define CTRS_DATA CTR_RANGE(CTR_XMIT_DATA, CTR_RCV_PACKETS)
#define CTRS_FEC CTR_RANGE(CTR_FEC_CORRECTED, CTR_FEC_SYMBOLS)
#define CTRS_HARDWARE CTR_RANGE(CTR_OUT_OF_BUFFER, CTR_CNP_SENT)
#define CTRS_PHYSICAL \
    (CTR_RANGE(CTR_SYMBOL_ERRORS, CTR_RCV_ERRORS) | CTR_RANGE(CTR_INTEGRITY_ERRORS, CTR_OVERRUNS))

/* The path of a counter in sysfs, or NULL if it has none. */
static inline const char *counter_sysfs_path(unsigned counter)
{
#define X(id, bits, path) path,
    static const char *const paths[] = {PORT_COUNTERS(X)};
#undef X
    return paths[counter];
}

/* Where the narrow form of a counter sticks. */
static inline uint64_t counter_narrow_maximum(unsigned counter)
{
#define X(id, bits, path) UINT64_MAX >> (64 - (bits)),
    static const uint64_t maxima[] = {PORT_COUNTERS(X)};
#undef X
    return maxima[counter];
}

/* Firmware can take a wide counter below zero. No count gets this far, so it is no reading. */
static inline bool counter_underflowed(uint64_t value)
{
    return value >> 63;
}

static inline enum field counter_field(unsigned counter)
{
#define X(id, bits, path) PORT_##id,
    static const enum field fields[] = {PORT_COUNTERS(X)};
#undef X
    return fields[counter];
}

/* perfquery's name for it. */
const char *counter_name(unsigned counter);

struct reading {
    /* The counters that have a value, and those of them that have 64 bits. */
    uint32_t present, wide;
    /* The device has 64-bit error counters, even if the narrow ones are the ones to trust. */
    bool offers_wide_errors;
    uint64_t values[CTR_COUNT];
};

/* Gives the port's clock a reading, and each counter of the set its value or else "unsupported". */
void counters_update(struct row *port, enum field clock, uint64_t clock_us, uint32_t set,
                     const struct reading *reading);
/* Gives the clock and the counters of the set one state. */
void counters_set_state(struct row *port, enum field clock, uint32_t set, enum value_state state);
/* Says how the port is read. When that changes, its counters start again from a baseline. */
void counters_set_origin(struct row *port, enum port_origin origin, bool wide);
