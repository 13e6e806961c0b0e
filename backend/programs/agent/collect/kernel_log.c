#include "programs/agent/collect/kernel_log.h"

#include "base/text.h"
#include "programs/agent/collect/login_identity.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/collect/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FAULT_MEMO "fault "
#define TOLD_MEMO "told"

enum {
    RECORD_BYTES = 8192,
    /* The agent's other work comes between so many reads. */
    READS_AT_ONCE = 20000,
    LINE_BYTES = 250,
    FAULT_LIMIT = 100,
    EVENT_LIMIT = 32,
    LINES_KEPT = 200,
    BURST_SECONDS = 180,
};

/* The smallest buffer that kernels have holds a storm's lines for about five times as long. */
static const double STORM_PAUSE_SECONDS = 0.025;

struct kernel_record {
    int64_t sequence, uptime_seconds, time;
    enum severity severity;
    char text[LINE_BYTES + 1];
};

struct kernel_fault {
    struct kernel_match match;
    struct kernel_record first, worst;
    int64_t count, last_sequence, last_time;
    /* For a pattern that must repeat. */
    int64_t repeats, first_repeat_seconds, last_repeat_seconds;
    bool remembered;
};

struct kernel_event {
    struct kernel_match match;
    /* Those that have not been told. */
    int64_t count, first_time;
    int64_t last_seconds;
    bool past;
};

static enum severity severity_of(enum line_verdict verdict)
{
    return verdict >= LINE_WATCH ? (enum severity)(SEVERITY_WATCH + (verdict - LINE_WATCH)) : SEVERITY_OK;
}

void kernel_log_resend(struct kernel_log *log)
{
    report_free(&log->fault_report);
    report_free(&log->line_report);
    report_free(&log->gap_report);
}

static void close_log(struct kernel_log *log)
{
    if (log->open)
        close(log->fd);
    log->open = false;
    buf_free(&log->pending);
}

void kernel_log_free(struct kernel_log *log)
{
    close_log(log);
    kernel_log_resend(log);
    kernel_patterns_free(&log->patterns);
    map_free(&log->faults, free);
    map_free(&log->events, free);
    vec_free_all(&log->lines);
}

static void leave_memo(const char *key, const struct kernel_record *record, struct buf *out)
{
    char *name = mem_printf(FAULT_MEMO "%s", key);
    char *line = record ? mem_printf("0,%lld,%lld000000,-;%s", (long long)record->sequence,
                                     (long long)record->uptime_seconds, record->text)
                        : NULL;
    report_memo(out, name, line);
    free(line);
    free(name);
}

static void end_faults(struct kernel_log *log, const struct kernel_match *ending, struct buf *out)
{
    map_each (entry, &log->faults) {
        struct kernel_fault *fault = entry->value;
        if (!text_starts_with(fault->match.name, ending->ends) ||
            !text_equal(fault->match.device, ending->device) ||
            !text_equal(fault->match.server, ending->server))
            continue;
        leave_memo(entry->key, NULL, out);
        fault->remembered = true;
        if (!ending->softens)
            free(map_remove(&log->faults, entry->key));
        else if (fault->match.verdict > LINE_WARNING)
            fault->match.verdict = LINE_WARNING;
    }
}

/* When the table is full, a fault takes the place of a lesser one. */
static struct kernel_fault *find_fault(struct kernel_log *log, const struct kernel_match *match)
{
    char key[sizeof(match->name) + sizeof(match->device) + sizeof(match->server)];
    snprintf(key, sizeof(key), "%s %s%s", match->name, match->device, match->server);
    struct kernel_fault *fault = map_get(&log->faults, key);
    if (fault)
        return fault;
    map_each (entry, &log->faults)
        if (log->faults.count >= FAULT_LIMIT &&
            ((struct kernel_fault *)entry->value)->match.verdict < match->verdict)
            free(map_remove(&log->faults, entry->key));
    /* A dead disk array fills it with critical ones, and must not hide a GPU's. */
    if (log->faults.count < FAULT_LIMIT + (text_equal(match->rule, "kernel-fault") ? 0 : FAULT_LIMIT / 4))
        map_put(&log->faults, key, fault = mem_new(1, sizeof(*fault)));
    return fault;
}

static bool has_repeated(struct kernel_fault *fault, const struct kernel_match *match, int64_t seconds)
{
    if (!fault->repeats || seconds - fault->first_repeat_seconds > match->within_seconds) {
        fault->repeats = 0;
        fault->first_repeat_seconds = seconds;
    }
    if (!fault->repeats || seconds - fault->last_repeat_seconds >= match->apart_seconds) {
        fault->repeats++;
        fault->last_repeat_seconds = seconds;
    }
    return fault->repeats >= match->repeats;
}

