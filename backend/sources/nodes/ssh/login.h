/* Command lines for the OpenSSH client, with the user's choice of ssh_config. `argv` owns what is added. */
#pragma once

#include "config/config.h"

/* Appends "ssh", and -F if it was given. */
void ssh_start_argv(const struct config *config, struct vec *argv);
/* Appends the command for an interactive login on the node. */
bool ssh_login_argv(const struct config *config, const char *node, struct vec *argv, struct error *error);
