#include "sources/scheduler/pbs_family.h"

#include "base/hostlist.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool family_has_word(const char *list, const char *word)
{
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ", ");
        if (length == strlen(word) && strncasecmp(at, word, length) == 0)
            return true;
        at += length;
    }
    return false;
}

static bool has_any(const char *list, const char *const *words)
{
    while (*words && !family_has_word(list, *words))
        words++;
    return *words != NULL;
}

#define HAS_ANY(list, ...) has_any(list, (const char *const[]){__VA_ARGS__, NULL})

static enum batch_state state_of(const struct batch_node *node, bool has_jobs)
{
    const char *words = node->native_state;
    bool busy = has_jobs || HAS_ANY(words, "job-exclusive", "job-sharing", "job-busy", "busy");

    if (HAS_ANY(words, "sleep", "standby", "suspend", "hibernate", "shutdown"))
        return BATCH_OFF;
    if (HAS_ANY(words, "provisioning", "wait-provisioning", "initializing"))
        return BATCH_BOOTING;
    if (HAS_ANY(words, "maintenance"))
        return BATCH_MAINTENANCE;
    if (node->down)
        return BATCH_DOWN;
    if (node->drained || HAS_ANY(words, "offline_by_mom"))
        return busy ? BATCH_DRAINING : BATCH_DRAINED;
    if (busy)
        return BATCH_BUSY;
    return HAS_ANY(words, "free", "reserve", "resv-exclusive") ? BATCH_IDLE : BATCH_UNKNOWN;
}

void family_judge_node(struct batch_node *node, bool has_jobs)
{
    node->drained = HAS_ANY(node->native_state, "offline");
    node->down = HAS_ANY(node->native_state, "down", "stale", "unresolvable");
    node->state = state_of(node, has_jobs);
}

/* node01/0-7+node02/0*8, with a node named once for each of its slots or chunks. */
static bool read_exec_host(const char *text, struct vec *nodes)
{
    const char *previous = "";
    bool valid = true;

    for (const char *at = text; *at; at += *at == '+') {
        char *name = mem_strndup(at, strcspn(at, "/+*:"));
        at += strcspn(at, "+");
        valid = valid && hostlist_name_is_safe(name);
        if (valid && !text_equal(name, previous)) {
            vec_push(nodes, name);
            previous = name;
        } else {
            free(name);
        }
    }
    vec_sort_unique(nodes);
    return valid;
}

static const char *active_state(const char *letter)
{
    if (text_equal(letter, "R"))
        return "running";
    if (text_equal(letter, "E"))
        return "completing";
    return text_equal(letter, "S") || text_equal(letter, "U") ? "suspended" : NULL;
}

/* By the exit statuses that both were seen to give. NULL if it has not ended. */
static const char *ended_state(const struct family_job *job)
{
    static const char *const states[][2] = {{"0", "completed"},
                                            {"-29", "timeout"},
                                            {"-11", "timeout"},
                                            {"-20", "node_fail"},
                                            {"271", "cancelled"}};

    if (!job->state || !job->exec_host || !family_has_word("C,F,X", job->state))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(job->exit, states[i][0]))
            return states[i][1];
    return job->exit ? "failed" : ENDED_SOMEHOW;
}

void family_add_job(struct batch_report *report, const struct family_job *job)
{
    const char *ending = ended_state(job), *state = ending ? ending : active_state(job->state);

    if (!job->id || !job->state) {
        report->skipped++;
        return;
    }
    if (!state)
        return;
    struct batch_job *added =
        batch_add_job(report, job->id, job->name ? job->name : "", job->owner ? job->owner : "",
                      job->queue ? job->queue : "", state);
    if (!added)
        return;
    if (strrchr(added->user, '@'))
        *strrchr(added->user, '@') = '\0';
    added->elapsed_seconds = job->used_walltime ? batch_parse_clock(job->used_walltime) : BATCH_NOT_KNOWN;
    added->limit_seconds = job->walltime ? batch_parse_clock(job->walltime) : BATCH_NO_LIMIT;
    if (job->exec_host && !read_exec_host(job->exec_host, &added->nodes))
        report->skipped++;
    added->started_ms = batch_parse_time(job->started);
    if (ending) {
        added->ended_ms = batch_parse_time(job->ended);
        added->exit = mem_strdup(job->exit);
        batch_end_job(report, added);
    }
}

static char *clock_text(int64_t seconds)
{
    return mem_printf("%02" PRId64 ":%02d:%02d", seconds / 3600, (int)(seconds / 60 % 60),
                      (int)(seconds % 60));
}

static char *limit_directive(const struct batch_change *change, const char *queue)
{
    const char *attribute =
        change->verb == VERB_QUEUE_MIN ? "resources_min.walltime" : "resources_max.walltime";

    if (change->seconds == BATCH_NO_LIMIT)
        return mem_printf("unset queue %s %s", queue, attribute);
    char *clock = clock_text(change->seconds);
    char *directive = mem_printf("set queue %s %s = %s", queue, attribute, clock);
    free(clock);
    return directive;
}

static char *queue_directive(const struct batch_change *change, const char *queue)
{
    if (change->verb == VERB_QUEUE_STARTED)
        return mem_printf("set queue %s started = %s", queue, change->stopped ? "False" : "True");
    if (change->verb == VERB_QUEUE_ENABLED)
        return mem_printf("set queue %s enabled = %s", queue, change->disabled ? "False" : "True");
    if (change->verb == VERB_REFUSE_INTERACTIVE)
        return mem_printf("set queue %s disallowed_types %s interactive", queue,
                          change->other_types ? "+=" : "=");
    if (change->verb == VERB_ALLOW_INTERACTIVE && change->other_types)
        return mem_printf("set queue %s disallowed_types -= interactive", queue);
    if (change->verb == VERB_ALLOW_INTERACTIVE)
        return mem_printf("unset queue %s disallowed_types", queue);
    return limit_directive(change, queue);
}

static void add_names(const struct batch_change *change, struct vec *argv)
{
    vec_each (const char *, name, change->names)
        vec_push_copy(argv, name);
}

void family_command(const struct batch_change *change, const char *undrain_option, const char *reason_option,
                    struct vec *argv)
{
    const char *name = change->names->items[0];

    if (change->verb == VERB_DRAIN || change->verb == VERB_UNDRAIN) {
        batch_add_words(argv, "pbsnodes", change->verb == VERB_DRAIN ? "-o" : undrain_option, NULL);
        if (change->reason)
            batch_add_words(argv, reason_option, change->reason, NULL);
        add_names(change, argv);
    } else if (change->verb == VERB_DELETE_JOB) {
        batch_add_words(argv, "qdel", NULL);
        add_names(change, argv);
    } else if (change->verb == VERB_WALLTIME) {
        char *clock = clock_text(change->seconds);
        batch_add_words(argv, "qalter", "-l", NULL);
        vec_push(argv, mem_printf("walltime=%s", clock));
        vec_push_copy(argv, name);
        free(clock);
    } else {
        batch_add_words(argv, "qmgr", "-c", NULL);
        vec_push(argv, queue_directive(change, name));
    }
}
