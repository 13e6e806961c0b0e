/* Slurm, through sinfo, squeue and scontrol. Reasons and job names may hold any character, line ends
 * included, so fields end with the request's mark and an F, and records with the mark and an R. */
#include "sources/scheduler/batch.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FIELDS = 12,
};

enum slurm_flag {
    SLURM_IDLE = 1 << 0,
    SLURM_BUSY = 1 << 1,
    SLURM_DRAIN = 1 << 2,
    SLURM_DOWN = 1 << 3,
    SLURM_FAIL = 1 << 4,
    SLURM_OFF = 1 << 5,
    SLURM_POWERING_UP = 1 << 6,
    SLURM_MAINTENANCE = 1 << 7,
    SLURM_REBOOT_REQUESTED = 1 << 8,
    SLURM_REBOOT_ISSUED = 1 << 9,
};

/* The words of StateLong with its suffixes, and of StateComplete. */
static const struct {
    const char *word;
    unsigned flags;
} state_words[] = {
    {"idle", SLURM_IDLE},
    {"reserved", SLURM_IDLE},
    {"planned", SLURM_IDLE},
    {"blocked", SLURM_IDLE},
    {"allocated", SLURM_BUSY},
    {"mixed", SLURM_BUSY},
    {"completing", SLURM_BUSY},
    {"drain", SLURM_DRAIN},
    {"drained", SLURM_DRAIN},
    {"draining", SLURM_DRAIN | SLURM_BUSY},
    {"inval", SLURM_DRAIN},
    {"down", SLURM_DOWN},
    {"error", SLURM_DOWN},
    {"fail", SLURM_FAIL},
    {"failing", SLURM_FAIL | SLURM_BUSY},
    {"future", SLURM_OFF},
    {"powered_down", SLURM_OFF},
    {"powering_down", SLURM_OFF},
    {"~", SLURM_OFF},
    {"%", SLURM_OFF},
    {"powering_up", SLURM_POWERING_UP},
    {"#", SLURM_POWERING_UP},
    {"maint", SLURM_MAINTENANCE},
    {"maintenance", SLURM_MAINTENANCE},
    {"$", SLURM_MAINTENANCE},
    {"reboot", SLURM_REBOOT_REQUESTED},
    {"reboot_requested", SLURM_REBOOT_REQUESTED},
    {"@", SLURM_REBOOT_REQUESTED},
    {"reboot_issued", SLURM_REBOOT_ISSUED},
    {"^", SLURM_REBOOT_ISSUED},
};

static unsigned flags_of(const char *state)
{
    unsigned flags = 0;

    while (*state) {
        size_t length = strspn(state, "abcdefghijklmnopqrstuvwxyz_");
        length += !length;
        for (size_t i = 0; i < COUNT_OF(state_words); i++)
            if (strlen(state_words[i].word) == length && strncmp(state, state_words[i].word, length) == 0)
                flags |= state_words[i].flags;
        state += length;
    }
    return flags;
}

static enum batch_state state_of(unsigned flags)
{
    if (flags & (SLURM_POWERING_UP | SLURM_REBOOT_ISSUED))
        return BATCH_BOOTING;
    if (flags & SLURM_OFF)
        return BATCH_OFF;
    if (flags & SLURM_MAINTENANCE)
        return BATCH_MAINTENANCE;
    if (flags & SLURM_DOWN)
        return BATCH_DOWN;
    if (flags & (SLURM_DRAIN | SLURM_FAIL))
        return flags & SLURM_BUSY ? BATCH_DRAINING : BATCH_DRAINED;
    if (flags & SLURM_BUSY)
        return BATCH_BUSY;
    if (flags & SLURM_REBOOT_REQUESTED)
        return BATCH_BOOTING;
    return flags & SLURM_IDLE ? BATCH_IDLE : BATCH_UNKNOWN;
}

static char *take_until(char **rest, const char *mark, char kind)
{
    size_t length = strlen(mark);

    for (char *at = *rest; (at = strstr(at, mark)); at++) {
        if (at[length] == kind) {
            char *start = *rest;
            *at = '\0';
            *rest = at + length + 1;
            return start;
        }
    }
    return NULL;
}

