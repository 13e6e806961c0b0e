/* A stand-in for what ibsim lacks: one switch with an HCA on each port, whose replies are scripted and whose
 * clock is virtual. The real helper runs on it, and its messages go into a real model. */
#pragma once

#include "programs/fabric/helper/helper.h"
#include "sources/fabric/ingest.h"

enum {
    SCRIPT_PORTS = 12,
    SCRIPT_SWITCH_GUID = 0x100,
    /* The HCA on switch port N has this GUID plus N. The first is the local one. */
    SCRIPT_HCA_GUID = 0x200,
    SCRIPT_REDIRECT_QP = 77,
};

struct script_port {
    uint64_t symbols, data;
    uint16_t narrow_symbols;
    uint32_t uncorrectable;
};

/* Agent 0 is the switch. */
struct script_agent {
    uint16_t lid;
    bool wide_errors, fec, redirects, dead;
    /* Its next reply comes after the timeout; every reply comes twice. */
    bool late_once, repeats;
    /* How long its SMPs, and its counter queries, take. As in the kernel, a reply after the timeout is lost.
     */
    unsigned smp_ms, counters_ms;
    /* It answers "busy" until then. */
    uint64_t busy_until_us;
    /* Its own M_Key, in place of the script's. */
    uint64_t m_key;
    /* It ignores counter queries, as a limited member of the partition does those of another. */
    bool deaf;
    struct script_port ports[SCRIPT_PORTS + 1];
    unsigned in_flight, most_in_flight, queries, sets;
};

/* As PortInfo has them, for both ends. */
struct script_link {
    uint8_t width, widths_enabled, extended_speed, extended_speed_2;
    bool disabled, unplugged;
};

struct script {
    struct mad_transport transport;
    struct script_agent agents[SCRIPT_PORTS + 1];
    struct script_link links[SCRIPT_PORTS + 1];
    uint64_t m_key, now_us;
    bool limited_member;
    /* The subnet manager on the first HCA does not answer; it has ended. */
    bool manager_silent, manager_gone;
    unsigned smps_sent;
    unsigned in_flight, most_in_flight, smps, most_smps;
    /* If set, it may change each reply. */
    void (*mangle)(void *context, uint8_t *mad);
    void *context;

    struct helper helper;
    struct fabric_ingest ingest;
    struct model *model;
    /* The last command's outcome. */
    bool command_done;
    char result[1024];
    unsigned results;
    struct vec flights;
    struct buf pending;
};

extern bool script_system_read_only;

/* Healthy 4x HDR links, and default settings that may be changed until the first sweep. */
struct script *script_new(void);
void script_free(struct script *script);
/* Lets two seconds pass, then sweeps into a new sample. Returns how long the sweep took, in seconds. */
double script_sweep(struct script *script);
bool script_command(struct script *script, enum port_operation operation, unsigned switch_port);
struct row *script_hca_row(const struct script *script, unsigned switch_port);
struct row *script_switch_row(const struct script *script, unsigned switch_port);
