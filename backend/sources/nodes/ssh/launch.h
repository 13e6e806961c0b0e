/* The dialogue that turns a shell on a node into a running agent; scripts/bootstrap.sh is its other half.
 * It only reads and makes bytes. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum launch_kind {
    LAUNCH_PUSHED,
    LAUNCH_INSTALLED,
    LAUNCH_SCRIPT,
};

struct launch {
    enum launch_kind kind;
    /* Why the kind became LAUNCH_SCRIPT. */
    const char *script_reason;
    bool program_sent, started;
    /* The start of the current line, and of the last that the login itself printed. */
    char line[200], last_words[200];
    size_t line_length, noise_bytes;
};

/* Both start a launch, and append the first bytes to send. `agent_path` may be NULL. */
void launch_begin(struct launch *launch, const char *agent_path, struct buf *reply);
void launch_begin_script(struct launch *launch, const char *reason, struct buf *reply);
/* Reads from `input` until the agent has started, and appends what to send. The rest is the agent's own. */
bool launch_feed(struct launch *launch, struct cursor *input, struct buf *reply, struct error *error);
