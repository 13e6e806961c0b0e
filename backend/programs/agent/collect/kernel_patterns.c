#include "programs/agent/collect/kernel_patterns.h"

#include "base/text.h"
#include "base/words.h"
#include "programs/agent/collect/login_identity.h"
#include "programs/agent/collect/pci_path.h"

#include <ctype.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PROCESS_NAME_BYTES = 15,
    SERIAL_LIMIT = 128,
    MCE_UNCORRECTED_BIT = 61,
};

/* One line while it is matched. */
struct log_line {
    struct kernel_patterns *patterns;
    struct kernel_match *match;
    /* What follows the part that the pattern has matched, and the last number in that part. */
    const char *rest, *number;
};

struct kernel_pattern {
    const char *name, *driver, *text, *rule;
    enum line_verdict verdict;
    enum remedy remedy;
    const char *meaning;
    /* Optional: reads the rest of the line, and changes the match. */
    void (*refine)(struct log_line *line);
    unsigned repeats, apart_seconds, within_seconds;
    enum line_verdict repeated;
    const char *ends;
    bool softens;
    /* For an Xid. */
    int64_t first, last;
};

struct site_pattern {
    char *name;
    bool has_expression, has_verdict;
    regex_t expression;
    enum line_verdict verdict;
};

static void copy_span(char *out, size_t size, const char *text, size_t length)
{
    snprintf(out, size, "%.*s", (int)(length < size ? length : size - 1), text);
}

static void become(struct log_line *line, const char *name, enum line_verdict verdict, enum remedy remedy,
                   const char *meaning)
{
    if (name)
        copy_span(line->match->name, sizeof(line->match->name), name, strlen(name));
    line->match->verdict = verdict;
    line->match->remedy = remedy;
    line->match->meaning = meaning;
}

/* Users choose the name of a process, so what follows it is looked for from the end. */
static const char *find_last(const char *text, const char *word)
{
    const char *last = NULL;
    for (const char *at = text; (at = strstr(at, word)); at++)
        last = at;
    return last;
}

static void read_nvlink_xid(struct log_line *line)
{
    const char *fatal = find_last(line->rest, " Fatal "), *harmless = find_last(line->rest, " Nonfatal ");
    if (harmless && (!fatal || harmless > fatal))
        become(line, NULL, LINE_EVENT, REMEDY_LOOK, "had an NVLink error that was not fatal");
    else if (!fatal)
        become(line, NULL, LINE_WARNING, REMEDY_LOOK, "had an NVLink error");
}

static void read_recovery_xid(struct log_line *line)
{
    const char *action = strrchr(line->rest, '(');
    if (action && text_starts_with(action, "(None)")) {
        line->match->verdict = LINE_IGNORED;
        line->match->ends = "xid-";
    } else if (action && strstr(action, "Reboot Required")) {
        become(line, NULL, LINE_CRITICAL, REMEDY_REBOOT, "asks for a reboot");
    } else if (action && strstr(action, "Reset Required")) {
        become(line, NULL, LINE_CRITICAL, REMEDY_RESET_GPU, "asks for a reset");
    }
}

static void read_sxid(struct log_line *line)
{
    int64_t code = leading_number(line->number);
    bool fatal_to_board =
        code == 10003 || code == 12020 || code == 22003 || code == 22011 || (code >= 23001 && code <= 23017);
    snprintf(line->match->name, sizeof(line->match->name), "sxid-%lld", (long long)code);
    if (!text_starts_with(line->rest, "Fatal,") && !text_starts_with(line->rest, "Non-fatal,"))
        return;
    if (code == 10004)
        become(line, NULL, LINE_WARNING, REMEDY_COOLING, "is too hot");
    else if (code == 10005)
        line->match->ends = "sxid-10004";
    else if (*line->rest == 'F' || fatal_to_board)
        become(line, NULL, LINE_CRITICAL, REMEDY_REBOOT, "had a fatal error");
    else
        become(line, NULL, LINE_EVENT, REMEDY_LOOK, "had an error that was not fatal");
}

static void note_gpu(struct log_line *line)
{
    memcpy(line->patterns->last_gpu, line->match->device, sizeof(line->patterns->last_gpu));
}

static void note_serial(struct log_line *line)
{
    struct map *serials = &line->patterns->serials;
    if (serials->count < SERIAL_LIMIT)
        free(map_put(serials, *line->match->device ? line->match->device : line->patterns->last_gpu,
                     mem_strndup(line->number, (size_t)(line->rest - line->number))));
}

static void need_a_count(struct log_line *line)
{
    if (leading_number(line->number) == 0)
        line->match->verdict = LINE_IGNORED;
}

