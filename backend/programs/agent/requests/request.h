/* Requests inside fabtop-agent. Each runs in a forked process with a process group of its own, so a handler
 * may block, fork and leak while the heartbeat goes on. The whole group is killed when the handler returns,
 * when the request is cancelled, and when the agent ends, however it ends. Its stdin, stdout and stderr are
 * /dev/null. */
#pragma once

#include "base/error.h"
#include "programs/agent/protocol.h"

struct request {
    const struct message *arguments;
    /* The site allows `sudo -n`. */
    bool sudo;
    /* The handler may put the text of a success here. */
    struct buf result;
    int64_t id;
    int reply_fd;
};

/* Sends one progress line of keys and values in turn, ended by NULL. It blocks to keep under the rate that
 * the console accepts, about 500 KB a second. */
void request_progress(struct request *request, const char *const *pairs);

/* The actions. */
bool end_login(struct request *request, struct error *error);
bool set_governor(struct request *request, struct error *error);
