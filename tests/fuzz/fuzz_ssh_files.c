/* What is read on this host: known_hosts, ssh_config, the output of ssh -G, key files and an agent's reply.
 */
#include "support/fuzz.h"

#include "sources/nodes/ssh/groups.h"
#include "sources/nodes/ssh/identity.h"
#include "sources/nodes/ssh/keys.h"
#include "sources/nodes/ssh/known_hosts.h"
#include "sources/nodes/ssh/route.h"

#include <stdlib.h>

static void read_known_hosts(char *text)
{
    struct known_hosts *hosts = known_hosts_parse(text);
    struct host_keys keys = {0};
    known_hosts_find(hosts, "node01", &keys);
    vec_each (const struct buf *, key, &keys.trusted)
        keys_rsa_bits(key);
    fuzz_decoded(keys.trusted.count > 0);
    host_keys_free(&keys);
    known_hosts_free(hosts);
}

static void read_ssh_config(char *text)
{
    struct groups groups = {0};
    groups_scan(&groups, text);
    fuzz_decoded(groups.patterns.count > 0);
    free(groups_key(&groups, "node01"));
    free(groups_hostname(&groups, "node01", "node01-ib", "node02"));
    groups_free(&groups);
}

static void read_settings(char *text)
{
    struct settings settings = {0};
    struct error error;
    if (fuzz_decoded(settings_parse(text, &settings, &error)))
        route_free(route_new(&(struct target){"node01", &settings, settings.hostname, "/home"}));
    settings_free(&settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(char *) = {read_known_hosts, read_ssh_config, read_settings};
    struct buf text = {0};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        buf_add(&text, data, size);
        readers[i](text.data);
        buf_free(&text);
    }
    struct vec identities = {0};
    buf_add(&text, data, size);
    struct identity *from_file = identity_parse(buf_text(&text));
    if (from_file)
        vec_push(&identities, from_file);
    identity_parse_agent_list(cursor_over(data, size), &identities);
    fuzz_decoded(identities.count > 0);
    vec_each (struct identity *, identity, &identities)
        identity_free(identity);
    vec_free(&identities);
    buf_free(&text);
    return 0;
}
