#include "sources/nodes/ssh/settings.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>
#include <sys/socket.h>

static const struct {
    const char *key;
    size_t offset;
} text_options[] = {
    {"user", offsetof(struct settings, user)},
    {"hostname", offsetof(struct settings, hostname)},
    {"port", offsetof(struct settings, port)},
    {"hostkeyalias", offsetof(struct settings, host_key_alias)},
    {"identityagent", offsetof(struct settings, identity_agent)},
    {"ciphers", offsetof(struct settings, ciphers)},
    {"macs", offsetof(struct settings, macs)},
    {"kexalgorithms", offsetof(struct settings, kex_algorithms)},
    {"hostkeyalgorithms", offsetof(struct settings, host_key_algorithms)},
    {"pubkeyacceptedalgorithms", offsetof(struct settings, user_key_algorithms)},
    {"pubkeyacceptedkeytypes", offsetof(struct settings, user_key_algorithms)},
};

/* These change the way in or the verdict on a host key whenever they are on. */
static const char *const openssh_options[] = {
    "ProxyJump",       "ProxyCommand",      "BindAddress",      "BindInterface",     "SetEnv",
    "RevokedHostKeys", "KnownHostsCommand", "VerifyHostKeyDNS", "GSSAPIKeyExchange",
};

static char **text_slot(struct settings *settings, size_t index)
{
    return (char **)((char *)settings + text_options[index].offset);
}

static bool is_on(const char *value)
{
    return strcmp(value, "no") != 0 && strcmp(value, "false") != 0 && strcmp(value, "none") != 0;
}

static int small_number(const char *value)
{
    int64_t number;
    return text_to_int(value, &number) && number > 0 && number < 1000000 ? (int)number : 0;
}

/* ssh prints the list unquoted, so a path with a space in it shows as a word that is no path. A token that is
 * left is one that ssh does not expand. */
static void add_known_hosts_files(struct settings *settings, char *list)
{
    char *rest = NULL;
    for (char *path = strtok_r(list, " ", &rest); path; path = strtok_r(NULL, " ", &rest)) {
        if ((path[0] == '/' || text_starts_with(path, "~/")) && !strpbrk(path, "%$"))
            vec_push_copy(&settings->known_hosts_files, path);
        else if (strcmp(path, "none") != 0)
            settings->needs_openssh = "a known_hosts file whose path is not plain";
    }
}

static void read_host_key_option(struct settings *settings, const char *key, char *value)
{
    if (strcmp(key, "userknownhostsfile") == 0) {
        settings->forgets_keys = strcmp(value, "/dev/null") == 0;
        add_known_hosts_files(settings, value);
    } else if (strcmp(key, "globalknownhostsfile") == 0) {
        add_known_hosts_files(settings, value);
    } else if (strcmp(key, "stricthostkeychecking") == 0) {
        settings->accepts_new_keys = !is_on(value) || strcmp(value, "accept-new") == 0;
    } else if (strcmp(key, "checkhostip") == 0) {
        settings->check_host_ip = is_on(value);
    } else if (strcmp(key, "requiredrsasize") == 0) {
        settings->required_rsa_bits = small_number(value);
    }
}

static void read_login_option(struct settings *settings, const char *key, const char *value)
{
    if (strcmp(key, "identityfile") == 0)
        vec_push_copy(&settings->identity_files, value);
    else if (strcmp(key, "stdinnull") == 0)
        settings->no_input = is_on(value);
    else if (strcmp(key, "identitiesonly") == 0)
        settings->identities_only = is_on(value);
    else if (strcmp(key, "pubkeyauthentication") == 0 && !is_on(value))
        settings->needs_openssh = "PubkeyAuthentication no";
    else if (strcmp(key, "preferredauthentications") == 0 && !strstr(value, "publickey"))
        settings->needs_openssh = "PreferredAuthentications";
}

static void read_network_option(struct settings *settings, const char *key, const char *value)
{
    if (strcmp(key, "connecttimeout") == 0)
        settings->connect_seconds = small_number(value);
    else if (strcmp(key, "controlpath") == 0)
        settings->multiplexed = is_on(value);
    else if (strcmp(key, "proxyjump") == 0 || strcmp(key, "proxycommand") == 0)
        settings->proxied = is_on(value);
    else if (strcmp(key, "addressfamily") == 0 && text_starts_with(value, "inet"))
        settings->address_family = strcmp(value, "inet6") == 0 ? AF_INET6 : AF_INET;
}

static void read_option(struct settings *settings, const char *key, char *value)
{
    for (size_t i = 0; i < COUNT_OF(text_options); i++) {
        if (strcmp(key, text_options[i].key) == 0)
            mem_replace(text_slot(settings, i), value);
    }
    for (size_t i = 0; i < COUNT_OF(openssh_options); i++) {
        if (strcasecmp(key, openssh_options[i]) == 0 && is_on(value))
            settings->needs_openssh = openssh_options[i];
    }
    read_network_option(settings, key, value);
    read_login_option(settings, key, value);
    read_host_key_option(settings, key, value);
}

bool settings_parse(char *text, struct settings *settings, struct error *error)
{
    for (char *line; (line = text_next_line(&text));) {
        char *space = strchr(line, ' ');
        if (!space)
            continue;
        *space = '\0';
        read_option(settings, line, space + 1);
    }
    if (!settings->user || !settings->hostname || !settings->port || !settings->ciphers || !settings->macs ||
        !settings->kex_algorithms || !settings->host_key_algorithms)
        return error_set(error, "ssh -G did not print the settings");
    return true;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(text_options); i++)
        mem_replace(text_slot(settings, i), NULL);
    vec_free_all(&settings->identity_files);
    vec_free_all(&settings->known_hosts_files);
}
