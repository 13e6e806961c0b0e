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

enum remedy {
    REMEDY_LOOK,
    REMEDY_REBOOT,
    REMEDY_RESET_GPU,
    REMEDY_RESET_WHEN_IDLE,
    REMEDY_REPLACE_GPU,
    REMEDY_SOFTWARE,
    REMEDY_RESEAT,
    REMEDY_CABLE,
    REMEDY_COOLING,
    REMEDY_MEMORY,
    REMEDY_DISK,
    REMEDY_JOB_MEMORY,
    REMEDY_SERVER,
    REMEDY_COUNT
};
#define REMEDY_NAMES                                                                                \
    "look", "reboot", "reset-gpu", "reset-when-idle", "replace-gpu", "software", "reseat", "cable", \
        "cooling", "memory", "disk", "job-memory", "server"

enum gpu_vendor {
    GPU_BY_NVIDIA,
    GPU_BY_AMD,
};
#define GPU_VENDOR_NAMES "nvidia", "amd"

enum gpu_state {
    GPU_WORKS,
    GPU_NEEDS_RESET,
    /* It gives errors for its temperature, power or ECC. */
    GPU_UNREADABLE,
    GPU_LOST,
    /* It is on the bus, and the driver does not offer it. */
    GPU_UNLISTED,
    /* It is given to a guest, excluded, or hidden from the agent. */
    GPU_SET_ASIDE,
};
#define GPU_STATE_NAMES "ok", "needs-reset", "unreadable", "lost", "unlisted", "set-aside"

enum gpu_slowdown {
    SLOWDOWN_NONE,
    /* The driver's own, under load and near the limit. */
    SLOWDOWN_HEAT,
    SLOWDOWN_HARDWARE,
    SLOWDOWN_HARDWARE_HEAT,
    SLOWDOWN_POWER_BRAKE,
};
#define GPU_SLOWDOWN_NAMES "none", "thermal", "hardware", "hardware-thermal", "power-brake"

enum gpu_failure {
    FAILURE_MISMATCH,
    FAILURE_NO_DRIVER,
    FAILURE_NO_LIBRARY,
    FAILURE_POWER_CABLE,
    FAILURE_INTERRUPT,
    FAILURE_INFOROM,
    FAILURE_OTHER,
    FAILURE_COUNT
};
#define GPU_FAILURE_NAMES \
    "mismatch", "no-driver", "no-library", "power-cable", "interrupt", "inforom", "other"

enum pci_class {
    PCI_IS_GPU,
    PCI_IS_NVME,
    PCI_IS_HCA,
    PCI_IS_NVSWITCH,
    PCI_IS_OTHER,
};
#define PCI_CLASS_NAMES "gpu", "nvme", "hca"

enum mount_state {
    MOUNT_ANSWERS,
    MOUNT_SLOW,
    /* Some of its targets are away. */
    MOUNT_DEGRADED,
    MOUNT_HUNG,
    MOUNT_FAILS,
    MOUNT_READ_ONLY,
};
#define MOUNT_STATE_NAMES "ok", "slow", "degraded", "hung", "stale", "read-only"

enum roce_sign {
    SIGN_TIMEOUTS,
    SIGN_LOSS,
    SIGN_DAMAGE,
    SIGN_IGNORED_CNP,
    SIGN_STORM_WARNING,
    SIGN_STORM,
    SIGN_PAUSED,
    SIGN_PAUSING,
    SIGN_DROPS,
    SIGN_OVERSIZE,
    SIGN_MODULE,
    SIGN_COUNT
};
#define ROCE_SIGN_NAMES                                                                                     \
    "timeouts", "loss", "damage", "ignored-cnp", "pause-storm-warning", "pause-storm", "paused", "pausing", \
        "lossless-drops", "oversize", "transceiver"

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
bool node_gpu_load(const struct row *node, double *value);
bool mount_answers(const struct row *mount, double *value);
