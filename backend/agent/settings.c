#include "agent/settings.h"

#include "agent/protocol.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"

#include <regex.h>
#include <stdlib.h>

/* By hand, because the console's locale may write a decimal comma. */
static void add_seconds(struct buf *out, const char *key, double seconds)
{
    long long milliseconds = (long long)(seconds * 1000 + 0.5);
    buf_printf(out, " %s=%lld.%03lld", key, milliseconds / 1000, milliseconds % 1000);
}

static bool validate_pattern(const char *pattern, struct error *error)
{
    regex_t compiled;
    int code = regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB);
    if (code == 0) {
        regfree(&compiled);
        return true;
    }
    char cause[128];
    regerror(code, &compiled, cause, sizeof(cause));
    return error_set(error, "matches: %s", cause);
}

static void add_check(struct buf *out, const struct config_section *check)
{
    static const char *const keys[] = {"file", "command", "matches", "equals"};
    double timeout_seconds = 0;
    struct error unused;
    units_parse_duration(config_section_get(check, "timeout"), &timeout_seconds, &unused);
    buf_puts(out, "site-check");
    message_add(out, "name", check->name);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        message_add(out, keys[i], config_section_get(check, keys[i]));
    add_seconds(out, "timeout", timeout_seconds);
    buf_puts(out, "\n");
}

static bool validate_check(const struct config_section *check, struct error *error)
{
    const char *file = config_section_get(check, "file"), *pattern = config_section_get(check, "matches");
    if (!file == !config_section_get(check, "command"))
        return error_set(error, "give it either a file or a command");
    if (file && file[0] != '/')
        return error_set(error, "the file's path must start with /");
    struct buf line = {0};
    add_check(&line, check);
    bool fits = line.length <= PROTOCOL_VALUE_LIMIT;
    buf_free(&line);
    if (!fits)
        return error_set(error, "it is longer than %d bytes", PROTOCOL_VALUE_LIMIT);
    return !pattern || validate_pattern(pattern, error);
}

bool agent_settings_validate(const struct config *config, struct error *error)
{
    vec_each (const struct config_section *, section, &config->sections)
        if (text_equal(section->kind, "check") && !validate_check(section, error))
            return error_prefix(error, "%s: [check %s]", section->origin, section->name);
    return true;
}

static bool list_has_node(const char *list, const char *node)
{
    struct vec names = {0};
    struct error unused;
    bool found = false;
    hostlist_expand(list, &names, &unused);
    vec_each (const char *, name, &names)
        found = found || hostlist_same_host(name, node);
    vec_free_all(&names);
    return found;
}

/* A check that the rule would not report must not run either. */
static bool rule_covers(const struct config *config, const char *node)
{
    const struct config_section *rule = config_section_find(config, "rule", "site-check");
    if (!rule)
        return true;
    const char *only = config_section_get(rule, "nodes"), *never = config_section_get(rule, "exclude");
    return text_equal(config_section_get(rule, "enabled"), "yes") && (!only || list_has_node(only, node)) &&
           (!never || !list_has_node(never, node));
}

void agent_settings_add_checks(struct buf *out, const struct config *config, const char *node)
{
    if (!rule_covers(config, node))
        return;
    vec_each (const struct config_section *, section, &config->sections) {
        if (!text_equal(section->kind, "check"))
            continue;
        const char *only = config_section_get(section, "nodes");
        if (!only || list_has_node(only, node))
            add_check(out, section);
    }
}

static void add_sysroot(struct buf *out, const char *pattern, const char *node)
{
    char *path = protocol_expand_sysroot(pattern, node);
    message_add(out, "sysroot", path);
    free(path);
}

void agent_settings_add(struct buf *out, const struct config *config, const char *node,
                        const struct agent_wishes *wishes)
{
    buf_printf(out, "settings version=%d", PROTOCOL_VERSION);
    message_add(out, "node", node);
    add_seconds(out, "delay", config->delay);
    add_sysroot(out, config->sysroot, node);
    message_add_int(out, "snapshot", wishes->snapshot);
    message_add_int(out, "cores", wishes->cores);
    message_add_int(out, "all_counters", wishes->all_counters);
    message_add_int(out, "remote", wishes->remote);
    message_add_int(out, "read_only", config->read_only);
    message_add_int(out, "sudo", config->node_sudo);
    add_seconds(out, "zombie_seconds", wishes->snapshot ? 0 : config->zombie_after);
    add_seconds(out, "check_seconds", config->check_interval);
    buf_puts(out, "\n");
}
