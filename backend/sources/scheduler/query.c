#include "sources/scheduler/query.h"

#include "base/child.h"
#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* qstat asks the server for each id in turn, so past this one list of everything is cheaper. */
    MOST_SELECTED = 2000
};

struct batch_query {
    uv_loop_t *loop;
    double timeout_seconds;
    /* Only chosen ids were asked for. */
    bool narrowed;
    const struct scheduler_ops *ops;
    enum batch_subject subject;
    /* In place of those two. */
    const struct batch_listing *lookup;
    query_listed *listed;
    query_detected *detected;
    void *context;
    char mark[24];
    char *program;
    /* NULL once it has ended. */
    struct child *child;

    /* The worker thread's, while it parses. */
    uv_work_t work;
    struct buf output;
    struct batch_report report;
    bool parsed;
    struct error error;
};

static void query_free(struct batch_query *query)
{
    batch_report_free(&query->report);
    buf_free(&query->output);
    free(query->program);
    free(query);
}

static void parse(uv_work_t *work)
{
    struct batch_query *query = work->data;

    for (size_t i = 0; i < query->output.length; i++)
        if (!query->output.data[i])
            query->output.data[i] = '?';
    buf_puts(&query->output, "\n");
    query->parsed = query->lookup
                        ? query->lookup->parse(query->output.data, query->mark, &query->report, &query->error)
                        : batch_parse(query->ops, query->subject, query->output.data, query->mark,
                                      &query->report, &query->error);
    if (!query->parsed)
        error_prefix(&query->error, "cannot use the output of %s", query->program);
}

static void after_parse(uv_work_t *work, UNUSED int status)
{
    struct batch_query *query = work->data;

    if (query->listed && query->parsed)
        query->listed(query->context, &query->report, NULL);
    else if (query->listed)
        query->listed(query->context, NULL, query->error.text);
    query_free(query);
}

static void start_parsing(struct batch_query *query, const char *output, size_t length)
{
    buf_add(&query->output, output, length);
    query->work.data = query;
    uv_queue_work(query->loop, &query->work, parse, after_parse);
}

static void fail(struct batch_query *query, const char *failure)
{
    query->listed(query->context, NULL, failure);
    query_free(query);
}

static void list(struct batch_query *query, const struct vec *selected);

static void on_listing_ended(void *context, const struct child_exit *exit)
{
    struct batch_query *query = context;

    query->child = NULL;
    /* Most likely a job has ended since it was selected. */
    if (exit->failure && query->narrowed && !exit->timed_out)
        list(query, NULL);
    else if (exit->failure)
        fail(query, exit->failure);
    else
        start_parsing(query, exit->output, exit->output_length);
}

static void run(struct batch_query *query, void (*describe)(struct batch_request *),
                const struct vec *selected, void (*on_end)(void *, const struct child_exit *))
{
    struct batch_request request = {.mark = query->mark, .selected = selected};

    describe(&request);
    mem_replace(&query->program, request.argv.items[0]);
    query->child = child_start(query->loop, &(struct child_options){
                                                .argv = &request.argv,
                                                .environment = (const char *const *)request.environment.items,
                                                .timeout_seconds = query->timeout_seconds,
                                                .on_exit = on_end,
                                                .context = query,
                                            });
    vec_free_all(&request.argv);
    vec_free_all(&request.environment);
}

static void list(struct batch_query *query, const struct vec *selected)
{
    query->narrowed = selected != NULL;
    run(query, query->ops->listings[query->subject].request, selected, on_listing_ended);
}

static void on_selected(void *context, const struct child_exit *exit)
{
    struct batch_query *query = context;
    char *text = mem_strndup(exit->output ? exit->output : "", exit->output_length), *rest = text;
    struct vec ids = {0};
    bool usable = !exit->failure;

    query->child = NULL;
    for (char *id; usable && (id = text_next_line(&rest));) {
        if (*(id = text_trim(id)))
            vec_push(&ids, id);
        usable = !*id || (batch_job_id_is_safe(id) && ids.count <= MOST_SELECTED);
    }
    if (exit->timed_out)
        fail(query, exit->failure);
    else if (usable && !ids.count)
        start_parsing(query, "", 0);
    else
        list(query, usable ? &ids : NULL);
    vec_free(&ids);
    free(text);
}

static struct batch_query *query_new(uv_loop_t *loop, const struct config *config, query_listed *listed,
                                     void *context)
{
    struct batch_query *query = mem_new(1, sizeof(*query));
    uint64_t random = uv_hrtime();

    *query = (struct batch_query){loop, config->scheduler_timeout, .listed = listed, .context = context};
    uv_random(NULL, NULL, &random, sizeof(random), 0, NULL);
    snprintf(query->mark, sizeof(query->mark), "|%016" PRIx64, random);
    return query;
}

struct batch_query *query_list(uv_loop_t *loop, const struct config *config, const struct scheduler_ops *ops,
                               enum batch_subject subject, query_listed *listed, void *context)
{
    struct batch_query *query = query_new(loop, config, listed, context);

    query->ops = ops;
    query->subject = subject;
    if (ops->listings[subject].select)
        run(query, ops->listings[subject].select, NULL, on_selected);
    else
        list(query, NULL);
    return query;
}

struct batch_query *query_look_up(uv_loop_t *loop, const struct config *config,
                                  const struct batch_listing *lookup, const char *id, query_listed *listed,
                                  void *context)
{
    struct batch_query *query = query_new(loop, config, listed, context);

    query->lookup = lookup;
    run(query, lookup->request, &(struct vec){(void *[]){(void *)id}, .count = 1}, on_listing_ended);
    return query;
}

static bool on_path(const char *program)
{
    char *path = file_find_program(program);
    bool found = path != NULL;

    free(path);
    return found;
}

bool query_choose(const struct config *config, const struct scheduler_ops **ops)
{
    static const struct scheduler_ops *const all[] = {&slurm_ops, &torque_ops, &pbs_ops};

    *ops = NULL;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (text_equal(config->scheduler, all[i]->name))
            *ops = all[i];
    if (!text_equal(config->scheduler, "auto"))
        return *ops != NULL;
    /* Slurm comes first, because it can install a pbsnodes of its own. */
    if (on_path("sinfo"))
        *ops = &slurm_ops;
    return *ops || on_path("pbsnodes");
}

static void on_version_ended(void *context, const struct child_exit *exit)
{
    struct batch_query *query = context;
    bool is_pbs = (exit->output && strstr(exit->output, "pbs_version")) ||
                  (exit->errors && strstr(exit->errors, "pbs_version"));

    query->detected(query->context, is_pbs ? &pbs_ops : &torque_ops);
    query_free(query);
}

struct batch_query *query_detect(uv_loop_t *loop, const struct config *config, query_detected *detected,
                                 void *context)
{
    struct batch_query *query = mem_new(1, sizeof(*query));
    struct vec argv = {0};

    query->detected = detected;
    query->context = context;
    batch_add_words(&argv, "pbsnodes", "--version", NULL);
    query->child = child_start(loop, &(struct child_options){.argv = &argv,
                                                             .timeout_seconds = config->scheduler_timeout,
                                                             .on_exit = on_version_ended,
                                                             .context = query});
    vec_free_all(&argv);
    return query;
}

void query_stop(struct batch_query *query)
{
    query->listed = NULL;
    if (query->child) {
        child_stop(query->child, 0);
        query_free(query);
    }
}
