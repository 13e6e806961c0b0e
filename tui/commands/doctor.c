/* fabtop doctor: takes one real snapshot, and says which sources work from here and how to mend the others.
 */
#include "command.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "model/subnets.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Last, because term.h defines a macro for every capability's name. */
#include <curses.h>
#include <term.h>

enum verdict {
    VERDICT_OK,
    /* Left out, or it could not be checked. */
    VERDICT_SKIP,
    VERDICT_WARN,
    VERDICT_FAIL,
};

struct diagnosis {
    const struct config *config;
    const struct model *model;
    struct buf text;
    unsigned failures;
};

enum {
    SMALL_COLUMNS = 80,
    SMALL_ROWS = 24,
    TEXT_COLUMN = 22,
};

static const struct {
    const char *problem, *fix;
} reach_advice[] = {
    [REACH_CONNECTING] = {"still connecting", "Try again with more samples (-n)."},
    [REACH_UNRESOLVED] = {"name unknown",
                          "Add the name to DNS, to /etc/hosts, or as a HostName in ssh_config."},
    [REACH_REFUSED] = {"connection refused", "Start sshd there, or give its Port in ssh_config."},
    [REACH_TIMEOUT] = {"no answer", "Check the node's power and network, or leave it out with -x."},
    [REACH_HOST_KEY] = {"host key not trusted",
                        "Compare the key's fingerprint with the node's own, then put it in known_hosts."},
    [REACH_AUTH] = {"login refused",
                    "Put your public key in authorized_keys there, or load yours with ssh-add, "
                    "until 'ssh -o BatchMode=yes NODE true' works."},
    [REACH_AGENT_FAILED] = {"the agent did not start",
                            "Install fabtop-agent there, and name it with agent_path in the config."},
    [REACH_SILENT] = {"the agent stopped answering", "Look for a hung file system or heavy swapping there."},
};

/* Frees the text. */
static void add_line(struct diagnosis *report, const char *verdict, const char *subject, char *text)
{
    struct buf clean = {0};
    char *indent = mem_printf("%*s", TEXT_COLUMN, "");

    buf_printf(&report->text, "%-4s  %-14s  ", verdict, subject);
    text_add_clean(&clean, text, strlen(text));
    text_add_wrapped(&report->text, buf_text(&clean), SMALL_COLUMNS - 1 - TEXT_COLUMN, indent);
    buf_puts(&report->text, "\n");
    buf_free(&clean);
    free(indent);
    free(text);
}

PRINTF_LIKE(4, 5)
static void say(struct diagnosis *report, enum verdict verdict, const char *subject, const char *format, ...)
{
    static const char *const names[] = {"ok", "skip", "WARN", "FAIL"};

    add_line(report, names[verdict], subject, mem_format_arguments(format));
    report->failures += verdict == VERDICT_FAIL;
}