static void note_report(struct log_line *line)
{
    line->patterns->report_verdict = text_starts_with(line->rest, "fatal")         ? LINE_CRITICAL
                                     : text_starts_with(line->rest, "recoverable") ? LINE_WARNING
                                     : text_starts_with(line->rest, "corrected")   ? LINE_EVENT
                                                                                   : LINE_IGNORED;
    line->patterns->report_of_pcie = false;
}

static void read_report_section(struct log_line *line)
{
    enum line_verdict verdict = line->patterns->report_verdict;
    line->patterns->report_of_pcie = text_starts_with(line->rest, "PCIe");
    if (line->patterns->report_of_pcie) {
        line->match->rule = "pcie";
        become(line, "firmware-pcie", verdict, REMEDY_RESEAT, "the firmware reported a PCIe error");
    } else if (text_starts_with(line->rest, "memory") && verdict >= LINE_WARNING) {
        line->match->rule = "memory-errors";
        become(line, "firmware-memory", LINE_CRITICAL, REMEDY_MEMORY,
               "the firmware reported an uncorrected memory error");
    } else {
        line->match->verdict = verdict;
    }
}

static void read_report_device(struct log_line *line)
{
    if (line->patterns->report_of_pcie && line->patterns->report_verdict >= LINE_WARNING)
        line->match->verdict = line->patterns->report_verdict;
    line->patterns->report_of_pcie = false;
}

static void read_dimm(struct log_line *line)
{
    const char *label = strstr(line->rest, "on "), *end = label ? strstr(label, " (") : NULL;
    for (const char *later; end && (later = strstr(label + 1, " on ")) && later < end;)
        label = later + 1;
    if (end && end > label + 3)
        copy_span(line->match->device, sizeof(line->match->device), label + 3, (size_t)(end - label - 3));
}

static void read_machine_check(struct log_line *line)
{
    if (strtoull(line->rest, NULL, 16) >> MCE_UNCORRECTED_BIT & 1)
        become(line, "mce-uncorrected", LINE_CRITICAL, REMEDY_MEMORY, "an uncorrected machine check");
}

/* A loop device holds a user's image, and drives without a disc give errors in health. */
static void weigh_disk(struct log_line *line)
{
    const char *device = line->match->device;
    if (text_starts_with(device, "loop") || text_starts_with(device, "nbd"))
        line->match->verdict = text_starts_with(line->match->name, "fs-") ? LINE_WATCH : LINE_IGNORED;
    else if (text_starts_with(device, "sr") || text_starts_with(device, "fd"))
        line->match->verdict = LINE_IGNORED;
}

static void read_oom_job(struct log_line *line)
{
    const char *start = strstr(line->rest, ",task_memcg=");
    start = start ? start + 1 : line->rest - 1;
    char *cgroup = mem_strndup(start, strcspn(start, ","));
    /* Users can name the groups under their own. */
    char *job = strstr(cgroup, "/user@") ? NULL : login_job_in_cgroup(cgroup);
    if (job)
        copy_span(line->match->job, sizeof(line->match->job), job, strlen(job));
    free(job);
    free(cgroup);
}

static void read_oom_victim(struct log_line *line)
{
    const char *end = find_last(line->rest, ") total-vm:"), *owner = find_last(line->rest, "UID:");
    char name[PROCESS_NAME_BYTES + 1];
    copy_span(name, sizeof(name), line->rest, end ? (size_t)(end - line->rest) : 0);
    if (end && owner > end && leading_number(owner + strlen("UID:")) == 0 &&
        list_has_word("slurmd pbs_mom munged mmfsd beegfs-helperd", name))
        become(line, "oom-daemon", LINE_CRITICAL, REMEDY_REBOOT,
               "the node ran out of memory, and killed a daemon");
}

static void read_xid(struct log_line *line);