/* `take` finds NULL in place of an optional last field that is not there. */
static void each_record(char *text, const char *mark, size_t field_count, size_t optional,
                        struct batch_report *report, void (*take)(char **fields, struct batch_report *report))
{
    for (char *record; (record = take_until(&text, mark, 'R'));) {
        char *fields[MOST_FIELDS + 1] = {0};
        size_t count = 0;
        while (count < field_count + optional && (fields[count] = take_until(&record, mark, 'F')))
            count++;
        fields[count++] = record;
        /* The previous record's line end, and any heading, come before the first field. */
        if (strrchr(fields[0], '\n'))
            fields[0] = strrchr(fields[0], '\n') + 1;
        if (count >= field_count && count <= field_count + optional)
            take(fields, report);
        else
            report->skipped++;
    }
    report->skipped += *text_trim(text) != '\0';
}

/* Takes the format over. An admin's own defaults for sinfo would hide nodes, or add another cluster's. */
static void request_sinfo(struct batch_request *request, const char *option, char *format)
{
    batch_add_words(&request->argv, "sinfo", "--all", "--noheader", option, NULL);
    vec_push(&request->argv, format);
    batch_add_words(&request->environment, "SINFO_FORMAT", "SINFO_PARTITION", "SINFO_SORT",
                    "SINFO_FEDERATION", NULL);
}

/* Nodes come grouped by state and reason, which costs sinfo far less than a line for each. StateComplete is
 * empty before Slurm 21.08. */
static void request_nodes(struct batch_request *request)
{
    const char *mark = request->mark;

    request_sinfo(
        request, "--Format",
        mem_printf("NodeList:0%sF,StateLong:0%sF,StateComplete:0%sF,Reason:0%sR", mark, mark, mark, mark));
}

static void take_nodes(char **fields, struct batch_report *report)
{
    const char *state = text_trim(fields[1]), *reason = text_equal(fields[3], "none") ? "" : fields[3];
    unsigned flags = flags_of(state) | flags_of(fields[2]);
    struct vec names = {0};
    struct error error;

    /* Without accounting, 23.11 to 25.11 keep the reason of a node that is back in service. */
    if (flags & (SLURM_IDLE | SLURM_BUSY) && !(flags & ~(unsigned)(SLURM_IDLE | SLURM_BUSY)))
        reason = "";
    /* A partition with no nodes has a line too. */
    if (*text_trim(fields[0]) && !hostlist_expand(text_trim(fields[0]), &names, &error))
        report->skipped++;
    vec_each (const char *, name, &names) {
        struct batch_node *node = batch_add_node(report, name, state, reason);
        if (!node)
            continue;
        node->state = state_of(flags);
        node->drained = flags & SLURM_DRAIN;
        node->down = flags & (SLURM_DOWN | SLURM_FAIL);
        node->reboot_pending = flags & (SLURM_REBOOT_REQUESTED | SLURM_REBOOT_ISSUED);
    }
    vec_free_all(&names);
}

static bool parse_nodes(char *text, const char *mark, struct batch_report *report, UNUSED struct error *error)
{
    each_record(text, mark, 4, 0, report, take_nodes);
    return true;
}

static void request_details(struct batch_request *request)
{
    batch_add_words(&request->argv, "scontrol", "-a", "-o", "show", "node", NULL);
    batch_add_words(&request->environment, "SLURM_TIME_FORMAT", NULL);
}

/* `key` has its space and its =. The first counts, since free text comes last. For the caller to free. */
static char *value_in(const char *line, const char *key)
{
    const char *at = strstr(line, key);

    return at ? mem_strndup(at + strlen(key), strcspn(at + strlen(key), " ")) : NULL;
}

/* "gpu:h100:8(S:0-1),shard:64". A type such as 1g.10gb counts MIG instances, not GPUs. Frees the text. */
static int64_t count_gpus(char *gres)
{
    int64_t sum = 0, count;
    bool has_parts = false;

    for (char *rest = gres, *entry; (entry = strsep(&rest, ","));) {
        entry[strcspn(entry, "(")] = '\0';
        if (!text_starts_with(entry, "gpu:") || !text_to_int(strrchr(entry, ':') + 1, &count) || count < 0)
            continue;
        sum += count % INT32_MAX;
        has_parts |= strstr(entry, "g.") && strstr(entry, "gb");
    }
    free(gres);
    return has_parts ? 0 : sum;
}