static void say_fix(struct diagnosis *report, const char *fix)
{
    if (*fix)
        add_line(report, "", "", mem_printf("Fix: %s", fix));
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static const struct row *find_source(const struct diagnosis *report, const char *name)
{
    return model_find(report->model, KIND_SOURCE, KEY(.text = {name}));
}

/* Says what is wrong with a source in its own words. True if there is nothing to say. */
static bool check_source(struct diagnosis *report, const char *name, const char *subject)
{
    const struct row *source = find_source(report, name);
    const char *problem = row_text(source, SOURCE_PROBLEM);

    if (row_is(source, SOURCE_STATUS, STATUS_OK))
        return true;
    if (!source || row_is(source, SOURCE_STATUS, STATUS_OFF))
        say(report, VERDICT_SKIP, subject, "%s", problem ? problem : "left out");
    else
        say(report, row_is(source, SOURCE_STATUS, STATUS_DEGRADED) ? VERDICT_WARN : VERDICT_FAIL, subject,
            "%s", problem ? problem : "no answer yet");
    say_fix(report, row_string(source, SOURCE_FIX));
    return false;
}

static void check_subnet_manager(struct diagnosis *report, const struct row *subnet)
{
    static const char subject[] = "Subnet manager";
    const char *name = subnet_name(subnet);
    bool found = false;

    if (!row_known(subnet, SUBNET_FIELD(subnet, SWEEP_SECONDS))) {
        say(report, VERDICT_SKIP, subject, "cannot be checked without umad access");
        return;
    }
    model_each (finding, report->model, KIND_FINDING) {
        if (!text_equal(row_text(finding, FINDING_RULE), "subnet-manager") ||
            (name && text_starts_with(row_string(finding, FINDING_WHERE), "subnet ") &&
             !text_equal(row_string(finding, FINDING_WHERE) + strlen("subnet "), name)))
            continue;
        bool fatal = row_is(finding, FINDING_SEVERITY, SEVERITY_CRITICAL) ||
                     !row_known(subnet, SUBNET_FIELD(subnet, SM_NAME));
        say(report, fatal ? VERDICT_FAIL : VERDICT_WARN, subject, "%s", row_string(finding, FINDING_MESSAGE));
        say_fix(report, row_string(finding, FINDING_NEXT_STEP));
        found = true;
    }
    if (found)
        return;
    if (row_known(subnet, SUBNET_FIELD(subnet, SM_NAME))) {
        say(report, VERDICT_OK, subject, "master on %s", row_string(subnet, SUBNET_FIELD(subnet, SM_NAME)));
        return;
    }
    say(report, VERDICT_FAIL, subject, "no master answers");
    say_fix(report, "Start opensm on one host, or enable the subnet manager of a managed switch.");
}

static void check_fabric(struct diagnosis *report)
{
    static const char subject[] = "umad access";

    subnet_each (subnet, report->model) {
        size_t ports = 0;

        model_each (port, report->model, KIND_PORT)
            ports += port_subnet(port) == subnet;
        if (!subnet_name(subnet) && check_source(report, "fabric", subject))
            say(report, VERDICT_OK, subject, "swept %zu ports of %zu devices", ports,
                model_count(report->model, KIND_DEVICE));
        else if (subnet_name(subnet) &&
                 check_source(report, row_string(subnet, SUBNET_SOURCE), row_string(subnet, SUBNET_SOURCE)))
            say(report, VERDICT_OK, subject, "swept %zu ports of the subnet %s", ports, subnet_name(subnet));
        check_subnet_manager(report, subnet);
    }
}

/* One line for all the nodes that fail alike, with the first one's cause. */
static void check_reach(struct diagnosis *report, enum reach reach)
{
    struct vec names = {0};
    const char *detail = NULL;
    size_t denied = 0;

    model_each (node, report->model, KIND_NODE) {
        if (!row_is(node, NODE_REACH, reach) || node_planned_absence(node))
            continue;
        vec_push_copy(&names, row_string(node, NODE_NAME));
        denied += reach == REACH_AUTH && row_is(node, NODE_ACCOUNT_DENIED, true);
        detail = detail ? detail : row_text(node, NODE_REACH_DETAIL);
    }
    if (names.count > 0) {
        char *hosts = hostlist_fold(&names);

        say(report, VERDICT_FAIL, "SSH", "%s: %s", hosts, reach_advice[reach].problem);
        if (detail)
            add_line(report, "", "", mem_strdup(detail));
        if (denied)
            say_fix(report, ACCOUNT_DENIED_FIX);
        if (denied < names.count)
            say_fix(report, reach_advice[reach].fix);
        free(hosts);
    }
    vec_free_all(&names);
}

static void check_nodes(struct diagnosis *report)
{
    size_t reached = 0, local = 0;
    unsigned failures = report->failures;

    model_each (node, report->model, KIND_NODE) {
        local += row_is(node, NODE_TRANSPORT, TRANSPORT_LOCAL);
        reached += row_is(node, NODE_REACH, REACH_OK) && !row_is(node, NODE_TRANSPORT, TRANSPORT_LOCAL);
    }
    if (reached > 0)
        say(report, VERDICT_OK, "SSH", "agents answer on %zu node%s", reached, plural(reached));
    for (enum reach reach = REACH_CONNECTING; reach < COUNT_OF(reach_advice); reach++)
        if (reach != REACH_OK)
            check_reach(report, reach);
    bool some_failed = report->failures > failures;
    /* Its problem is then only that no node answers. Any other lies on this host, and is said as well. */
    if (some_failed && reached + local == 0 &&
        row_is(find_source(report, "nodes"), SOURCE_STATUS, STATUS_DEGRADED))
        return;
    if (!check_source(report, "nodes", "SSH") || some_failed || reached > 0)
        return;
    say(report, VERDICT_SKIP, "SSH", "no node to dial%s", local > 0 ? " beside this host" : "");
    say_fix(report, "Name the nodes with -w, or with extra_nodes in the config.");
}

static void check_scheduler(struct diagnosis *report)
{
    const char *name = row_string(model_cluster(report->model), CLUSTER_SCHEDULER);
    size_t jobs = model_count(report->model, KIND_JOB), nodes = 0;

    if (!check_source(report, "scheduler", "Scheduler"))
        return;
    model_each (node, report->model, KIND_NODE)
        nodes += row_known(node, NODE_BATCH_STATE);
    if (nodes == 0) {
        say(report, VERDICT_WARN, "Scheduler", "%s answers, but knows none of the watched nodes", name);
        say_fix(report, "Give -w the names that the scheduler uses, or leave -w out.");
        return;
    }
    say(report, VERDICT_OK, "Scheduler", "%s answers, with %zu watched node%s and %zu job%s", name, nodes,
        plural(nodes), jobs, plural(jobs));
}

static void check_state_folder(struct diagnosis *report)
{
    static const char subject[] = "State folder";
    char *folder;
    struct error error;

    if (!session_check_state_folder(report->config, &folder, &error)) {
        say(report, VERDICT_FAIL, subject, "cannot write %s", error.text);
        say_fix(report,
                "Mend that, or set state_dir in the config to a folder that you may write. It keeps the "
                "error history and the audit log.");
    } else if (!find_source(report, "history") || check_source(report, "history", subject)) {
        say(report, VERDICT_OK, subject, "%s", folder);
    }
    free(folder);
}

static bool locale_is_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    bool utf8 = locale && strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;

    if (locale)
        freelocale(locale);
    return utf8;
}

