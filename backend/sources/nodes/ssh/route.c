#include "sources/nodes/ssh/route.h"

#include "base/text.h"
#include "sources/nodes/ssh/identity.h"
#include "sources/nodes/ssh/keys.h"
#include "sources/nodes/ssh/pattern.h"

#include <errno.h>
#include <libssh2.h>
#include <stdlib.h>
#include <string.h>

/* The first release that signs with rsa-sha2, which a current sshd insists on. */
enum {
    LIBSSH2_WITH_RSA_SHA2 = 0x010b00
};

/* NULL if it holds a token that is not known here. */
static char *expand_path(const char *path, const struct target *target)
{
    const struct settings *settings = target->settings;
    const char *values[] = {target->home,   target->hostname, target->node,
                            settings->port, settings->user,   "%"};
    char *expanded = pattern_expand(path, "dhnpr%", values);
    if (!expanded || *expanded != '~')
        return expanded;
    char *absolute = expanded[1] == '/' ? mem_printf("%s%s", target->home, expanded + 1) : NULL;
    free(expanded);
    return absolute;
}

static void expand_paths(const struct vec *paths, const struct target *target, struct vec *expanded)
{
    vec_each (const char *, path, paths) {
        char *full = expand_path(path, target);
        if (full)
            vec_push(expanded, full);
    }
}

static char *agent_socket_of(const struct target *target)
{
    const char *setting = target->settings->identity_agent;
    if (!setting || strcmp(setting, "SSH_AUTH_SOCK") == 0)
        return mem_strdup(getenv("SSH_AUTH_SOCK"));
    return strcmp(setting, "none") == 0 ? NULL : expand_path(setting, target);
}

static char *known_name_of(const char *host, const char *port)
{
    return pattern_lower(strcmp(port, "22") == 0 ? mem_strdup(host) : mem_printf("[%s]:%s", host, port));
}

struct route *route_new(const struct target *target)
{
    const struct settings *settings = target->settings;
    const char *alias = settings->host_key_alias, *user_algorithms = settings->user_key_algorithms;
    struct route *route = mem_new(1, sizeof(*route));
    *route = (struct route){
        .hostname = mem_strdup(target->hostname),
        .port = mem_strdup(settings->port),
        .known_name =
            alias ? pattern_lower(mem_strdup(alias)) : known_name_of(target->hostname, settings->port),
        .agent_socket = agent_socket_of(target),
        .host_key_algorithms = mem_strdup(settings->host_key_algorithms),
        .address_family = settings->address_family,
        .required_rsa_bits = settings->required_rsa_bits > 1024 ? settings->required_rsa_bits : 1024,
        .identities_only = settings->identities_only,
        .check_host_ip = settings->check_host_ip,
        .takes_any_new_key = settings->accepts_new_keys && settings->forgets_keys,
        .rsa_works = libssh2_version(LIBSSH2_WITH_RSA_SHA2) ||
                     (user_algorithms && pattern_list_matches(user_algorithms, "ssh-rsa")),
    };
    expand_paths(&settings->identity_files, target, &route->identity_paths);
    expand_paths(&settings->known_hosts_files, target, &route->known_hosts_paths);
    return route;
}

static void find_keys(const struct route *route, const char *name, struct host_keys *keys)
{
    vec_each (const char *, path, &route->known_hosts_paths)
        known_hosts_find_in_file(path, name, keys);
}

static void find_address_keys(struct route *route)
{
    size_t count = 0;
    for (const struct addrinfo *address = route->addresses; address; address = address->ai_next) {
        char text[NI_MAXHOST];
        count++;
        if (getnameinfo(address->ai_addr, address->ai_addrlen, text, sizeof(text), NULL, 0, NI_NUMERICHOST))
            continue;
        char *name = known_name_of(text, route->port);
        find_keys(route, name, &route->address_keys);
        free(name);
    }
    /* ssh judges only the address that answers. */
    route->address_keys.doubtful |= count > 1 && !host_keys_empty(&route->address_keys);
}

/* Away from port 22, ssh also looks under the bare name before it calls a key new. */
static bool is_stranger(const struct route *route)
{
    struct host_keys bare = {0};
    find_keys(route, route->hostname, &bare);
    bool stranger = host_keys_empty(&route->keys) && host_keys_empty(&bare);
    host_keys_free(&bare);
    return stranger;
}

