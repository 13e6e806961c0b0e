/* OpenPBS, through the JSON of pbsnodes and qstat, and through qalter, qdel and qmgr. */
#include "sources/scheduler/pbs_family.h"

#include "base/text.h"
#include "sources/scheduler/pbs_vnodes.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static bool is_json(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);

    json_decref(value);
    return value != NULL;
}

static void add_as_string(struct buf *out, const char *value)
{
    size_t length = strlen(value);
    size_t quote = length >= 2 && value[0] == '"' && value[length - 1] == '"';

    buf_puts(out, "\"");
    for (size_t i = quote; i < length - quote; i++) {
        if (value[i] == '"' || value[i] == '\\')
            buf_puts(out, "\\");
        buf_add(out, &value[i], 1);
    }
    buf_puts(out, "\"");
}

/* The quote that ends the line's key, which a user may have chosen: the name of a variable. */
static char *key_end(char *line)
{
    if (*line != '"')
        return NULL;
    for (char *at = line + 1; *at; at += at[0] == '\\' && at[1] ? 2 : 1)
        if (at[0] == '"' && at[1] == ':')
            return at;
    return NULL;
}

static void mend_line(char *line, struct buf *out)
{
    char *colon = key_end(line);

    if (!colon) {
        buf_puts(out, line);
        return;
    }
    buf_add(out, line, (size_t)(colon + 2 - line));
    char *value = text_trim(colon + 2);
    bool comma = *value && value[strlen(value) - 1] == ',';
    if (comma)
        value[strlen(value) - 1] = '\0';
    if (*value == '{' || *value == '[' || is_json(value))
        buf_puts(out, value);
    else
        add_as_string(out, value);
    buf_puts(out, comma ? "," : "");
}

/* Some releases print a user's text unescaped, or a name such as 007 as a number, so that one job spoils the
 * document. Each attribute has a line of its own, and a value that is not JSON can be made a string. */
static char *mend(char *text)
{
    struct buf out = {0};

    for (char *line; (line = text_next_line(&text));) {
        struct buf clean = {0};
        buf_puts(&clean, " ");
        text_add_clean(&clean, line, strlen(line));
        mend_line(text_trim(clean.data), &out);
        buf_puts(&out, "\n");
        buf_free(&clean);
    }
    return buf_take(&out);
}

static json_t *load(char *text, struct error *error)
{
    json_error_t problem;
    json_t *root =
        json_loads(*text_trim(text) ? text : "{\"pbs_version\":\"\"}", JSON_DECODE_INT_AS_REAL, NULL);

    if (!root) {
        char *mended = mend(text);
        root = json_loads(mended, JSON_DECODE_INT_AS_REAL, &problem);
        free(mended);
        if (!root) {
            error_set(error, "it is not JSON, at line %d", problem.line);
            return NULL;
        }
    }
    return root;
}

static bool each_record(char *text, const char *list, struct batch_report *report,
                        void (*take)(json_t *records, struct batch_report *report), struct error *error)
{
    json_t *root = load(text, error);

    if (!root)
        return false;
    /* With nothing to list, the member is left out. */
    json_t *records = json_object_get(root, list);
    bool expected = records ? json_is_object(records) : json_object_get(root, "pbs_version") != NULL;
    if (expected && records)
        take(records, report);
    json_decref(root);
    return expected || error_set(error, "its JSON has no object \"%s\"", list);
}

/* Text that looks like a number is printed as one. The result lasts as long as the object. */
static const char *text_of(json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    if (json_is_number(value)) {
        char *text = mem_printf("%.15g", json_number_value(value));
        json_object_set_new(object, key, json_string(text));
        free(text);
    }
    return json_string_value(json_object_get(object, key));
}

static const char *walltime_of(json_t *object, const char *group)
{
    return text_of(json_object_get(object, group), "walltime");
}

static void request_nodes(struct batch_request *request)
{
    batch_add_words(&request->argv, "pbsnodes", "-av", "-F", "json", NULL);
}

static void gather_vnode(struct map *hosts, const char *name, json_t *vnode)
{
    const char *given = text_of(json_object_get(vnode, "resources_available"), "host");
    char *host = given ? mem_strdup(given) : mem_strndup(name, strcspn(name, "["));
    struct listed_vnode *listed = mem_new(1, sizeof(*listed));

    *listed = (struct listed_vnode){
        .name = name,
        .state = text_of(vnode, "state"),
        .comment = text_of(vnode, "comment"),
        .queue = text_of(vnode, "queue"),
        .mom = text_of(vnode, "Mom"),
        .port = text_of(vnode, "Port"),
        .has_jobs = json_array_size(json_object_get(vnode, "jobs")) > 0,
        .gpus = json_integer_value(json_object_get(json_object_get(vnode, "resources_available"), "ngpus")) %
                INT32_MAX};
    vec_push(map_list(hosts, host), listed);
    free(host);
}

static void take_nodes(json_t *vnodes, struct batch_report *report)
{
    struct map hosts = {0};
    const char *name;
    json_t *vnode;

    json_object_foreach (vnodes, name, vnode) {
        if (text_of(vnode, "state"))
            gather_vnode(&hosts, name, vnode);
        else
            report->skipped++;
    }
    map_each (entry, &hosts) {
        vnodes_add_host(report, entry->key, entry->value);
        vec_free_all(entry->value);
    }
    map_free(&hosts, free);
}

