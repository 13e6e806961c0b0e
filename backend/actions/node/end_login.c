#include "actions/node/ask.h"

#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "sources/nodes/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_stale_finding(const struct row *row)
{
    return row_kind(row) == KIND_FINDING && text_equal(row_text(row, FINDING_RULE), "stale-session");
}

static bool applies(UNUSED const struct action *action, UNUSED const struct live *live, const struct row *row)
{
    return row_kind(row) == KIND_SESSION || is_stale_finding(row);
}

static const struct row *session_of(const struct row *row)
{
    if (row_kind(row) == KIND_SESSION)
        return row;
    if (!is_stale_finding(row) || !row_known(row, FINDING_PID))
        return NULL;
    return model_find(row_model(row), KIND_SESSION,
                      KEY(.text = {row_string(row, FINDING_NODE)}, .number = {row_uint(row, FINDING_PID)}));
}

static bool is_working(const struct row *session)
{
    double percent = 0;

    return row_is(session, SESSION_ACTIVITY, ACTIVITY_WORKING) ||
           (row_real(session, SESSION_CPU, &percent) && percent >= 1);
}

static void add_warnings(struct plan *plan, const struct row *session, const char *who)
{
    if (row_is(session, SESSION_OWN, 1))
        plan_add_note(plan, SEVERITY_CRITICAL, "%s is your own login: this fabtop runs in it", who);
    else if (text_equal(row_text(session, SESSION_USER), plan->operator_name))
        plan_add_note(plan, SEVERITY_WARNING, "%s is one of your own logins", who);
    if (row_is(session, SESSION_ACTIVITY, ACTIVITY_ACTIVE))
        plan_add_note(plan, SEVERITY_WARNING, "%s is active: it had input lately", who);
    if (is_working(session))
        plan_add_note(plan, SEVERITY_WARNING, "%s is working: " P_PRIVATE, who,
                      row_string(session, SESSION_COMMAND));
    else if (!row_known(session, SESSION_ACTIVITY))
        plan_add_note(plan, SEVERITY_WARNING, "%s may be working: that is not measured yet", who);
    if (row_text(session, SESSION_JOB))
        plan_add_note(plan, SEVERITY_WARNING, "%s is inside job %s", who, row_text(session, SESSION_JOB));
    if (row_is(session, SESSION_HOLDS_JOB, 1))
        plan_add_note(plan, SEVERITY_WARNING, "%s has launched a job, which would end with it", who);
}

static void add_fate(struct plan *plan, const struct row *session, const char *who)
{
    const char *ending = row_text(session, SESSION_PROCESSES),
               *surviving = row_text(session, SESSION_SURVIVORS);
    ending = ending ? ending : row_string(session, SESSION_COMMAND);
    if (surviving)
        plan_add_note(plan, SEVERITY_OK, "%s: ends " P_PRIVATE "; leaves " P_PRIVATE, who, ending, surviving);
    else
        plan_add_note(plan, SEVERITY_OK, "%s: ends " P_PRIVATE, who, ending);
    if (row_text(session, SESSION_LOGIND_KILLS))
        plan_add_note(plan, SEVERITY_WARNING,
                      "%s: logind has KillUserProcesses on, so this also ends " P_PRIVATE, who,
                      row_text(session, SESSION_LOGIND_KILLS));
}

static void add_target(struct plan *plan, const struct row *session)
{
    const char *node = row_text(session, SESSION_NODE), *tty = row_text(session, SESSION_TTY);
    char *who = mem_printf(P_USER " on " P_HOST " %s", row_string(session, SESSION_USER), node,
                           tty ? tty : "with no terminal");
    double idle_seconds = 0;
    bool has_idle = row_real(session, SESSION_IDLE, &idle_seconds);
    struct plan_target *target = plan_add_target(
        plan, session, node, "%s, pid %lld%s%s", who, (long long)row_int(session, SESSION_PID),
        has_idle ? ", idle " : "", has_idle ? units_age(idle_seconds).text : "");
    target->frozen.login.pid = row_int(session, SESSION_PID);
    target->frozen.login.start_ticks = row_int(session, SESSION_START_TICKS);
    target->frozen.login.input_mark = row_int(session, SESSION_INPUT_MARK);
    target->frozen.login.input_bytes =
        row_known(session, SESSION_INPUT_BYTES) ? row_int(session, SESSION_INPUT_BYTES) : -1;
    target->frozen.login.working = is_working(session);
    target->frozen_text = mem_strdup(tty);
    add_warnings(plan, session, who);
    add_fate(plan, session, who);
    free(who);
}

static char *key_of(const struct row *session)
{
    return mem_printf("%s/%lld", row_text(session, SESSION_NODE), (long long)row_int(session, SESSION_PID));
}