static const struct kernel_pattern PATTERNS[] = {
#define PATTERN(name_, driver_, text_, rule_, verdict_, remedy_, ...) \
    {name_, driver_, text_, rule_, LINE_##verdict_, REMEDY_##remedy_, .meaning = __VA_ARGS__},
#define XID(...)
#include "programs/agent/collect/kernel_patterns.def"
};

static const struct kernel_pattern XIDS[] = {
#define PATTERN(...)
#define XID(first_, last_, verdict_, remedy_, ...) \
    {.first = first_, .last = last_, .verdict = LINE_##verdict_, REMEDY_##remedy_, __VA_ARGS__},
#include "programs/agent/collect/kernel_patterns.def"
};

static void apply(const struct kernel_pattern *pattern, struct log_line *line)
{
    struct kernel_match *match = line->match;
    become(line, pattern->name, pattern->verdict, pattern->remedy, pattern->meaning);
    match->repeats = pattern->repeats;
    match->apart_seconds = pattern->apart_seconds;
    match->within_seconds = pattern->within_seconds;
    match->repeated = pattern->repeated;
    match->ends = pattern->ends;
    match->softens = pattern->softens;
    if (pattern->refine)
        pattern->refine(line);
}

/* "PCI:0000:91:00): 79, pid=123, name=python, ...". MIG adds to the address, and old drivers leave out
 * "PCI:". */
static void read_xid(struct log_line *line)
{
    struct kernel_match *match = line->match;
    const char *at = line->rest + (text_starts_with(line->rest, "PCI:") ? strlen("PCI:") : 0);
    const char *end = pci_read_address(at, match->device) ? strstr(at, "): ") : NULL;
    int64_t code = end ? leading_number(end + 3) : -1;
    if (code < 0) {
        match->verdict = LINE_IGNORED;
        return;
    }
    line->rest = end + 3 + strspn(end + 3, "0123456789");
    snprintf(match->name, sizeof(match->name), "xid-%lld", (long long)code);
    if (text_starts_with(line->rest, ", pid="))
        match->pid = (int)(leading_number(line->rest + strlen(", pid=")) % INT32_MAX);
    match->meaning = "logged an error of no known meaning";
    for (size_t i = 0; i < COUNT_OF(XIDS); i++)
        if (code >= XIDS[i].first && code <= XIDS[i].last)
            apply(&XIDS[i], line);
}

static size_t take_placeholder(char kind, const char *text, struct log_line *line)
{
    struct kernel_match *match = line->match;
    size_t length = kind == 'd' ? strspn(text, "0123456789") : strcspn(text, kind == 's' ? " " : " ,:)");
    if (kind == 'a')
        return pci_read_address(text, match->device);
    if (kind == 'd')
        line->number = text;
    else if (kind == 's')
        copy_span(match->server, sizeof(match->server), text, length);
    else
        copy_span(match->device, sizeof(match->device), text, length);
    return length;
}

/* After a mismatch only the last star takes more, which is enough and keeps the work linear for each. */
static bool fits(const char *pattern, const char *text, struct log_line *line)
{
    const char *after_star = NULL, *star_text = NULL;
    while (*pattern) {
        size_t length = *pattern == '%' ? take_placeholder(pattern[1], text, line) : *pattern == *text;
        if (*pattern == '*') {
            after_star = ++pattern;
            star_text = text;
        } else if (length) {
            pattern += 1 + (*pattern == '%');
            text += length;
        } else if (after_star && *star_text) {
            pattern = after_star;
            text = ++star_text;
        } else {
            return false;
        }
    }
    line->rest = text;
    return true;
}

static bool skip(const char **text, const char *pattern)
{
    struct kernel_match unused;
    struct log_line line = {.match = &unused};
    if ((*pattern != '%' && **text != *pattern) || !fits(pattern, *text, &line))
        return false;
    *text = line.rest;
    return true;
}

/* Some lines start with the name of a process, and go on with more that its user chose, such as a file name.
 */
static bool starts_with_process_name(const char *text)
{
    static const char *const sequels[] = {"[%d]",    " invoked oom-killer", ": page allocation ", ": vmalloc",
                                          " (%d): ", " (%d) used greatest", "/%d: potentially"};
    for (int bytes = 0; bytes <= PROCESS_NAME_BYTES && *text; bytes++) {
        for (size_t i = 0; strchr("[ :/", *text) && i < COUNT_OF(sequels); i++)
            if (skip(&text, sequels[i]))
                return true;
        text += text_starts_with(text, "\\x") && text[2] && text[3] ? 4 : 1;
    }
    return false;
}

/* Takes "mlx5_core 0000:5c:00.0 ib0: function:299:(pid 7): " and the like off the text. */
static const char *strip_prefixes(const char *text, char *driver, size_t size, char *device)
{
    static const char *const prefixes[] = {"amdgpu: ",
                                           "AER: ",
                                           "{%d}",
                                           "[drm] ",
                                           "watchdog: ",
                                           "NMI watchdog: ",
                                           "blk_update_request: ",
                                           "print_req_error: ",
                                           "[drm:%w [amdgpu]] "};
    size_t word = strcspn(text, " :"),
           address = text[word] == ' ' ? pci_read_address(text + word + 1, device) : 0;
    const char *rest = text + word + 1 + address;
    *driver = '\0';
    if (address && (skip(&rest, ": ") || skip(&rest, " %w: "))) {
        copy_span(driver, size, text, word);
        text = rest;
    } else if (text_starts_with(text, "nvme nvme") && strchr(text, ':')) {
        copy_span(driver, size, text, word);
        copy_span(device, size, text + word + 1, strcspn(text + word + 1, ":"));
        text = strchr(text, ':');
        skip(&text, ": ");
    } else {
        *device = '\0';
        if (text_starts_with(text, "amdgpu: ") || text_starts_with(text, "[drm:amdgpu_"))
            copy_span(driver, size, "amdgpu", strlen("amdgpu"));
    }
    bool of_mlx5 = text_starts_with(text, "mlx5_");
    if (skip(&text, "%w:%d:(pid %d): ") && of_mlx5 && !*driver)
        copy_span(driver, size, "mlx5_core", strlen("mlx5_core"));
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        skip(&text, prefixes[i]);
    return text + (text_starts_with(text, "*ERROR* ") ? strlen("*ERROR* ") : 0);
}

static bool match_built_in(struct log_line *line, const char *text)
{
    char driver[sizeof(line->match->device)], device[sizeof(driver)];
    text = strip_prefixes(text, driver, sizeof(driver), device);
    for (const struct kernel_pattern *pattern = PATTERNS; pattern < PATTERNS + COUNT_OF(PATTERNS);
         pattern++) {
        if ((*pattern->text != *text && *pattern->text != '*') ||
            (pattern->driver && (*pattern->driver ? !text_equal(driver, pattern->driver) : !*driver)))
            continue;
        memcpy(line->match->device, device, sizeof(device));
        *line->match->server = '\0';
        if (fits(pattern->text, text, line)) {
            line->match->rule = pattern->rule;
            apply(pattern, line);
            return true;
        }
    }
    return false;
}

bool kernel_patterns_match(struct kernel_patterns *patterns, const char *text, struct kernel_match *match)
{
    struct log_line line = {.patterns = patterns, .match = match};
    regmatch_t place;
    *match = (struct kernel_match){.rule = "kernel-fault"};
    vec_each (const struct site_pattern *, site, &patterns->site) {
        if (site->has_expression && regexec(&site->expression, text, 1, &place, 0) == 0 && place.rm_so == 0) {
            become(&line, site->name, site->verdict, REMEDY_LOOK, NULL);
            return !starts_with_process_name(text);
        }
    }
    if (starts_with_process_name(text) || !match_built_in(&line, text))
        return false;
    vec_each (const struct site_pattern *, site, &patterns->site) {
        if (!site->has_expression && site->has_verdict && text_equal(site->name, match->name) &&
            (match->verdict || text_equal(match->name, "xid-45"))) {
            match->verdict = site->verdict;
            match->repeats = 0;
        }
    }
    return match->verdict || match->ends;
}

bool kernel_patterns_has(const char *name, struct vec *names)
{
    static const char *const made[] = {"firmware-memory", "oom-daemon", "xid-79", "sxid-20034"};
    const char *code = text_starts_with(name, "xid-")    ? name + 4
                       : text_starts_with(name, "sxid-") ? name + 5
                                                         : NULL;
    int64_t number;
    for (size_t i = 0; i < COUNT_OF(made); i++)
        vec_push(names, (void *)made[i]);
    for (size_t i = 0; i < COUNT_OF(PATTERNS); i++)
        if (*PATTERNS[i].meaning && PATTERNS[i].refine != read_xid)
            vec_push(names, (void *)PATTERNS[i].name);
    return (code && *code != '0' && isdigit((unsigned char)*code) && text_to_int(code, &number)) ||
           vec_has_text(names, name);
}

void kernel_patterns_add(struct kernel_patterns *patterns, const struct message *message)
{
    static const char *const verdicts[] = {[LINE_IGNORED] = "ignore",
                                           [LINE_EVENT] = "event",
                                           [LINE_WATCH] = "watch",
                                           [LINE_WARNING] = "warning",
                                           [LINE_CRITICAL] = "critical"};
    const char *name = message_get(message, "name"), *expression = message_get(message, "matches");
    struct site_pattern *site = mem_new(1, sizeof(*site));
    site->verdict = LINE_WARNING;
    for (enum line_verdict verdict = LINE_IGNORED; verdict <= LINE_CRITICAL; verdict++) {
        if (verdicts[verdict] && text_equal(verdicts[verdict], message_get(message, "severity"))) {
            site->verdict = verdict;
            site->has_verdict = true;
        }
    }
    site->has_expression = expression && *expression;
    if (!name || (site->has_expression && regcomp(&site->expression, expression, REG_EXTENDED) != 0)) {
        free(site);
        return;
    }
    site->name = mem_strdup(name);
    vec_push(&patterns->site, site);
}

void kernel_patterns_free(struct kernel_patterns *patterns)
{
    vec_each (struct site_pattern *, site, &patterns->site) {
        if (site->has_expression)
            regfree(&site->expression);
        free(site->name);
    }
    vec_free_all(&patterns->site);
    map_free(&patterns->serials, free);
}