static void take_details(struct batch_node *node, const char *line)
{
    char *next_state = value_in(line, " NextState=");

    node->partitions = value_in(line, " Partitions=");
    node->gpus = count_gpus(value_in(line, " Gres="));
    node->address = value_in(line, " NodeAddr=");
    node->resume_time = value_in(line, " ResumeAfterTime=");
    node->resumes_after_reboot = next_state && !strstr(next_state, "DOWN");
    if (node->address && (!hostlist_name_is_safe(node->address) || text_equal(node->address, node->name)))
        mem_replace(&node->address, NULL);
    if (node->resume_time && !isdigit((unsigned char)*node->resume_time))
        mem_replace(&node->resume_time, NULL);
    free(next_state);
}

/* An address that several nodes share, as with several slurmd on one host, would lead to the wrong one. */
static void drop_shared_addresses(struct batch_report *report)
{
    struct map holders = {0};

    map_each (entry, &report->nodes) {
        struct batch_node *node = entry->value,
                          *earlier = node->address ? map_put(&holders, node->address, node) : NULL;

        if (earlier) {
            mem_replace(&earlier->address, NULL);
            mem_replace(&node->address, NULL);
        }
    }
    map_free(&holders, NULL);
}

/* A reason may go on over several lines. */
static bool parse_details(char *text, UNUSED const char *mark, struct batch_report *report,
                          struct error *error)
{
    if (*text_trim(text) && !strstr(text, "NodeName="))
        return error_set(error, "it lists no node");
    for (char *line; (line = text_next_line(&text));) {
        for (const char *const *key = (const char *const[]){" Reason=", " Comment=", " Extra=", NULL}; *key;
             key++)
            if (strstr(line, *key))
                *strstr(line, *key) = '\0';
        char *name = text_starts_with(line, "NodeName=") && strstr(line, " CPUAlloc=")
                         ? value_in(line, "NodeName=")
                         : NULL;
        struct batch_node *node = name ? batch_add_node(report, name, "listed", "") : NULL;

        if (node)
            take_details(node, line);
        free(name);
    }
    drop_shared_addresses(report);
    return true;
}

#define ENDED_STATES "completed,failed,cancelled,timeout,node_fail,out_of_memory,preempted,boot_fail,deadline"

/* The format goes in the environment, where users cannot read the mark and put it into a job's name. */
static void request_jobs(struct batch_request *request)
{
    const char *mark = request->mark;

    batch_add_words(&request->argv, "squeue", "--all", "--noheader", "--states",
                    "running,suspended,stopped,configuring,completing," ENDED_STATES, NULL);
    if (request->selected)
        batch_add_words(&request->argv, "--jobs", (const char *)request->selected->items[0], NULL);
    vec_push(&request->environment,
             mem_printf("SQUEUE_FORMAT=%%i%sF%%u%sF%%P%sF%%T%sF%%M%sF%%l%sF%%N%sF%%j%sF%%A%sF%%S%sF%%e%sR",
                        mark, mark, mark, mark, mark, mark, mark, mark, mark, mark, mark));
    batch_add_words(&request->environment, "SLURM_TIME_FORMAT=%s", "SQUEUE_FORMAT2", "SQUEUE_ACCOUNT",
                    "SQUEUE_NAMES", "SQUEUE_LICENSES", "SQUEUE_PARTITION", "SQUEUE_QOS", "SQUEUE_STATES",
                    "SQUEUE_USERS", "SQUEUE_PRIORITY", "SQUEUE_SORT", "SQUEUE_FEDERATION", NULL);
}

/* The fields of request_jobs, and from sacct an exit status. Its states may go on, as in "CANCELLED by 7001".
 */