/* `added` holds those that the plan has: a login may be chosen both by its row and by its finding. */
static bool add_login(struct plan *plan, const struct row *row, struct map *added, struct error *error)
{
    const struct row *session = session_of(row);
    if (!session)
        return error_set(error, "choose the logins to end in the Sessions view");
    const char *node = row_text(session, SESSION_NODE), *refusal = ask_refusal(plan->live, node);
    if (!refusal && !row_known(session, SESSION_START_TICKS))
        refusal = "its logins are out of date";
    if (refusal)
        return error_set(error, "%s: %s", node, refusal);
    char *key = key_of(session);
    if (!map_put(added, key, (void *)session))
        add_target(plan, session);
    free(key);
    return true;
}

/* Whether it is the last of its user's logins on the node, and the plan takes them all. A login that logind
 * does not manage, such as one that a job has adopted, keeps nothing alive. */
static bool is_last_to_go(const struct row *session, const struct map *added)
{
    bool last = true;

    row_each_child (other, row_parent(session), KIND_SESSION) {
        char *key = key_of(other);

        if (row_known(other, SESSION_IPC_OBJECTS) &&
            text_equal(row_text(other, SESSION_USER), row_text(session, SESSION_USER)))
            last =
                last && map_get(added, key) && row_int(other, SESSION_PID) <= row_int(session, SESSION_PID);
        free(key);
    }
    return last;
}

static bool user_has_job(const struct row *session)
{
    char *ids = mem_strdup(row_string(row_parent(session), NODE_JOBS)), *rest = ids;
    bool has = false;

    for (const char *id; !has && (id = strsep(&rest, ","));)
        has = text_equal(row_text(model_find(row_model(session), KIND_JOB, KEY(.text = {id})), JOB_USER),
                         row_string(session, SESSION_USER));
    free(ids);
    return has;
}

static void note_shared_memory(struct plan *plan, const struct row *session, const struct map *added)
{
    if (!row_known(session, SESSION_IPC_OBJECTS) || !is_last_to_go(session, added))
        return;
    long long objects = row_int(session, SESSION_IPC_OBJECTS);
    bool has_job = user_has_job(session);

    if (objects || has_job)
        plan_add_note(plan, has_job ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                      "This is the last login of " P_USER " on " P_HOST
                      ", and logind has RemoveIPC on. It then deletes that user's shared memory and "
                      "semaphores (%lld now)%s",
                      row_string(session, SESSION_USER), row_text(session, SESSION_NODE), objects,
                      has_job ? ", which can kill their running job" : "");
}

static bool plan_logins(struct plan *plan, const struct vec *rows, struct error *error)
{
    struct map added = {0};
    bool good = true;
    vec_each (const struct row *, row, rows)
        good = good && add_login(plan, row, &added, error);
    map_each (entry, &added)
        note_shared_memory(plan, entry->value, &added);
    map_free(&added, NULL);
    return good;
}

static bool describe(struct plan *plan, UNUSED struct error *error)
{
    vec_each (const struct plan_target *, target, &plan->targets)
        plan_add_command(plan, P_HOST ": %skill -HUP %lld%s, then -KILL if it stays", target->node,
                         ask_sudo_words(plan, target->node), (long long)target->frozen.login.pid,
                         target->frozen_text ? "" : " and its session");
    return true;
}

/* The agent watches for a moment too, and sees what is computing now. This sees what has paused again. */
static bool has_begun_work(const struct plan *plan, const struct plan_target *target)
{
    const struct row *session =
        live_source(plan->live, &nodes_source) ? row_ref_find(&target->row, plan->live->model) : NULL;

    return session && row_is(session, SESSION_ACTIVITY, ACTIVITY_WORKING);
}

static void run(struct plan *plan)
{
    vec_each (struct plan_target *, target, &plan->targets) {
        char pid[24], start_ticks[24], input_mark[24], input_bytes[24];

        if (!target->frozen.login.working && has_begun_work(plan, target)) {
            plan_finish(plan, target, OUTCOME_FAILED,
                        "it has been working since the dialog opened, so it was left alone");
            continue;
        }
        snprintf(pid, sizeof(pid), "%lld", (long long)target->frozen.login.pid);
        snprintf(start_ticks, sizeof(start_ticks), "%lld", (long long)target->frozen.login.start_ticks);
        snprintf(input_mark, sizeof(input_mark), "%lld", (long long)target->frozen.login.input_mark);
        snprintf(input_bytes, sizeof(input_bytes), "%lld", (long long)target->frozen.login.input_bytes);
        ask_agent(plan, target,
                  (const char *[]){"pid", pid, "start_ticks", start_ticks, "input_mark", input_mark,
                                   "input_bytes", input_bytes, "working",
                                   target->frozen.login.working ? "1" : "0", NULL});
    }
}

const struct action end_login_action = {
    .name = "end-login",
    .title = "End the login",
    .rows = KIND_SESSION,
    .applies = applies,
    .plan = plan_logins,
    .describe = describe,
    .run = run,
};
