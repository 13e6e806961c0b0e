#include "sources/nodes/ssh/login.h"

#include "base/hostlist.h"

void ssh_start_argv(const struct config *config, struct vec *argv)
{
    vec_push_copy(argv, "ssh");
    if (!config->ssh_config)
        return;
    vec_push_copy(argv, "-F");
    vec_push_copy(argv, config->ssh_config);
}

bool ssh_login_argv(const struct config *config, const char *node, struct vec *argv, struct error *error)
{
    if (!hostlist_name_is_safe(node))
        return error_set(error, "that is not a host name that can be passed to ssh");
    ssh_start_argv(config, argv);
    vec_push_copy(argv, "--");
    vec_push_copy(argv, node);
    return true;
}
