#include "sources/nodes/check_list.h"

#include "base/hostset.h"
#include "base/text.h"
#include "base/units.h"
#include "programs/agent/collect/kernel_patterns.h"
#include "programs/agent/protocol.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATTERN_NAME_LIMIT = 63,
    EXPRESSION_LIMIT = 1024,
};

/* A `nodes` key. Without one every node is meant; a list that names none means none. */
struct scope {
    bool limited;
    struct hostset nodes;
};

struct listed_check {
    struct buf line;
    struct scope only;
};

struct check_list {
    /* From [rule site-check]: a check that the rule would not report must not run either. */
    struct scope only;
    struct hostset excluded;
    struct vec checks;
    /* The lines of the [kernel NAME] sections, which every node gets. */
    struct buf patterns;
};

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

static bool validate(const struct config_section *section, struct error *error)
{
    const char *file = config_section_get(section, "file"), *pattern = config_section_get(section, "matches");
    if (!file == !config_section_get(section, "command"))
        return error_set(error, "give it either a file or a command");
    if (file && file[0] != '/')
        return error_set(error, "the file's path must start with /");
    return !pattern || validate_pattern(pattern, error);
}

static bool write_line(struct buf *line, const struct config_section *section, struct error *error)
{
    static const char *const keys[] = {"file", "command", "matches", "equals"};
    double timeout_seconds;
    if (!units_parse_duration(config_section_get(section, "timeout"), &timeout_seconds, error))
        return false;
    buf_puts(line, "site-check");
    message_add(line, "name", section->name);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        message_add(line, keys[i], config_section_get(section, keys[i]));
    message_add_seconds(line, "timeout", timeout_seconds);
    buf_puts(line, "\n");
    return line->length <= PROTOCOL_VALUE_LIMIT ||
           error_set(error, "it is longer than %d bytes", PROTOCOL_VALUE_LIMIT);
}

static bool read_scope(struct scope *scope, const struct config_section *section, struct error *error)
{
    const char *list = config_section_get(section, "nodes");
    scope->limited = list != NULL;
    return hostset_add_list(&scope->nodes, list, error);
}

static bool add_check(struct check_list *list, const struct config_section *section, struct error *error)
{
    struct listed_check *check = mem_new(1, sizeof(*check));
    vec_push(&list->checks, check);
    return (validate(section, error) && write_line(&check->line, section, error) &&
            read_scope(&check->only, section, error)) ||
           error_prefix(error, "%s: [check %s]", section->origin, section->name);
}

static bool validate_override(const struct config_section *section, struct error *error)
{
    struct vec names = {0};
    bool known =
        kernel_patterns_has(section->name, &names) ||
        error_set(error, "it has no `matches`, and no built-in pattern has its name; the nearest is '%s'",
                  text_nearest(section->name, &names));
    vec_free(&names);
    return known;
}

static bool add_pattern(struct check_list *list, const struct config_section *section, struct error *error)
{
    const char *expression = config_section_get(section, "matches");
    bool good = expression ? validate_pattern(expression, error) : validate_override(section, error);
    if (good &&
        (strlen(section->name) > PATTERN_NAME_LIMIT || (expression && strlen(expression) > EXPRESSION_LIMIT)))
        good = error_set(error, "its name may have %d bytes, and `matches` %d", PATTERN_NAME_LIMIT,
                         EXPRESSION_LIMIT);
    buf_puts(&list->patterns, "kernel-pattern");
    message_add_pairs(&list->patterns,
                      (const char *[]){"name", section->name, "matches", expression, "severity",
                                       config_section_get(section, "severity"), NULL});
    buf_puts(&list->patterns, "\n");
    return good || error_prefix(error, "%s: [kernel %s]", section->origin, section->name);
}

static void drop_checks(struct check_list *list)
{
    vec_each (struct listed_check *, check, &list->checks) {
        buf_free(&check->line);
        hostset_free(&check->only.nodes);
    }
    vec_free_all(&list->checks);
}

static bool follow_rule(struct check_list *list, const struct config_section *rule, struct error *error)
{
    if (text_equal(config_section_get(rule, "enabled"), "no")) {
        drop_checks(list);
        return true;
    }
    return (read_scope(&list->only, rule, error) &&
            hostset_add_list(&list->excluded, config_section_get(rule, "exclude"), error)) ||
           error_prefix(error, "%s: [rule site-check]", rule->origin);
}

struct check_list *check_list_new(const struct config *config, struct error *error)
{
    struct check_list *list = mem_new(1, sizeof(*list));
    const struct config_section *rule = config_section_find(config, "rule", "site-check");
    bool good = true;
    vec_each (const struct config_section *, section, &config->sections)
        good = good && (!text_equal(section->kind, "check") || add_check(list, section, error)) &&
               (!text_equal(section->kind, "kernel") || add_pattern(list, section, error));
    if (good && (!rule || follow_rule(list, rule, error)))
        return list;
    check_list_free(list);
    return NULL;
}

void check_list_free(struct check_list *list)
{
    drop_checks(list);
    hostset_free(&list->only.nodes);
    hostset_free(&list->excluded);
    buf_free(&list->patterns);
    free(list);
}

static bool allows(const struct scope *only, const char *node)
{
    return !only->limited || hostset_has(&only->nodes, node);
}

void check_list_add_lines(const struct check_list *list, const char *node, struct buf *out)
{
    buf_puts(out, buf_text(&list->patterns));
    if (!allows(&list->only, node) || hostset_has(&list->excluded, node))
        return;
    vec_each (const struct listed_check *, check, &list->checks)
        if (allows(&check->only, node))
            buf_add(out, check->line.data, check->line.length);
}
