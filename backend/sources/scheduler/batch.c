#include "sources/scheduler/batch.h"

#include "base/hostlist.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    VNODE_COMMENT_LIMIT = 1024
};

static bool has_only(const char *text, const char *allowed)
{
    return *text && !text[strspn(text, allowed)];
}

/* Slurm takes ALL, in any letter case, for the whole cluster. */
bool batch_node_name_is_safe(const char *name)
{
    return hostlist_name_is_safe(name) && strcasecmp(name, "ALL") != 0;
}

bool batch_job_id_is_safe(const char *id)
{
    return isdigit((unsigned char)*id) && has_only(id, ALPHANUMERIC "._+-[]");
}

/* It becomes a word of qmgr's own language, so it may hold no punctuation of that. */
static bool queue_name_is_safe(const char *name)
{
    return has_only(name, ALPHANUMERIC "._-") && *name != '-';
}

static bool name_is_safe(enum batch_verb verb, const char *name)
{
    if (verb <= VERB_RESUME)
        return batch_node_name_is_safe(name);
    if (verb <= VERB_WALLTIME)
        return batch_job_id_is_safe(name);
    return queue_name_is_safe(name);
}

bool batch_can(const struct scheduler_ops *ops, enum batch_verb verb)
{
    return ops && (ops->verbs >> verb & 1);
}

bool batch_command(const struct scheduler_ops *ops, const struct batch_change *change, struct vec *argv,
                   struct error *error)
{
    if (!batch_can(ops, change->verb))
        return error_set(error, "%s has no command for this", ops->title);
    if (!change->names->count)
        return error_set(error, "nothing to act on");
    vec_each (const char *, name, change->names)
        if (!name_is_safe(change->verb, name))
            return error_set(error, "the name %s cannot be given to a command",
                             text_is_clean(name) ? name : "(unprintable)");
    ops->command(change, argv);
    return true;
}

/* Only pbsnodes cuts a comment short; qmgr does not. */
size_t batch_reason_limit(const struct scheduler_ops *ops, const struct batch_node *node)
{
    return node->vnodes.count ? VNODE_COMMENT_LIMIT : ops->reason_limit;
}

bool batch_parse(const struct scheduler_ops *ops, enum batch_subject subject, char *text, const char *mark,
                 struct batch_report *report, struct error *error)
{
    if (!ops->listings[subject].parse(text, mark, report, error))
        return false;
    if (report->skipped && !report->nodes.count && !report->jobs.count && !report->ended.count &&
        !report->queues.count)
        return error_set(error, "none of its %zu records is in the form expected", report->skipped);
    if (subject == SUBJECT_NODES && !report->nodes.count)
        return error_set(error, "it lists no nodes");
    return true;
}

static void free_node(void *item)
{
    struct batch_node *node = item;

    free(node->name);
    free(node->native_state);
    free(node->reason);
    free(node->remark);
    free(node->held_back);
    vec_each (struct batch_vnode *, vnode, &node->vnodes) {
        free(vnode->name);
        free(vnode->comment);
    }
    vec_free_all(&node->vnodes);
    free(node->address);
    free(node->partitions);
    free(node->resume_time);
    free(node);
}

static void free_job(void *item)
{
    struct batch_job *job = item;

    free(job->id);
    free(job->full_id);
    free(job->raw_id);
    free(job->name);
    free(job->user);
    free(job->queue);
    free(job->state);
    free(job->exit);
    vec_free_all(&job->nodes);
    free(job);
}

static void free_queue(void *item)
{
    struct batch_queue *queue = item;

    free(queue->name);
    free(queue);
}

void batch_report_free(struct batch_report *report)
{
    map_free(&report->nodes, free_node);
    map_free(&report->jobs, free_job);
    map_free(&report->ended, free_job);
    map_free(&report->queues, free_queue);
    free(report->cluster);
    *report = (struct batch_report){0};
}

const struct batch_node *batch_find_host(const struct batch_report *report, const char *host)
{
    const struct batch_node *found = map_get(&report->nodes, host);

    if (found)
        return found;
    map_each (entry, &report->nodes) {
        if (!hostlist_same_host(entry->key, host))
            continue;
        if (found)
            return NULL;
        found = entry->value;
    }
    return found;
}

