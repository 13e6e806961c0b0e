#include "sources/nodes/settings.h"

#include "programs/agent/protocol.h"

#include <stdlib.h>

static void add_sysroot(struct buf *out, const char *pattern, const char *node)
{
    char *path = protocol_expand_sysroot(pattern, node);
    message_add(out, "sysroot", path);
    free(path);
}

void agent_settings_add(struct buf *out, const struct config *config, const char *node,
                        const struct agent_options *options)
{
    buf_printf(out, "settings version=%d", PROTOCOL_VERSION);
    message_add(out, "node", node);
    message_add_seconds(out, "delay", config->delay);
    add_sysroot(out, config->sysroot, node);
    message_add_int(out, "snapshot", options->snapshot);
    message_add_int(out, "cores", options->cores);
    message_add_int(out, "all_counters", options->all_counters);
    message_add(out, "swept", options->swept);
    message_add_int(out, "remote", options->remote);
    message_add_int(out, "read_only", config->read_only);
    message_add_int(out, "sudo", config->node_sudo);
    message_add_seconds(out, "zombie_seconds", options->snapshot ? 0 : config->zombie_after);
    message_add_seconds(out, "check_seconds", config->check_interval);
    buf_puts(out, "\n");
}
