/* Forked processes that do what may block, and whose lines the agent passes on to the console. */
#pragma once

#include "programs/agent/collect/collector.h"

#include <poll.h>
#include <sys/types.h>

enum {
    /* One is for the checks. */
    WORKER_LIMIT = PROTOCOL_REQUEST_LIMIT + 1,
    /* The id of the worker that runs the checks. A request's id is positive. */
    CHECKS_ID = 0,
};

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
    struct worker list[WORKER_LIMIT];
    size_t count;
    unsigned unreaped;
};

/* A request that cannot start is answered at once. */
void workers_start_request(struct workers *workers, const struct message *message);
void workers_start_checks(struct workers *workers);
bool workers_has(const struct workers *workers, int64_t id);
void workers_cancel(struct workers *workers, int64_t id);
/* Fills in one entry for each worker, and after poll reads those that are ready. */
void workers_prepare_poll(const struct workers *workers, struct pollfd *entries);
void workers_relay(struct workers *workers, const struct pollfd *entries);
void workers_stop(struct workers *workers);
