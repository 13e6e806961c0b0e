#include "programs/agent/collect/checks.h"

#include "base/text.h"
#include "programs/agent/collect/hcas.h"
#include "programs/agent/collect/run.h"

#include <errno.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEEN_LIMIT = 200,
    VERBS_TIMEOUT_SECONDS = 10,
    KILL_GRACE_SECONDS = 1,
};

struct site_check {
    /* First, so that the work leads here. */
    struct work work;
    char *key;
    char *name, *file, *command, *matches, *equals;
    double timeout_seconds;
};

static char *copy_word(const struct message *message, const char *key)
{
    const char *value = message_get(message, key);
    return mem_strdup(value && *value ? value : NULL);
}

static void say(struct collect_context *context, enum kind kind, const char *const *pairs)
{
    buf_puts(&context->out, wire_kinds[kind].name);
    message_add_pairs(&context->out, pairs);
    buf_puts(&context->out, "\n");
}

static void conclude(const struct site_check *check, struct collect_context *context, const char *result,
                     const char *seen)
{
    char *start = mem_strndup(seen, text_cut_length(seen, SEEN_LIMIT));
    say(context, KIND_SITE_CHECK,
        (const char *[]){wire_field(SITE_CHECK_NAME)->name, check->name, wire_field(SITE_CHECK_RESULT)->name,
                         result, wire_field(SITE_CHECK_SEEN)->name, start, NULL});
    free(start);
}

