#include "rules/node/activity.h"

#include "base/text.h"
#include "base/words.h"

enum {
    NO_VERDICT = -1,
};

static bool is_within(const struct row *session, enum field time, double seconds, int64_t now_ms)
{
    return row_known(session, time) && (double)(now_ms - row_int(session, time)) < seconds * 1000;
}

/* A silent computation moves neither of a terminal's times, so a quiet login has no verdict until its CPU use
 * is measured. The sh agent may never measure it. */
static int activity_of(const struct row *session, const struct config *config, int64_t now_ms)
{
    bool has_terminal = row_text(session, SESSION_TTY);
    double cpu_percent = 0;
    bool measured = row_real(session, SESSION_CPU, &cpu_percent);
    if (is_within(session, SESSION_INPUT_TIME, config->login_active, now_ms))
        return ACTIVITY_ACTIVE;
    if (has_terminal && !row_known(session, SESSION_INPUT_TIME))
        return NO_VERDICT;
    if (cpu_percent >= 1 || ((has_terminal || row_is(session, SESSION_WORKED, 1)) &&
                             is_within(session, SESSION_WORK_TIME, config->login_active, now_ms)))
        return ACTIVITY_WORKING;
    if (!measured && !row_is(row_parent(session), NODE_AGENT, AGENT_IS_SH))
        return NO_VERDICT;
    if (!row_known(session, SESSION_WORK_TIME) ||
        is_within(session, SESSION_WORK_TIME, config->login_stale, now_ms) ||
        is_within(session, SESSION_INPUT_TIME, config->login_stale, now_ms) ||
        list_has_word(config->login_exempt_users, row_string(session, SESSION_USER)))
        return ACTIVITY_IDLE;
    return ACTIVITY_STALE;
}

static bool may_be_tagged(const struct row *session)
{
    return row_known(session, SESSION_TTY) && row_known(session, SESSION_CPU) &&
           row_known(session, SESSION_USER) && !text_equal(row_text(session, SESSION_USER), "root") &&
           !row_text(session, SESSION_JOB) && !row_is(session, SESSION_HOLDS_JOB, 1) &&
           !row_is(session, SESSION_OWN, 1);
}

void activity_judge(struct row *session, const struct config *config, int64_t now_ms)
{
    if (row_state(session, SESSION_WORK_TIME) == VALUE_STALE)
        return;
    int activity = activity_of(session, config, now_ms);
    if (activity == NO_VERDICT)
        update_state(session, SESSION_ACTIVITY, VALUE_UNKNOWN);
    else
        update_int(session, SESSION_ACTIVITY, activity);
    update_int(session, SESSION_EXEMPT,
               !may_be_tagged(session) || activity == NO_VERDICT || activity == ACTIVITY_WORKING ||
                   list_has_word(config->login_exempt_users, row_string(session, SESSION_USER)));
    update_int(session, SESSION_TAGGABLE, activity == ACTIVITY_STALE && may_be_tagged(session));
}