static void add_to_fault(struct kernel_log *log, struct kernel_match *match,
                         const struct kernel_record *record)
{
    struct kernel_fault *fault = find_fault(log, match);
    if (!fault)
        return;
    if (match->repeats && has_repeated(fault, match, record->uptime_seconds))
        match->verdict = match->repeated;
    if (!fault->count++)
        fault->first = *record;
    if (match->verdict >= fault->match.verdict) {
        fault->match = *match;
        fault->worst = *record;
        fault->remembered = false;
    }
    /* A line that would not count by itself does not bring a repaired fault back. */
    if (match->verdict >= LINE_WATCH) {
        fault->last_sequence = record->sequence;
        fault->last_time = record->time;
    }
}

static void add_to_event(struct kernel_log *log, struct kernel_match *match,
                         const struct kernel_record *record, struct tree *tree)
{
    bool application = match->verdict == LINE_APPLICATION;
    char key[sizeof(match->name) + sizeof(match->device) + sizeof(match->job)];
    snprintf(key, sizeof(key), "%s %s %s", application ? match->rule : match->name, match->device,
             match->job);
    struct kernel_event *event = map_get(&log->events, key);
    if (!event) {
        if (log->events.count >= EVENT_LIMIT && ((struct kernel_event *)log->events.first->value)->count)
            return;
        if (log->events.count >= EVENT_LIMIT)
            free(map_remove(&log->events, log->events.first->key));
        map_put(&log->events, key, event = mem_new(1, sizeof(*event)));
        event->last_seconds = -BURST_SECONDS;
    }
    if (!event->count && record->uptime_seconds - event->last_seconds >= BURST_SECONDS)
        *event =
            (struct kernel_event){*match, .count = 1, .first_time = record->time, .past = !log->caught_up};
    else if (event->count)
        event->count++;
    event->last_seconds = record->uptime_seconds;
    /* An old line's pid may be another's by now. */
    if (event->count && match->pid > 0 && !*event->match.job && (log->caught_up || tree->is_copy)) {
        char *job = login_job_in_cgroup(tree_value(tree, "proc/%d/cgroup", match->pid));
        snprintf(event->match.job, sizeof(event->match.job), "%s", job ? job : "");
        free(job);
    }
}

static void keep_line(struct kernel_log *log, const struct kernel_record *record)
{
    struct kernel_record *kept =
        log->lines.count == LINES_KEPT ? vec_remove_at(&log->lines, 0) : mem_new(1, sizeof(*kept));
    *kept = *record;
    vec_push(&log->lines, kept);
}

/* "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT". Programs can write records too, but not as facility 0. */
static const char *parse_record(const char *line, const struct kernel_log *log,
                                const struct collect_context *context, struct kernel_record *record)
{
    int64_t numbers[3];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = leading_number(line);
        line += strspn(line, "0123456789");
        if (numbers[i] < 0 || *line++ != ',')
            return NULL;
    }
    const char *text = strchr(line, ';');
    int64_t now = time(NULL);
    if (!text || numbers[0] >> 3)
        return NULL;
    record->sequence = numbers[1] % (INT64_C(1) << 52);
    record->uptime_seconds = numbers[2] / 1000000;
    record->time = log->caught_up            ? now
                   : context->boot_time <= 0 ? -1
                                             : context->boot_time % INT32_MAX + record->uptime_seconds;
    record->time = record->time < now ? record->time : now;
    record->severity = SEVERITY_OK;
    size_t length = text_cut_length(++text, LINE_BYTES);
    memcpy(record->text, text, length);
    record->text[length] = '\0';
    return text;
}

static void judge_record(struct kernel_log *log, const char *text, struct kernel_record *record,
                         struct collect_context *context)
{
    struct kernel_match match;
    if (!kernel_patterns_match(&log->patterns, text, &match))
        return;
    if (match.ends)
        end_faults(log, &match, &context->out);
    if (match.verdict >= LINE_WATCH || match.repeats)
        add_to_fault(log, &match, record);
    if (match.verdict && match.verdict < LINE_WATCH && record->sequence >= log->told_sequence)
        add_to_event(log, &match, record, &context->tree);
    record->severity = severity_of(match.verdict);
    log->changed = true;
    log->gpu_news |= log->caught_up && match.verdict >= LINE_WARNING && text_equal(match.rule, "gpu-fault");
    log->server_news |= *match.server != '\0';
}

/* An earlier agent has seen faults whose lines the kernel may have dropped since. */
static void recall_faults(struct kernel_log *log, int64_t oldest_sequence, struct collect_context *context)
{
    log->started = true;
    if (log->boot_id < 0)
        return;
    log->told_sequence = leading_number(map_get(&context->memos, TOLD_MEMO));
    map_each (entry, &context->memos) {
        struct kernel_record record;
        const char *text = text_starts_with(entry->key, FAULT_MEMO)
                               ? parse_record(entry->value, log, context, &record)
                               : NULL;
        if (text && record.sequence < oldest_sequence)
            judge_record(log, text, &record, context);
    }
}

