/* A link to an agent whose lines the test writes, for the node "node01". */
#pragma once

#include "sources/nodes/link.h"

struct agent_rig {
    uv_loop_t loop;
    struct config *config;
    struct live live;
    struct agent_link *link;
    /* What the link has sent, and why it last refused. */
    struct buf sent;
    struct error error;
};

struct agent_rig *agent_rig_new(void);
void agent_rig_free(struct agent_rig *rig);
/* Replaces the link with a new one. */
void agent_rig_reconnect(struct agent_rig *rig);
/* Whether the link accepts the text. */
bool agent_rig_say(struct agent_rig *rig, const char *format, ...) PRINTF_LIKE(2, 3);
