/* The console's end of the conversation with one running agent, over any transport: sends it settings and
 * requests, and turns what it sends, which is untrusted, into updates of its node. */
#pragma once

#include "base/map.h"
#include "programs/agent/protocol.h"
#include "sources/nodes/check_list.h"
#include "sources/source.h"

extern const struct source_ops nodes_source;

struct agent_link;
struct agent_request;

/* The static fabtop-agent for each architecture, as `uname -m` names it. The first is this host's, and the
 * last row is empty. */
extern const struct agent_program {
    const char *machine;
    const unsigned char *bytes;
    const size_t *size;
} agent_programs[];

/* It queues a copy, and never frees the link. */
typedef void agent_send(void *context, const void *bytes, size_t length);

/* Call it once the agent's program has started. It sends the node's checks, memos and settings at once.
 * The memos, which may be NULL, outlive it. */
struct agent_link *agent_link_new(struct live *live, const struct check_list *checks, const char *node,
                                  struct map *memos, agent_send *send, void *context);
/* Fails any request in progress, and marks the node's data out of date. */
void agent_link_free(struct agent_link *link);
/* False if the agent broke the protocol or its bounds on size and rate: drop the connection. An agent sends
 * something at least once an interval. If the node was marked out of date meanwhile, the link mends that. */
bool agent_link_receive(struct agent_link *link, const char *bytes, size_t length, struct error *error);
/* It has sent its first sample. */
bool agent_link_ready(const struct agent_link *link);
/* It has sent everything that a snapshot waits for. */
bool agent_link_settled(const struct agent_link *link);
/* Whether to report every core, and the latest lines of the kernel log. */
void agent_link_focus(struct agent_link *link, bool focused);

/* Neither callback runs inside the call that starts or cancels a request. They may start and cancel others.
 */
struct agent_request_options {
    const char *name;
    /* NULL, or keys and values in turn, ended by NULL. A key may repeat; "id" and "name" are taken. */
    const char *const *arguments;
    /* From when the agent is given it, which may be after others have ended. Then it is cancelled and fails.
     * Zero for none. */
    double timeout_seconds;
    /* Optional. The values are as the node sent them: untrusted, and not cleaned. */
    void (*on_progress)(void *context, const struct message *progress);
    /* Called once, also after a cancel, a timeout or the loss of the link. The text is clean, and belongs in
     * P_PRIVATE. The request is freed afterwards. */
    void (*on_done)(void *context, bool ok, const char *text);
    void *context;
};

/* Why the agent takes no requests, as a sentence without the node's name; NULL if it does. Takes NULL. */
const char *agent_link_refusal(const struct agent_link *link);
/* NULL, with no callback, exactly when there is a refusal. */
struct agent_request *agent_link_request(struct agent_link *link,
                                         const struct agent_request_options *options);
/* The agent kills what the request started. */
void agent_request_cancel(struct agent_request *request);

/* The link to a node that is reachable now, or NULL. Good until the loop's next turn. */
struct agent_link *nodes_link(const struct live *live, const char *node);
