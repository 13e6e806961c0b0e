/* Torque, through pbsnodes, qstat, qalter, qdel and qmgr. Its XML is often not well formed: it escapes
 * nothing, and prints '<' in a value as byte 14. So each record is mended and parsed by itself. */
#include "sources/scheduler/pbs_family.h"

#include "base/text.h"

#include <expat.h>
#include <stdlib.h>
#include <string.h>

enum {
    TORQUE_LESS_THAN = 14,
};

/* One record as "job_state" or "Resource_List.walltime" to an owned string. */
struct record {
    struct map values;
    struct buf path, text;
    int depth;
};

static void on_start(void *context, const XML_Char *name, UNUSED const XML_Char **attributes)
{
    struct record *record = context;

    if (record->depth++) {
        buf_separate(&record->path, ".");
        buf_puts(&record->path, name);
    }
    buf_truncate(&record->text, 0);
}

static void on_text(void *context, const XML_Char *text, int length)
{
    struct record *record = context;

    buf_add(&record->text, text, (size_t)length);
}

static void on_end(void *context, const XML_Char *name)
{
    struct record *record = context;

    if (!--record->depth)
        return;
    free(map_put(&record->values, buf_text(&record->path), mem_strdup(buf_text(&record->text))));
    buf_truncate(&record->path, record->path.length - strlen(name) - (record->depth > 1));
}

static bool is_entity(const char *at)
{
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};

    for (size_t i = 0; i < COUNT_OF(entities); i++)
        if (text_starts_with(at, entities[i]))
            return true;
    return false;
}

/* U+FFFE and U+FFFF are good UTF-8, but XML forbids them. */
static bool is_forbidden(const char *at)
{
    return text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf");
}

static void mend(const char *start, const char *end, struct buf *out)
{
    const char *plain = start;

    for (const char *at = start; at < end; at++) {
        const char *escape = NULL;
        if (*at == TORQUE_LESS_THAN)
            escape = "&lt;";
        else if (*at == '&' && !is_entity(at))
            escape = "&amp;";
        else if (*at == '>' && at > start && at[-1] == ']')
            escape = "&gt;";
        else if (*at == '\xef' && is_forbidden(at))
            escape = "?";
        if (escape) {
            text_add_clean(out, plain, (size_t)(at - plain));
            buf_puts(out, escape);
            plain = at + 1;
        }
    }
    text_add_clean(out, plain, (size_t)(end - plain));
}

static bool parse_record(XML_Parser parser, const char *start, const char *end, struct record *record)
{
    struct buf xml = {0};

    mend(start, end, &xml);
    XML_ParserReset(parser, "UTF-8");
    XML_SetUserData(parser, record);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool parsed = XML_Parse(parser, xml.data, (int)xml.length, XML_TRUE) == XML_STATUS_OK;
    buf_free(&xml);
    return parsed;
}

static bool each_record(char *text, const char *open, const char *close, struct batch_report *report,
                        void (*take)(const struct map *values, struct batch_report *report),
                        struct error *error)
{
    if (*text_trim(text) && !strstr(text, "<Data"))
        return error_set(error, "it is not Torque's XML");
    if (strstr(text, "<Data>") && !strstr(text, "</Data>"))
        return error_set(error, "its XML is cut short");

    XML_Parser parser = XML_ParserCreate(NULL);
    const char *text_end = text + strlen(text);
    for (const char *start = strstr(text, open), *next; start; start = next) {
        struct record record = {0};
        next = memmem(start + 1, (size_t)(text_end - start - 1), open, strlen(open));
        const char *end = memmem(start, (size_t)((next ? next : text_end) - start), close, strlen(close));
        if (end && parse_record(parser, start, end + strlen(close), &record))
            take(&record.values, report);
        else
            report->skipped++;
        map_free(&record.values, free);
        buf_free(&record.path);
        buf_free(&record.text);
    }
    XML_ParserFree(parser);
    return true;
}

static const char *value_of(const struct map *values, const char *key)
{
    const char *value = map_get(values, key);

    return value ? value : "";
}

static void request_nodes(struct batch_request *request)
{
    batch_add_words(&request->argv, "pbsnodes", "-x", NULL);
}

static void take_node(const struct map *values, struct batch_report *report)
{
    const char *power = value_of(values, "power_state");
    bool powered = !*power || text_equal(power, "Running");
    char *state = mem_printf("%s%s%s", value_of(values, "state"), powered ? "" : ",", powered ? "" : power);
    struct batch_node *node =
        batch_add_node(report, value_of(values, "name"), state, value_of(values, "note"));

    if (node) {
        family_judge_node(node, *value_of(values, "jobs"));
        text_to_int(value_of(values, "gpus"), &node->gpus);
    }
    free(state);
}

static bool parse_nodes(char *text, UNUSED const char *mark, struct batch_report *report, struct error *error)
{
    return each_record(text, "<Node>", "</Node>", report, take_node, error);
}