/* Offers only the type that ssh would ask for first, so that both judge the same key. */
static void choose_offer(struct route *route)
{
    const char *chosen = NULL;
    char *rest = route->host_key_algorithms;
    for (const char *algorithm; (algorithm = strsep(&rest, ","));) {
        const char *type = keys_type_of_algorithm(algorithm);
        if (type && !chosen && host_keys_have_type(&route->keys, type))
            chosen = type;
        if (type && (route->takes_any_new_key || text_equal(type, chosen))) {
            buf_separate(&route->offer, ",");
            buf_puts(&route->offer, algorithm);
        }
    }
}

static bool is_usable(const struct route *route, const struct identity *identity)
{
    struct cursor cursor = cursor_over(buf_text(&identity->public_key), identity->public_key.length);
    struct cursor type = keys_read_string(&cursor);
    if (identity->rsa)
        return route->rsa_works;
    if (type.failed)
        return identity->private_key.length > 0;
    char *name = mem_strndup((const char *)type.at, type.left);
    bool known = keys_type_of_algorithm(name) != NULL;
    free(name);
    return known;
}

static bool holds_key(const struct vec *identities, const struct identity *wanted)
{
    vec_each (const struct identity *, identity, identities) {
        if (wanted->public_key.length > 0 && keys_blob_equal(&identity->public_key, &wanted->public_key))
            return true;
    }
    return false;
}

static void take_identity(struct route *route, struct identity *identity, bool wanted)
{
    if (wanted && is_usable(route, identity) && !holds_key(&route->identities, identity))
        vec_push(&route->identities, identity);
    else
        identity_free(identity);
}

/* As in ssh, the agent's keys come first, and IdentitiesOnly limits those to the ones that the files name. */
static void find_identities(struct route *route)
{
    struct vec files = {0}, held = {0};
    vec_each (const char *, path, &route->identity_paths) {
        struct identity *identity = identity_load(path);
        if (identity)
            vec_push(&files, identity);
    }
    if (route->agent_socket)
        identity_list_agent(route->agent_socket, &held);
    vec_each (struct identity *, identity, &held)
        take_identity(route, identity, !route->identities_only || holds_key(&files, identity));
    vec_each (struct identity *, identity, &files)
        take_identity(route, identity, identity->private_key.length > 0);
    vec_free(&files);
    vec_free(&held);
}

void route_fill(void *data)
{
    struct route *route = data;
    struct addrinfo hints = {.ai_family = route->address_family, .ai_socktype = SOCK_STREAM};
    errno = 0;
    route->lookup_status = getaddrinfo(route->hostname, route->port, &hints, &route->addresses);
    route->lookup_errno = errno;
    if (route->lookup_status != 0)
        return;
    find_keys(route, route->known_name, &route->keys);
    if (route->check_host_ip)
        find_address_keys(route);
    route->takes_any_new_key = route->takes_any_new_key && is_stranger(route);
    choose_offer(route);
    if (route->keys.doubtful || route->offer.length == 0) {
        route->obstacle = "known_hosts has no plain entry for the node";
        return;
    }
    find_identities(route);
    if (route->identities.count == 0)
        route->obstacle = "there is no key that libssh2 can use";
}

bool route_accepts_key(const struct route *route, const struct buf *key)
{
    if (keys_blob_is(key, "ssh-rsa") && keys_rsa_bits(key) < (size_t)route->required_rsa_bits)
        return false;
    if (!host_keys_empty(&route->address_keys) && !host_keys_trust(&route->address_keys, key))
        return false;
    return route->takes_any_new_key || host_keys_trust(&route->keys, key);
}

void route_free(void *data)
{
    struct route *route = data;
    vec_each (struct identity *, identity, &route->identities)
        identity_free(identity);
    vec_free(&route->identities);
    vec_free_all(&route->known_hosts_paths);
    vec_free_all(&route->identity_paths);
    host_keys_free(&route->keys);
    host_keys_free(&route->address_keys);
    buf_free(&route->offer);
    if (route->addresses)
        freeaddrinfo(route->addresses);
    free(route->hostname);
    free(route->port);
    free(route->known_name);
    free(route->agent_socket);
    free(route->host_key_algorithms);
    free(route);
}