static bool parse_nodes(char *text, UNUSED const char *mark, struct batch_report *report, struct error *error)
{
    return each_record(text, "nodes", report, take_nodes, error);
}

/* A waiting array would be listed part by part, at a kilobyte or two each. */
static void select_jobs(struct batch_request *request)
{
    batch_add_words(&request->argv, "qselect", "-T", "-s", "RESU", NULL);
}

static void request_jobs(struct batch_request *request)
{
    batch_add_words(&request->argv, "qstat", "-t", "-f", "-F", "json", NULL);
    if (request->selected)
        vec_each (const char *, id, request->selected)
            vec_push_copy(&request->argv, id);
}

/* It answers only where job_history_enable is set. */
static void request_history(struct batch_request *request)
{
    batch_add_words(&request->argv, "qstat", "-x", "-t", "-f", "-F", "json",
                    (const char *)request->selected->items[0], NULL);
}

static void take_jobs(json_t *jobs, struct batch_report *report)
{
    const char *id;
    json_t *job;

    json_object_foreach (jobs, id, job) {
        family_add_job(report, &(struct family_job){
                                   .id = id,
                                   .name = text_of(job, "Job_Name"),
                                   .owner = text_of(job, "Job_Owner"),
                                   .queue = text_of(job, "queue"),
                                   .state = text_of(job, "job_state"),
                                   .exec_host = text_of(job, "exec_host"),
                                   .used_walltime = walltime_of(job, "resources_used"),
                                   .walltime = walltime_of(job, "Resource_List"),
                                   .started = text_of(job, "stime"),
                                   .ended = text_of(job, text_of(job, "obittime") ? "obittime" : "mtime"),
                                   .exit = text_of(job, "Exit_status"),
                               });
    }
}

static bool parse_jobs(char *text, UNUSED const char *mark, struct batch_report *report, struct error *error)
{
    return each_record(text, "Jobs", report, take_jobs, error);
}

static void request_queues(struct batch_request *request)
{
    batch_add_words(&request->argv, "qstat", "-Q", "-f", "-F", "json", NULL);
}

static int64_t limit_of(json_t *attributes, const char *group)
{
    const char *clock = walltime_of(attributes, group);

    return clock ? batch_parse_clock(clock) : BATCH_NO_LIMIT;
}

static void take_queues(json_t *queues, struct batch_report *report)
{
    const char *name;
    json_t *attributes;

    json_object_foreach (queues, name, attributes) {
        struct batch_queue *queue = batch_add_queue(report, json_is_object(attributes) ? name : "");
        if (!queue)
            continue;
        queue->min_seconds = limit_of(attributes, "resources_min");
        queue->max_seconds = limit_of(attributes, "resources_max");
        queue->routes = text_equal(text_of(attributes, "queue_type"), "Route");
        queue->stopped = !text_equal(text_of(attributes, "started"), "True");
        queue->disabled = !text_equal(text_of(attributes, "enabled"), "True");
    }
}

static bool parse_queues(char *text, UNUSED const char *mark, struct batch_report *report,
                         struct error *error)
{
    return each_record(text, "Queue", report, take_queues, error);
}

/* -r, not -c: that would also clear `down`. -C never goes alone: with an empty comment that crashes the
 * server. */
static void command(const struct batch_change *change, struct vec *argv)
{
    char *comment = change->reason ? vnodes_plain_comment(change->reason) : NULL;
    struct batch_change plain = *change;

    plain.reason = comment;
    if (change->verb == VERB_PURGE_JOB)
        batch_add_words(argv, "qdel", "-W", "force", (const char *)change->names->items[0], NULL);
    else
        family_command(&plain, "-r", "-C", argv);
    free(comment);
}

const struct scheduler_ops pbs_ops = {
    .name = "pbs",
    .title = "OpenPBS",
    .listings =
        {
            [SUBJECT_NODES] = {NULL, request_nodes, parse_nodes},
            [SUBJECT_JOBS] = {select_jobs, request_jobs, parse_jobs},
            [SUBJECT_QUEUES] = {NULL, request_queues, parse_queues},
        },
    .lookups = {{NULL, request_history, parse_jobs}, {NULL, request_jobs, parse_jobs}},
    .command = command,
    .verbs = 1 << VERB_DRAIN | 1 << VERB_UNDRAIN | 1 << VERB_DELETE_JOB | 1 << VERB_WALLTIME |
             1 << VERB_QUEUE_MIN | 1 << VERB_QUEUE_MAX | 1 << VERB_PURGE_JOB | 1 << VERB_QUEUE_STARTED |
             1 << VERB_QUEUE_ENABLED,
    /* pbsnodes cuts a comment at 80 bytes, its NUL included. */
    .reason_limit = 79,
    .reason_lingers = true,
    .fixed_subjobs = true,
    .time_step_seconds = 1,
    .fix = "See whether `qstat -B` finds pbs_server",
};
