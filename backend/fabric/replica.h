/* The console's copy of what the helper reports, and the way that goes into the model. No I/O. */
#pragma once

#include "fabric/mastership.h"
#include "fabric/names.h"
#include "fabric/topology.h"
#include "model/model.h"

/* Starts as {0} with the model set. It owns its topology and names. */
struct replica {
    struct model *model;
    struct topology topology;
    struct mastership master;
    struct name_map names;
    /* The next topology is the first of a new helper, and replaces this one. */
    bool expects_whole;
    /* Devices or cables have changed. The holder clears these as it catches up. */
    bool join_stale, cache_stale;
    uint64_t sweeps;
    /* Of the last sweep: the local port is a limited member of the default partition, and so many ports did
     * not answer, perhaps for that reason. */
    bool limited_member;
    size_t excused_ports;
    /* The master does not answer, but has not been seen to be silent for too long. */
    bool master_silent;
};

/* Each takes the payload of that message. */
bool replica_take_topology(struct replica *replica, struct cursor *in, int64_t now_ms, struct error *error);
bool replica_take_sweep(struct replica *replica, struct cursor *in, int64_t now_ms, struct error *error);
/* Marks everything that came from sweeps out of date. */
void replica_outdate(struct replica *replica);
/* Puts the whole topology into the model again, after replica_outdate. */
void replica_restore(struct replica *replica, int64_t now_ms);
void replica_free(struct replica *replica);
