/* site-check: the [check NAME] sections of the config. */
#include "rules/node/node.h"

#include "base/text.h"

static enum severity severity_of(const struct config_section *section)
{
    const char *name = config_section_get(section, "severity");
    if (text_equal(name, "critical"))
        return SEVERITY_CRITICAL;
    return text_equal(name, "watch") ? SEVERITY_WATCH : SEVERITY_WARNING;
}

static const char *expectation(const struct judge *judge, const struct config_section *section)
{
    const char *file = config_section_get(section, "file");
    const char *what = file ? file : config_section_get(section, "command");
    const char *equals = config_section_get(section, "equals"),
               *matches = config_section_get(section, "matches");
    if (equals || matches)
        return judge_printf(judge, P_PRIVATE " %s " P_PRIVATE, what, equals ? "gives" : "matches",
                            equals ? equals : matches);
    return judge_printf(judge, P_PRIVATE " %s", what, file ? "can be read" : "succeeds");
}

static void judge_check(struct finding_groups *groups, const struct judge *judge, const struct row *check)
{
    bool failed = row_is(check, SITE_CHECK_RESULT, SITE_FAILED);
    /* What a sysroot lacks is unknown. */
    bool not_run =
        row_is(check, SITE_CHECK_RESULT, SITE_NOT_RUN) && !row_int(row_parent(check), NODE_AGENT_SYSROOT);
    const char *name = row_text(check, SITE_CHECK_NAME);
    const struct config_section *section =
        failed || not_run ? config_section_find(judge->config, "check", name) : NULL;
    if (!section)
        return;
    const char *subject = judge_printf(judge, "%s/%s", name, row_text(check, SITE_CHECK_RESULT));
    struct finding *finding = finding_groups_add(groups, judge, row_parent(check), subject);
    if (!finding)
        return;
    const char *next_step = config_section_get(section, "next_step");
    *finding = (struct finding){
        .severity = failed ? severity_of(section) : SEVERITY_WATCH,
        .message = judge_printf(judge, "check " P_NAME " %s", name, failed ? "failed" : "could not run"),
        .seen = judge_printf(judge, P_PRIVATE " on " P_HOST, row_string(check, SITE_CHECK_SEEN),
                             row_text(check, SITE_CHECK_NODE)),
        .expected = expectation(judge, section),
        .next_step =
            failed && next_step
                ? judge_printf(judge, P_PRIVATE, next_step)
                : judge_printf(judge, "Try it on the node; it is set at " P_PRIVATE ".", section->origin),
    };
}

static void judge_checks(const struct judge *judge)
{
    struct finding_groups groups = {0};
    model_each (check, judge->model, KIND_SITE_CHECK)
        judge_check(&groups, judge, check);
    finding_groups_report(&groups, judge);
}

const struct rule site_check_rule = {
    .name = "site-check",
    .help = "A [check NAME] of the config fails, or cannot run",
    .evaluate = judge_checks,
};
