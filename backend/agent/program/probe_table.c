#include "agent/program/probe.h"

const struct request_handler probe_handlers[] = {
    {"probe-jitter", probe_jitter},
    {"probe-perftest", probe_perftest},
    {"probe-files", probe_files},
    {NULL, NULL},
};