static void take_job(char **fields, struct batch_report *report)
{
    struct error error;

    fields[3][strcspn(fields[3], " ")] = '\0';
    for (char *at = fields[3]; *at; at++)
        *at = (char)tolower((unsigned char)*at);

    bool ended = list_has_word(ENDED_STATES ",requeued,resizing", fields[3]);
    if (text_equal(fields[3], "pending") || (ended && (!*fields[6] || text_starts_with(fields[6], "None "))))
        return;

    struct batch_job *job = batch_add_job(report, fields[0], fields[7], fields[1], fields[2], fields[3]);
    if (!job)
        return;
    job->raw_id = mem_strdup(fields[8]);
    job->elapsed_seconds = batch_parse_clock(fields[4]);
    job->limit_seconds = batch_parse_clock(fields[5]);
    job->started_ms = batch_parse_time(fields[9]);
    job->ended_ms = ended ? batch_parse_time(fields[10]) : 0;
    job->exit = ended ? mem_strdup(fields[11]) : NULL;
    if (*fields[6] && !hostlist_expand(fields[6], &job->nodes, &error))
        report->skipped++;
    if (ended)
        batch_end_job(report, job);
}

static bool parse_jobs(char *text, const char *mark, struct batch_report *report, UNUSED struct error *error)
{
    each_record(text, mark, 8, 3, report, take_job);
    return true;
}

/* Without -D the run of a requeued job that met the failure is hidden. The name comes last, since a | in it
 * is not escaped. */
static void request_accounts(struct batch_request *request)
{
    batch_add_words(
        &request->argv, "sacct", "-X", "-D", "-P", "-n", "-j", (const char *)request->selected->items[0],
        "-o",
        "JobID,JobIDRaw,User,Partition,State,ExitCode,Submit,Start,End,Elapsed,Timelimit,NodeList,JobName",
        NULL);
    batch_add_words(&request->environment, "SLURM_TIME_FORMAT=%s", NULL);
}

static bool parse_accounts(char *text, UNUSED const char *mark, struct batch_report *report,
                           UNUSED struct error *error)
{
    enum {
        ID,
        RAW_ID,
        USER,
        QUEUE,
        STATE,
        EXIT,
        SUBMIT,
        START,
        END,
        ELAPSED,
        LIMIT,
        NODES,
        BEFORE_NAME
    };

    for (char *line; (line = text_next_line(&text));) {
        char *got[BEFORE_NAME];
        for (size_t i = 0; i < BEFORE_NAME; i++)
            got[i] = strsep(&line, "|");
        if (line)
            take_job((char *[]){got[ID], got[USER], got[QUEUE], got[STATE], got[ELAPSED], got[LIMIT],
                                got[NODES], line, got[RAW_ID], got[START], got[END], got[EXIT]},
                     report);
    }
    return true;
}

static void request_queues(struct batch_request *request)
{
    request_sinfo(request, "--format",
                  mem_printf("%%R%sF%%l%sF%%a%sR", request->mark, request->mark, request->mark));
}

static void take_queue(char **fields, struct batch_report *report)
{
    struct batch_queue *queue = batch_add_queue(report, fields[0]);

    if (!queue)
        return;
    bool inactive = fields[2] && text_starts_with(fields[2], "inact");

    queue->max_seconds = batch_parse_clock(fields[1]);
    queue->stopped = inactive || text_equal(fields[2], "down");
    queue->disabled = inactive || text_equal(fields[2], "drain");
}

static bool parse_queues(char *text, const char *mark, struct batch_report *report,
                         UNUSED struct error *error)
{
    each_record(text, mark, 2, 1, report, take_queue);
    return true;
}

static void request_cluster(struct batch_request *request)
{
    batch_add_words(&request->argv, "scontrol", "show", "config", NULL);
}

static bool parse_cluster(char *text, UNUSED const char *mark, struct batch_report *report,
                          struct error *error)
{
    for (char *line; (line = text_next_line(&text));) {
        if (text_starts_with(line, "ClusterName ") && strchr(line, '=')) {
            report->cluster = mem_strdup(text_trim(strchr(line, '=') + 1));
            return true;
        }
    }
    return error_set(error, "it names no cluster");
}