struct log_reading {
    struct kernel_log *log;
    struct collect_context *context;
    /* The lines are wanted only to be shown. */
    bool again;
};

static bool take_line(void *context, char *line)
{
    struct log_reading *reading = context;
    struct kernel_log *log = reading->log;
    struct kernel_record record;
    struct kernel_match match;
    const char *text = parse_record(line, log, reading->context, &record);
    if (!text || (reading->again && record.sequence > log->last_sequence))
        return true;
    if (reading->again) {
        record.severity =
            kernel_patterns_match(&log->patterns, text, &match) ? severity_of(match.verdict) : SEVERITY_OK;
    } else {
        if (!log->started)
            recall_faults(log, record.sequence, reading->context);
        judge_record(log, text, &record, reading->context);
        log->last_sequence = record.sequence;
    }
    if (log->keeps_lines)
        keep_line(log, &record);
    return true;
}

/* Returns how many reads gave something. */
static size_t read_records(int fd, struct buf *pending, struct log_reading *reading)
{
    char bytes[RECORD_BYTES];
    size_t reads = 0;
    for (; reads < READS_AT_ONCE; reads++) {
        ssize_t got = read(fd, bytes, sizeof(bytes));
        if (got < 0 && errno == EPIPE)
            reading->log->lost_lines += reading->log->caught_up;
        else if (got <= 0)
            break;
        else if (message_feed(pending, bytes, (size_t)got, take_line, reading) != FEED_OK)
            buf_truncate(pending, 0);
    }
    return reads;
}

static void read_new(struct kernel_log *log, struct collect_context *context)
{
    size_t reads =
        read_records(log->fd, &log->pending, &(struct log_reading){.log = log, .context = context});
    if (!log->started)
        recall_faults(log, INT64_MAX, context);
    log->caught_up |= reads < READS_AT_ONCE;
    log->read_at = !reads || (log->is_file && reads < READS_AT_ONCE)
                       ? 0
                       : monotonic_seconds() + (reads < READS_AT_ONCE ? STORM_PAUSE_SECONDS : 0);
}

