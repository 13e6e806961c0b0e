/* The console's copy of what the helper reports, and the way that goes into the model. No I/O. */
#pragma once

#include "model/model.h"
#include "programs/fabric/topology.h"
#include "sources/fabric/mastership.h"
#include "sources/fabric/names.h"

/* Starts as {0} with the model set. It owns its topology and names. */
struct fabric_ingest {
    struct model *model;
    /* The name of its [fabric NAME], or NULL. Borrowed. */
    const char *subnet;
    /* Another subnet has turned out to be the same one, so nothing was taken in. */
    const struct row *twin;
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
bool fabric_ingest_take_topology(struct fabric_ingest *ingest, struct cursor *in, int64_t now_ms,
                                 struct error *error);
bool fabric_ingest_take_sweep(struct fabric_ingest *ingest, struct cursor *in, int64_t now_ms,
                              struct error *error);
/* Marks everything that came from sweeps out of date. */
void fabric_ingest_outdate(struct fabric_ingest *ingest);
/* Puts the whole topology into the model again, after fabric_ingest_outdate. */
void fabric_ingest_restore(struct fabric_ingest *ingest, int64_t now_ms);
void fabric_ingest_free(struct fabric_ingest *ingest);

struct row *fabric_ingest_subnet(const struct fabric_ingest *ingest);