static char *time_word(const char *key, int64_t seconds)
{
    if (seconds == BATCH_NO_LIMIT)
        return mem_printf("%s=UNLIMITED", key);
    return mem_printf("%s=%" PRId64 "-%02d:%02d:%02d", key, seconds / 86400, (int)(seconds / 3600 % 24),
                      (int)(seconds / 60 % 60), (int)(seconds % 60));
}

/* Slurm 22.05 refuses a whole list that has text after a range, as in n[1-2]-ib. */
static char *node_list(const struct vec *names)
{
    struct buf list = {0};
    char *folded = hostlist_fold(names);
    const char *bracket = strchr(folded, ']');

    while (bracket && (!bracket[1] || bracket[1] == ','))
        bracket = strchr(bracket + 1, ']');
    if (!bracket)
        return folded;
    free(folded);
    vec_each (const char *, name, names) {
        buf_separate(&list, ",");
        buf_puts(&list, name);
    }
    return buf_take(&list);
}

static void add_node_change(const struct batch_change *change, struct vec *argv)
{
    static const char *const states[] = {
        [VERB_DRAIN] = "DRAIN", [VERB_DOWN] = "DOWN", [VERB_UNDRAIN] = "UNDRAIN", [VERB_RESUME] = "RESUME"};
    char *nodes = node_list(change->names);

    vec_push(argv, mem_printf("NodeName=%s", nodes));
    vec_push(argv, mem_printf("State=%s", states[change->verb]));
    free(nodes);
    if (change->lasting)
        vec_push_copy(argv, "ResumeAfter=-1");
    if (!change->reason || !*change->reason)
        return;
    /* scontrol strips one quote from each end. */
    bool quoted = *change->reason == '"' || change->reason[strlen(change->reason) - 1] == '"';
    vec_push(argv, mem_printf("Reason=%s%s%s", quoted ? "\"" : "", change->reason, quoted ? "\"" : ""));
}

static void command(const struct batch_change *change, struct vec *argv)
{
    const char *name = change->names->items[0];

    batch_add_words(argv, "scontrol", "update", NULL);
    if (change->verb == VERB_WALLTIME) {
        vec_push(argv, mem_printf("JobId=%s", name));
        vec_push(argv, time_word("TimeLimit", change->seconds));
    } else if (change->verb == VERB_QUEUE_MAX) {
        vec_push(argv, mem_printf("PartitionName=%s", name));
        vec_push(argv, time_word("MaxTime", change->seconds));
    } else if (change->verb == VERB_QUEUE_STARTED || change->verb == VERB_QUEUE_ENABLED) {
        static const char *const states[2][2] = {{"UP", "DRAIN"}, {"DOWN", "INACTIVE"}};

        vec_push(argv, mem_printf("PartitionName=%s", name));
        vec_push(argv, mem_printf("State=%s", states[change->stopped][change->disabled]));
    } else {
        add_node_change(change, argv);
    }
}

const struct scheduler_ops slurm_ops = {
    .name = "slurm",
    .title = "Slurm",
    .listings =
        {
            [SUBJECT_NODES] = {NULL, request_nodes, parse_nodes},
            [SUBJECT_JOBS] = {NULL, request_jobs, parse_jobs},
            [SUBJECT_QUEUES] = {NULL, request_queues, parse_queues},
            [SUBJECT_DETAILS] = {NULL, request_details, parse_details},
            [SUBJECT_CLUSTER] = {NULL, request_cluster, parse_cluster},
        },
    .lookups = {{NULL, request_accounts, parse_accounts}, {NULL, request_jobs, parse_jobs}},
    .command = command,
    .verbs = 1 << VERB_DRAIN | 1 << VERB_DOWN | 1 << VERB_UNDRAIN | 1 << VERB_RESUME | 1 << VERB_WALLTIME |
             1 << VERB_QUEUE_MAX | 1 << VERB_QUEUE_STARTED | 1 << VERB_QUEUE_ENABLED,
    .reason_limit = 65536,
    .time_step_seconds = 60,
    .queue_caveat = "This will not outlive a restart or reconfigure of slurmctld: put it in slurm.conf too",
    .fix = "See whether `scontrol ping` finds the controller",
};