static void compare(const struct site_check *check, struct collect_context *context, const char *text)
{
    char *copy = mem_strdup(text);
    const char *trimmed = text_trim(copy);
    bool passed = !check->equals || text_equal(trimmed, check->equals);
    regex_t pattern;
    if (check->matches && regcomp(&pattern, check->matches, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0) {
        conclude(check, context, "not-run", "the agent cannot compile the pattern");
    } else {
        if (check->matches) {
            passed = passed && regexec(&pattern, trimmed, 0, NULL, 0) == 0;
            regfree(&pattern);
        }
        conclude(check, context, passed ? "passed" : "failed",
                 passed     ? ""
                 : *trimmed ? trimmed
                            : "(nothing)");
    }
    free(copy);
}

static void check_copied_file(const struct site_check *check, struct collect_context *context)
{
    const char *text = tree_read(&context->tree, "%s", check->file + strspn(check->file, "/"));
    if (text)
        compare(check, context, text);
    else
        conclude(check, context, "not-run", "the sysroot does not have the file");
}

/* Through cat, so that a hung mount costs no more than the timeout. */
static void check_file(const struct site_check *check, struct collect_context *context)
{
    struct run_result result;
    struct error error;
    if (run_command((const char *[]){"cat", "--", check->file, NULL}, NULL, check->timeout_seconds, &result,
                    &error))
        compare(check, context, buf_text(&result.output));
    else if (result.status > 0 && !tree_has(&context->tree, "%s", check->file) && errno == ENOENT)
        conclude(check, context, "failed", "the file is missing");
    else
        conclude(check, context, result.timed_out ? "failed" : "not-run", error.text);
    run_result_free(&result);
}

static void check_command(const struct site_check *check, struct collect_context *context)
{
    struct vec words = {0};
    struct run_result result = {.status = -1};
    struct error error = {"there is no command"};
    if (text_split_words(check->command, &words, &error) && words.count &&
        run_command((const char *const *)words.items, NULL, check->timeout_seconds, &result, &error))
        compare(check, context, buf_text(&result.output));
    else
        conclude(check, context, result.status > 0 || result.timed_out ? "failed" : "not-run", error.text);
    run_result_free(&result);
    vec_free_all(&words);
}

static void run_site_check(struct work *work, struct collect_context *context)
{
    const struct site_check *check = (struct site_check *)work;
    if (check->file)
        (context->tree.is_copy ? check_copied_file : check_file)(check, context);
    else if (context->tree.is_copy || !check->command)
        conclude(check, context, "not-run", "no command runs with a sysroot");
    else
        check_command(check, context);
}

/* Its command could not be killed, in this run or an earlier one. */
static void fail_stuck_check(struct work *work, struct collect_context *context)
{
    if (work->lateness == HUNG)
        conclude((struct site_check *)work, context, "failed", "no answer: it is stuck in the kernel");
}

static void report_mtu(struct collect_context *context, const char *hca, const char *port, const char *field,
                       const char *line)
{
    char mtu[24];
    snprintf(mtu, sizeof(mtu), "%lld", (long long)label_number(line, field));
    if (hca && port && mtu[0] != '-' && tree_has(&context->tree, HCA_FOLDER "/%s/ports/%s", hca, port))
        say(context, KIND_HCA_PORT,
            (const char *[]){wire_field(HCA_PORT_HCA)->name, hca, wire_field(HCA_PORT_NUMBER)->name, port,
                             field, mtu, NULL});
}

/* Lists the HCAs that ibv_devinfo opened, and reports their MTUs, which sysfs lacks. */
static void read_devinfo(struct collect_context *context, char *output, struct vec *opened)
{
    const char *hca = NULL, *port = NULL;
    for (char *line; (line = text_next_line(&output));) {
        line = text_trim(line);
        if (label_find(line, "hca_id")) {
            hca = label_find(line, "hca_id");
            vec_push_copy(opened, hca);
        } else if (label_find(line, "port")) {
            port = label_find(line, "port");
        }
        report_mtu(context, hca, port, wire_field(HCA_PORT_MTU)->name, line);
        report_mtu(context, hca, port, wire_field(HCA_PORT_MAX_MTU)->name, line);
    }
}

static const char *known_complaint(const char *said)
{
    if (strstr(said, "does not support the kernel ABI") || strstr(said, "Kernel ABI version"))
        return "the verbs library does not support the kernel's ABI";
    if (strstr(said, "no userspace device-specific driver"))
        return "the verbs library has no driver for it";
    return NULL;
}

/* Many Ethernet cards offer an RDMA device that nobody uses, so only an InfiniBand one has to work. */
static const char *verbs_fault(struct collect_context *context, const char *hca, const char *said)
{
    const char *complaint = known_complaint(said);
    if (complaint && strstr(said, hca))
        return complaint;
    if (text_equal(tree_value(&context->tree, HCA_FOLDER "/%s/ports/1/link_layer", hca), "Ethernet"))
        return NULL;
    return complaint ? complaint : "ibv_devinfo cannot open it";
}

static void judge_devinfo(struct collect_context *context, const struct vec *hcas, const char *said)
{
    struct vec opened = {0};
    char *copy = mem_strdup(said);
    read_devinfo(context, copy, &opened);
    vec_each (const char *, hca, hcas) {
        const char *fault = vec_has_text(&opened, hca) ? NULL : verbs_fault(context, hca, said);
        if (tree_has(&context->tree, HCA_FOLDER "/%s/.", hca))
            say(context, KIND_HCA,
                (const char *[]){wire_field(HCA_NAME)->name, hca, wire_field(HCA_VERBS_FAULT)->name,
                                 fault ? fault : "", NULL});
    }
    free(copy);
    vec_free_all(&opened);
}

/* Returns why it gives no evidence, or NULL. A sosreport has the output saved. */
static const char *ask_devinfo(struct collect_context *context, struct buf *said, bool *hung)
{
    if (context->tree.is_copy) {
        const char *saved = tree_read(&context->tree, "sos_commands/infiniband/ibv_devinfo");
        buf_puts(said, saved ? saved : "");
        return said->length ? NULL
                            : "the verbs libraries are left out: the sysroot has no ibv_devinfo output";
    }
    struct run_result result;
    struct error error;
    run_command((const char *[]){"ibv_devinfo", NULL}, NULL, VERBS_TIMEOUT_SECONDS, &result, &error);
    buf_printf(said, "%s\n%s", buf_text(&result.output), buf_text(&result.errors));
    run_result_free(&result);
    *hung = result.timed_out;
    if (!result.started)
        return "the verbs libraries are left out: ibv_devinfo is not installed";
    if (result.status < 0)
        return "the verbs libraries are left out: ibv_devinfo did not finish";
    if (result.status != 0 && !known_complaint(said->data) && !tree_has(&context->tree, "dev/infiniband"))
        return "the verbs libraries are left out: there is no /dev/infiniband";
    return NULL;
}

/* Its output is buffered, so nothing tells which card it waits for. One finding says enough. */
static void report_hung_verbs(struct collect_context *context)
{
    struct vec hcas = {0};
    if (tree_list(&context->tree, &hcas, HCA_FOLDER) && hcas.count)
        say(context, KIND_HCA,
            (const char *[]){wire_field(HCA_NAME)->name, hcas.items[0], wire_field(HCA_VERBS_FAULT)->name,
                             "ibv_devinfo does not finish: this card, another, or their driver hangs", NULL});
    vec_free_all(&hcas);
}

static void fail_stuck_verbs(struct work *work, struct collect_context *context)
{
    if (work->lateness == HUNG)
        report_hung_verbs(context);
}

static void run_verbs_check(struct work *work UNUSED, struct collect_context *context)
{
    struct vec hcas = {0};
    struct buf said = {0};
    tree_list(&context->tree, &hcas, HCA_FOLDER);
    bool hung = false;
    const char *gap = hcas.count ? ask_devinfo(context, &said, &hung) : NULL;
    if (hung)
        report_hung_verbs(context);
    if (hcas.count && !gap)
        judge_devinfo(context, &hcas, buf_text(&said));
    say(context, KIND_UNCHECKED,
        (const char *[]){wire_field(UNCHECKED_RULE)->name, "driver-mismatch",
                         wire_field(UNCHECKED_REASON)->name, gap ? gap : "", NULL});
    buf_free(&said);
    vec_free_all(&hcas);
}

void checks_add(struct checks *checks, const struct message *message)
{
    static const struct work_ops ops = {run_site_check, .late = fail_stuck_check};
    struct site_check *check = mem_new(1, sizeof(*check));
    check->name = copy_word(message, "name");
    check->file = copy_word(message, "file");
    check->command = copy_word(message, "command");
    check->matches = copy_word(message, "matches");
    check->equals = copy_word(message, "equals");
    check->timeout_seconds = message_real(message, "timeout", 5);
    check->key = mem_printf("check %s", check->name ? check->name : "");
    double deadline = check->timeout_seconds + KILL_GRACE_SECONDS;
    check->work = (struct work){&ops, NULL, check->key, deadline, deadline, .keeps_deadline = true};
    vec_push(&checks->site, check);
}

void checks_free(struct checks *checks)
{
    vec_each (struct site_check *, check, &checks->site) {
        free(check->key);
        free(check->name);
        free(check->file);
        free(check->command);
        free(check->matches);
        free(check->equals);
    }
    vec_free_all(&checks->site);
}

void checks_start_if_due(struct checks *checks, struct supervisor *supervisor)
{
    static const struct work_ops ops = {run_verbs_check, .late = fail_stuck_verbs};
    struct collect_context *context = supervisor->context;
    struct vec hcas = {0};
    if (context->now < checks->due_at)
        return;
    checks->due_at = context->now + context->settings.check_seconds;
    if (!checks->verbs.ops)
        checks->verbs = (struct work){&ops, NULL, "verbs", VERBS_TIMEOUT_SECONDS + KILL_GRACE_SECONDS,
                                      .hung_seconds = VERBS_TIMEOUT_SECONDS + KILL_GRACE_SECONDS};
    if (tree_list(&context->tree, &hcas, HCA_FOLDER) && hcas.count)
        supervisor_start(supervisor, &checks->verbs);
    else
        buf_puts(&context->out, "unchecked rule=driver-mismatch reason=\n");
    vec_free_all(&hcas);
    vec_each (struct site_check *, check, &checks->site)
        supervisor_start(supervisor, &check->work);
}
