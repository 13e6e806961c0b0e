/* The console's end of the conversation with one running agent, over any transport: sends it settings and
 * requests, and turns what it sends, which is untrusted, into updates of its node. */
#pragma once

#include "live/live.h"

struct agent_link;

typedef void agent_send(void *context, const void *bytes, size_t length);

/* Call it once the agent's program has started. It sends the settings at once. */
struct agent_link *agent_link_new(struct live *live, const char *node, agent_send *send, void *context);
/* Fails any request in progress, and marks the node's data out of date. */
void agent_link_free(struct agent_link *link);
/* False if the agent broke the protocol or its bounds on size and rate: drop the connection. An agent sends
 * something at least once an interval. */
bool agent_link_receive(struct agent_link *link, const char *bytes, size_t length, struct error *error);
/* It has sent its first sample. */
bool agent_link_ready(const struct agent_link *link);
/* It has sent everything that a snapshot waits for. */
bool agent_link_settled(const struct agent_link *link);
/* Whether to report every core. */
void agent_link_focus(struct agent_link *link, bool focused);

/* The link to a node that is reachable now, or NULL. Good until the loop's next turn. */
struct agent_link *nodes_link(const struct live *live, const char *node);
