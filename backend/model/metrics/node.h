/* The choices and derived fields of node.def. Each list of names is in the order of its enum. */
#pragma once

#include <stdbool.h>

enum activity {
    ACTIVITY_ACTIVE,
    ACTIVITY_WORKING,
    ACTIVITY_IDLE,
    ACTIVITY_STALE,
};
#define ACTIVITY_NAMES "active", "working", "idle", "stale"

enum agent_kind {
    AGENT_IS_BINARY,
    AGENT_IS_SH,
};
#define AGENT_KIND_NAMES "binary", "sh"

enum site_result {
    SITE_PASSED,
    SITE_FAILED,
    SITE_NOT_RUN,
};
#define SITE_RESULT_NAMES "passed", "failed", "not-run"

enum link_layer {
    LAYER_INFINIBAND,
    LAYER_ETHERNET,
    /* Such as Amazon's EFA. */
    LAYER_OTHER,
};

struct row;

/* Kernels that name no link layer knew only InfiniBand. */
enum link_layer hca_port_layer(const struct row *hca_port);
/* What the port's width and speed carry, in Gb/s. Zero unless it is active and both are known. */
double hca_port_gbps(const struct row *hca_port);

/* Every port of a node that can have a cable, which a virtual function's cannot. */
#define node_each_hca_port(port, node)          \
    row_each_child (port##_hca, node, KIND_HCA) \
        if (!row_int(port##_hca, HCA_VIRTUAL))  \
            row_each_child (port, port##_hca, KIND_HCA_PORT)

bool session_age_seconds(const struct row *session, double *value);
bool session_idle_seconds(const struct row *session, double *value);