static bool take_number(const char **at, int64_t *number)
{
    size_t digits = strspn(*at, "0123456789");

    if (!digits || digits > 10)
        return false;
    *number = strtoll(*at, NULL, 10);
    *at += digits;
    return true;
}

int64_t batch_parse_clock(const char *text)
{
    int64_t days = 0, seconds = 0, number;
    int parts = 0;
    bool has_days = strchr(text, '-') != NULL;

    if (strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinite") == 0)
        return BATCH_NO_LIMIT;
    if (has_days && (!take_number(&text, &days) || *text++ != '-'))
        return BATCH_NOT_KNOWN;
    for (;; text++) {
        if (++parts > 3 || !take_number(&text, &number))
            return BATCH_NOT_KNOWN;
        seconds = seconds * 60 + number;
        if (*text != ':')
            break;
    }
    /* After days, the first number is hours. */
    for (; has_days && parts < 3; parts++)
        seconds *= 60;
    return *text ? BATCH_NOT_KNOWN : days * 86400 + seconds;
}

int64_t batch_parse_time(const char *text)
{
    struct tm parts = {.tm_isdst = -1};
    int64_t seconds = 0;

    if (text && !text_to_int(text, &seconds))
        seconds = strptime(text, "%a %b %d %H:%M:%S %Y", &parts) ? mktime(&parts) : 0;
    return seconds > 0 && seconds < INT64_C(1) << 37 ? 1000 * seconds : 0;
}

struct batch_node *batch_add_node(struct batch_report *report, const char *name, const char *native_state,
                                  const char *reason)
{
    if (!batch_node_name_is_safe(name) || !*native_state) {
        report->skipped++;
        return NULL;
    }
    if (map_get(&report->nodes, name))
        return NULL;
    struct batch_node *node = mem_new(1, sizeof(*node));
    node->name = mem_strdup(name);
    node->native_state = mem_strdup(native_state);
    node->reason = mem_strdup(reason);
    map_put(&report->nodes, name, node);
    return node;
}

struct batch_job *batch_add_job(struct batch_report *report, const char *full_id, const char *name,
                                const char *user, const char *queue, const char *state)
{
    if (!batch_job_id_is_safe(full_id)) {
        report->skipped++;
        return NULL;
    }
    char *id = mem_strndup(full_id, strcspn(full_id, "."));
    if (map_get(&report->jobs, id)) {
        free(id);
        return NULL;
    }
    struct batch_job *job = mem_new(1, sizeof(*job));
    *job = (struct batch_job){
        .id = id,
        .full_id = mem_strdup(full_id),
        .name = mem_strdup(name),
        .user = mem_strdup(user),
        .queue = mem_strdup(queue),
        .state = mem_strdup(state),
        .elapsed_seconds = BATCH_NOT_KNOWN,
        .limit_seconds = BATCH_NOT_KNOWN,
    };
    map_put(&report->jobs, id, job);
    return job;
}

void batch_end_job(struct batch_report *report, struct batch_job *job)
{
    char *key = mem_printf("%s %lld", job->id, (long long)job->started_ms);

    map_remove(&report->jobs, job->id);
    if (job->started_ms && job->ended_ms >= job->started_ms && job->nodes.count &&
        !map_get(&report->ended, key))
        map_put(&report->ended, key, job);
    else
        free_job(job);
    free(key);
}

struct batch_queue *batch_add_queue(struct batch_report *report, const char *name)
{
    if (!*name || !text_is_clean(name)) {
        report->skipped++;
        return NULL;
    }
    if (map_get(&report->queues, name))
        return NULL;
    struct batch_queue *queue = mem_new(1, sizeof(*queue));
    queue->name = mem_strdup(name);
    queue->min_seconds = queue->max_seconds = BATCH_NO_LIMIT;
    map_put(&report->queues, name, queue);
    return queue;
}

void batch_add_words(struct vec *words, ...)
{
    va_list arguments;

    va_start(arguments, words);
    for (const char *word; (word = va_arg(arguments, const char *));)
        vec_push_copy(words, word);
    va_end(arguments);
}