static void request_jobs(struct batch_request *request)
{
    batch_add_words(&request->argv, "qstat", "-t", "-x",
                    request->selected ? (const char *)request->selected->items[0] : NULL, NULL);
}

static void take_job(const struct map *values, struct batch_report *report)
{
    family_add_job(report, &(struct family_job){
                               .id = map_get(values, "Job_Id"),
                               .name = map_get(values, "Job_Name"),
                               .owner = map_get(values, "Job_Owner"),
                               .queue = map_get(values, "queue"),
                               .state = map_get(values, "job_state"),
                               .exec_host = map_get(values, "exec_host"),
                               .used_walltime = map_get(values, "resources_used.walltime"),
                               .walltime = map_get(values, "Resource_List.walltime"),
                               .started = map_get(values, "start_time"),
                               .ended = map_get(values, "comp_time"),
                               .exit = map_get(values, "exit_status"),
                           });
}

static bool parse_jobs(char *text, UNUSED const char *mark, struct batch_report *report, struct error *error)
{
    return each_record(text, "<Job>", "</Job>", report, take_job, error);
}

/* Queues have no XML form. */
static void request_queues(struct batch_request *request)
{
    batch_add_words(&request->argv, "qstat", "-Q", "-f", NULL);
}

/* A long value goes on after a line end and a tab. */
static void unfold(char *text)
{
    char *to = text;

    for (const char *from = text; *from;) {
        if (from[0] == '\n' && from[1] == '\t')
            from += 2;
        else
            *to++ = *from++;
    }
    *to = '\0';
}

static void set_attribute(struct batch_queue *queue, const char *key, const char *value)
{
    if (text_equal(key, "resources_min.walltime")) {
        queue->min_seconds = batch_parse_clock(value);
    } else if (text_equal(key, "resources_max.walltime")) {
        queue->max_seconds = batch_parse_clock(value);
    } else if (text_equal(key, "queue_type")) {
        queue->routes = strcasecmp(value, "Route") == 0;
    } else if (text_equal(key, "started")) {
        queue->stopped = strcasecmp(value, "True") != 0;
    } else if (text_equal(key, "enabled")) {
        queue->disabled = strcasecmp(value, "True") != 0;
    } else if (text_equal(key, "disallowed_types")) {
        queue->refuses_interactive = family_has_word(value, "interactive");
        queue->refuses_other_types = *value && strcasecmp(value, "interactive") != 0;
    }
}

static bool parse_queues(char *text, UNUSED const char *mark, struct batch_report *report,
                         UNUSED struct error *error)
{
    struct batch_queue *queue = NULL;

    unfold(text);
    for (char *line; (line = text_next_line(&text));) {
        char *equals = strstr(line, " = ");
        if (text_starts_with(line, "Queue: ")) {
            queue = batch_add_queue(report, text_trim(line + strlen("Queue: ")));
            /* A new queue has neither attribute, and does nothing. */
            if (queue)
                queue->stopped = queue->disabled = true;
        } else if (queue && equals) {
            *equals = '\0';
            set_attribute(queue, text_trim(line), text_trim(equals + strlen(" = ")));
        } else if (!queue && *text_trim(line)) {
            report->skipped++;
        }
    }
    return true;
}

/* -c, not -r: that would also mark the node down until it next reports. */
static void command(const struct batch_change *change, struct vec *argv)
{
    if (change->verb == VERB_PURGE_JOB)
        batch_add_words(argv, "qdel", "-p", (const char *)change->names->items[0], NULL);
    else
        family_command(change, "-c", "-N", argv);
}

const struct scheduler_ops torque_ops = {
    .name = "torque",
    .title = "Torque",
    .listings =
        {
            [SUBJECT_NODES] = {NULL, request_nodes, parse_nodes},
            [SUBJECT_JOBS] = {NULL, request_jobs, parse_jobs},
            [SUBJECT_QUEUES] = {NULL, request_queues, parse_queues},
        },
    .lookups = {{NULL, request_jobs, parse_jobs}},
    .command = command,
    .verbs = 1 << VERB_DRAIN | 1 << VERB_UNDRAIN | 1 << VERB_DELETE_JOB | 1 << VERB_WALLTIME |
             1 << VERB_QUEUE_MIN | 1 << VERB_QUEUE_MAX | 1 << VERB_ALLOW_INTERACTIVE |
             1 << VERB_REFUSE_INTERACTIVE | 1 << VERB_PURGE_JOB | 1 << VERB_QUEUE_STARTED |
             1 << VERB_QUEUE_ENABLED,
    /* Older servers refuse a longer note. */
    .reason_limit = 255,
    .reason_lingers = true,
    .time_step_seconds = 1,
    .fix = "See whether `qstat -B` finds pbs_server",
};
