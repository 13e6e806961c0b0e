/* The workers that serve requests, and whose lines the agent passes on to the console. */
#pragma once

#include "programs/agent/collect/collector.h"

#include <poll.h>
#include <sys/types.h>

struct worker {
    int64_t id;
    pid_t pid;
    int fd;
    struct buf pending;
    bool answered, changes_node;
};

/* Starts as {.collector = ...}. */
struct workers {
    struct collector *collector;
    struct worker list[PROTOCOL_REQUEST_LIMIT];
    size_t count;
};

/* A request that cannot start is answered at once. */
void workers_start_request(struct workers *workers, const struct message *message);
void workers_cancel(struct workers *workers, int64_t id);
/* Fills in one entry for each worker, and after poll reads those that are ready. */
void workers_prepare_poll(const struct workers *workers, struct pollfd *entries);
void workers_relay(struct workers *workers, const struct pollfd *entries);
void workers_stop(struct workers *workers);
