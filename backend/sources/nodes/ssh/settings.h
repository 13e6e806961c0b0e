/* What ssh_config says about one host, as `ssh -G` prints it. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Starts as {0}, and owns its text. Text that is not set is NULL. */
struct settings {
    char *user, *hostname, *port, *host_key_alias, *identity_agent;
    /* Lists with commas between. */
    char *ciphers, *macs, *kex_algorithms, *host_key_algorithms, *user_key_algorithms;
    /* Paths; those of identities are still to be expanded. */
    struct vec identity_files, known_hosts_files;
    int address_family;
    /* Zero if it is not set. */
    int connect_seconds;
    int required_rsa_bits;
    bool identities_only, check_host_ip;
    /* StrictHostKeyChecking lets an unknown key in, and there is no file that ssh would add it to. */
    bool accepts_new_keys, forgets_keys;
    /* Through a jump host or a command. */
    bool proxied;
    /* A running ControlMaster may work where a new connection does not. */
    bool multiplexed;
    /* StdinNull, which older clients do not know. */
    bool no_input;
    /* The option that only OpenSSH can honour, or NULL. A constant. */
    const char *needs_openssh;
};

/* Changes `text`. Free the settings after a failure too. */
bool settings_parse(char *text, struct settings *settings, struct error *error);
void settings_free(struct settings *settings);