static int open_device(const struct tree *tree)
{
    return openat(tree->root_fd, "dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
}

static void open_log(struct kernel_log *log, struct collect_context *context)
{
    struct stat status;
    int64_t boot_id = system_boot_id(&context->tree);
    if (log->started && (boot_id < 0 || boot_id != log->boot_id)) {
        map_free(&log->faults, free);
        map_free(&log->events, free);
        log->told_sequence = 0;
        log->changed = true;
    }
    log->boot_id = boot_id;
    log->fd = open_device(&context->tree);
    log->open = log->fd >= 0;
    log->problem = log->open ? NULL : errno == ENOENT ? "there is no /dev/kmsg" : "the kernel log needs root";
    log->caught_up = false;
    if (log->open && fstat(log->fd, &status) == 0) {
        log->is_file = !S_ISCHR(status.st_mode);
        /* Containers are given /dev/null or a console in its place. */
        if (!log->is_file && status.st_rdev != (1 << 8 | 11)) {
            close_log(log);
            log->problem = "/dev/kmsg is not the kernel's log here";
        }
    }
}

static bool was_replaced(const struct kernel_log *log, struct tree *tree)
{
    struct stat status;
    return log->is_file &&
           (fstat(log->fd, &status) != 0 || !status.st_nlink ||
            status.st_size < lseek(log->fd, 0, SEEK_CUR) || system_boot_id(tree) != log->boot_id);
}

static void recall_lines(struct kernel_log *log, struct collect_context *context)
{
    struct buf pending = {0};
    int fd = open_device(&context->tree);
    if (fd < 0)
        return;
    log->caught_up = false;
    read_records(fd, &pending, &(struct log_reading){.log = log, .context = context, .again = true});
    log->caught_up = true;
    buf_free(&pending);
    close(fd);
}

static void report_fault(struct kernel_log *log, const char *key, const struct kernel_fault *fault)
{
    static const char *const severities[] = {SEVERITY_NAMES}, *const remedies[] = {REMEDY_NAMES};
    const struct kernel_match *match = &fault->match;
    struct report *report = &log->fault_report;
    report_row(report, KIND_FAULT);
    report_key(report, FAULT_KEY, key);
    report_text(report, FAULT_PATTERN, match->name);
    report_text(report, FAULT_RULE, match->rule);
    report_text(report, FAULT_SEVERITY, severities[severity_of(match->verdict)]);
    report_text(report, FAULT_MEANING, match->meaning);
    report_text(report, FAULT_REMEDY, remedies[match->remedy]);
    report_text(report, FAULT_DEVICE, match->device);
    report_text(report, FAULT_SERVER, match->server);
    report_text(report, FAULT_SERIAL, map_get(&log->patterns.serials, match->device));
    report_int(report, FAULT_COUNT, fault->count);
    report_text(report, FAULT_LINE, fault->worst.text);
    report_int(report, FAULT_FIRST_TIME, fault->first.time);
    report_int(report, FAULT_LAST_TIME, fault->last_time);
    report_int(report, FAULT_UPTIME, fault->first.uptime_seconds);
    report_int(report, FAULT_MARK, fault->last_sequence);
}

static void report_faults(struct kernel_log *log, struct buf *out)
{
    map_each (entry, &log->faults) {
        struct kernel_fault *fault = entry->value;
        if (fault->match.verdict < LINE_WATCH)
            continue;
        report_fault(log, entry->key, fault);
        if (!fault->remembered)
            leave_memo(entry->key, &fault->worst, out);
        fault->remembered = true;
    }
    report_end(&log->fault_report, KIND_FAULT, out);
}

static void tell_event(const struct kernel_event *event, struct buf *out)
{
    const struct kernel_match *match = &event->match;
    buf_puts(out, "kernel-event");
    message_add_pairs(out,
                      (const char *[]){"pattern", match->name, "rule", match->rule, "meaning", match->meaning,
                                       "device", match->device, "job", match->job, NULL});
    message_add_int(out, "application", match->verdict == LINE_APPLICATION);
    message_add_int(out, "count", event->count);
    if (event->past)
        message_add_int(out, "time", event->first_time);
    buf_puts(out, "\n");
}

static void tell_events(struct kernel_log *log, struct buf *out)
{
    bool told = false;
    map_each (entry, &log->events) {
        struct kernel_event *event = entry->value;
        if (event->count)
            tell_event(event, out);
        told |= event->count > 0;
        event->count = 0;
    }
    if (told) {
        char sequence[24];
        snprintf(sequence, sizeof(sequence), "%lld", (long long)log->last_sequence + 1);
        report_memo(out, TOLD_MEMO, sequence);
    }
}

static void report_lines(struct kernel_log *log, struct buf *out)
{
    static const char *const severities[] = {SEVERITY_NAMES};
    vec_each (const struct kernel_record *, record, &log->lines) {
        report_row(&log->line_report, KIND_KERNEL_LINE);
        report_key_int(&log->line_report, KERNEL_LINE_ID, record->sequence % INT32_MAX);
        report_int(&log->line_report, KERNEL_LINE_TIME, record->time);
        report_text(&log->line_report, KERNEL_LINE_SEVERITY, severities[record->severity]);
        report_text(&log->line_report, KERNEL_LINE_TEXT, record->text);
    }
    report_end(&log->line_report, KIND_KERNEL_LINE, out);
}

void kernel_log_sample(struct kernel_log *log, struct collect_context *context)
{
    bool wants_lines = context->settings.kernel_lines;
    if (log->open && was_replaced(log, &context->tree))
        close_log(log);
    if (!log->open && (!log->problem || context->tree.is_copy))
        open_log(log, context);
    if (wants_lines != log->keeps_lines) {
        vec_free_all(&log->lines);
        log->keeps_lines = wants_lines;
        if (wants_lines && log->caught_up)
            recall_lines(log, context);
    }
    if (log->open)
        read_new(log, context);
    if (log->changed || !log->fault_report.pass) {
        report_faults(log, &context->out);
        tell_events(log, &context->out);
    }
    log->changed = false;
    report_lines(log, &context->out);
    report_unchecked(&log->gap_report, "kernel-fault",
                     log->lost_lines ? "a storm pushed some lines out of the kernel's buffer unread"
                                     : log->problem);
    report_end(&log->gap_report, KIND_NONE, &context->out);
}

void kernel_log_prepare_poll(const struct kernel_log *log, struct pollfd *entry, double *wake_at)
{
    *entry = (struct pollfd){.fd = log->open && !log->is_file && log->read_at == 0 ? log->fd : -1,
                             .events = POLLIN};
    if (log->open && log->read_at > 0 && log->read_at < *wake_at)
        *wake_at = log->read_at;
}

void kernel_log_attend(struct kernel_log *log, const struct pollfd *entry, struct collect_context *context)
{
    if (log->open && (entry->revents || (log->read_at > 0 && monotonic_seconds() >= log->read_at)))
        read_new(log, context);
}

bool kernel_log_misses_server(const struct kernel_log *log, const char *server)
{
    map_each (entry, &log->faults)
        if (text_equal(((const struct kernel_fault *)entry->value)->match.server, server))
            return true;
    return false;
}