static void check_terminal_comfort(struct diagnosis *report, const char *name, int colours)
{
    struct winsize size = {0};
    bool utf8 = locale_is_utf8();
    bool sized = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 || ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0;

    say(report, VERDICT_OK, "Terminal", "%s, %d colours, %s", name, colours > 0 ? colours : 0,
        utf8 ? "UTF-8" : "ASCII");
    if (!utf8) {
        say(report, VERDICT_WARN, "Terminal", "the locale is not UTF-8, so graphs are drawn in ASCII");
        say_fix(report, "Set LANG=C.UTF-8, and unset LC_ALL.");
    }
    if (sized && size.ws_col > 0 && (size.ws_col < SMALL_COLUMNS || size.ws_row < SMALL_ROWS)) {
        say(report, VERDICT_WARN, "Terminal", "the window is %ux%u, so columns are left out", size.ws_col,
            size.ws_row);
        say_fix(report, "Make it at least 80x24.");
    }
}

static void check_terminal(struct diagnosis *report)
{
    const char *name = getenv("TERM");
    int cause;

    if (!isatty(STDIN_FILENO) && !isatty(STDOUT_FILENO)) {
        say(report, VERDICT_SKIP, "Terminal", "there is none; only the console and replay need one");
        say_fix(report, "For the console over ssh, use ssh -t. In scripts, use fabtop snapshot.");
        return;
    }
    bool known = name && setupterm(name, STDOUT_FILENO, &cause) == OK;
    if (known && tigetstr("cup")) {
        check_terminal_comfort(report, name, tigetnum("colors"));
    } else {
        say(report, VERDICT_FAIL, "Terminal", "TERM=%s %s", name ? name : "",
            known ? "cannot move the cursor" : "is not in the terminfo database");
        say_fix(report, "Set TERM=xterm-256color, or install the package ncurses-term.");
    }
    if (known)
        del_curterm(cur_term);
}

static int examine(const struct config *config, const struct model *model)
{
    struct diagnosis report = {.config = config, .model = model};

    check_fabric(&report);
    check_nodes(&report);
    check_scheduler(&report);
    check_state_folder(&report);
    check_terminal(&report);
    if (report.failures > 0)
        buf_printf(&report.text, "\n%u check%s failed. fabtop still runs, with the sources that work.\n",
                   report.failures, plural(report.failures));

    int status = command_print(&report.text);
    buf_free(&report.text);
    return report.failures > 0 ? EXIT_FAILED : status;
}

static int send_test_alerts(const struct config *config)
{
    struct diagnosis report = {.config = config};
    struct error error;

    vec_each (const struct config_section *, alert, &config->sections) {
        if (!text_equal(alert->kind, "alert"))
            continue;
        if (session_test_alert(uv_default_loop(), alert, &error))
            say(&report, VERDICT_OK, "Alert", "%s: its command took the test; see that it arrived",
                alert->name);
        else
            say(&report, VERDICT_FAIL, "Alert", "%s: %s", alert->name, error.text);
    }
    if (!report.text.length)
        say(&report, VERDICT_FAIL, "Alert", "the config has no [alert NAME], so nobody would be told");
    int status = command_print(&report.text);
    buf_free(&report.text);
    return report.failures ? EXIT_FAILED : status;
}

static int run(const struct config *config, char **operands UNUSED)
{
    if (config->send_test_alert)
        return send_test_alerts(config);
    /* It judges no fault, so it does not wait for any. */
    struct config own = *config;

    own.samples = config->samples ? config->samples : 2;
    /* It is about what works from here. */
    own.server = "none";
    return command_with_state(&own, examine);
}

const struct command doctor_command = {
    .name = "doctor",
    .help = "Say which sources work from here, and how to mend the others",
    .bit = FOR_DOCTOR,
    .run = run,
};
