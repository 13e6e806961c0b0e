/* What reads a config's sections once it has loaded: rules, site actions with their placeholders, and site
 * checks on their way to an agent. None of them is run. */
#include "support/fuzz.h"

#include "actions/site.h"
#include "base/text.h"
#include "programs/agent/protocol.h"
#include "rules/rules.h"
#include "sources/nodes/check_list.h"
#include "sources/nodes/settings.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static bool parses(void *context UNUSED, char *line)
{
    struct message message;

    return message_parse(line, &message);
}

static void check_orders(const struct config *config, struct check_list *checks)
{
    struct buf lines = {0}, pending = {0};

    check_list_add_lines(checks, "node01", &lines);
    check_list_free(checks);
    agent_settings_add(&lines, config, "node01", &(struct agent_options){0});
    enum feed_result result = message_feed(&pending, lines.data, lines.length, parses, NULL);

    assert(result == FEED_OK);
    buf_free(&lines);
    buf_free(&pending);
}

static void read_sections(const struct config *config)
{
    struct error error;
    struct rules *rules = rules_new(config, 0, &error);

    bool ruled = rules != NULL;

    if (rules)
        rules_free(rules);
    vec_each (const struct config_section *, section, &config->sections) {
        struct action *action = text_equal(section->kind, "action") ? site_action_new(section, &error) : NULL;

        if (action)
            site_action_free(action);
    }
    struct check_list *checks = check_list_new(config, &error);

    fuzz_decoded(checks && ruled);
    if (checks)
        check_orders(config, checks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* ^FILE would open this machine's files, and libc's regcomp takes gigabytes for a{9999}{9999}. */
    if (memchr(data, '^', size) || (memmem(data, size, "matches", 7) && memchr(data, '{', size)))
        return 0;

    char *text = mem_strndup((const char *)data, size);
    struct config *config = config_new();
    struct error error;

    if (config_read_text(config, "fuzz", text, &error))
        read_sections(config);
    config_free(config);
    free(text);
    return 0;
}
