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
    message_add_seconds(out, "mount_slow_seconds", config->mount_slow_after);
    message_add_seconds(out, "mount_hung_seconds", config->mount_hung_after);
    message_add_seconds(out, "patience_seconds", options->patience_seconds);
    message_add_int(out, "nodes", (int64_t)options->nodes);
    message_add_int(out, "once", options->once);
    message_add_int(out, "kernel_lines", options->kernel_lines);
    message_add(out, "mount_ignore", config->mount_ignore);
    message_add(out, "mlxlink", config->mlxlink);
    message_add(out, "nvidia_smi", config->nvidia_smi);
    buf_puts(out, "\n");
}
