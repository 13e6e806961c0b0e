/* A node, one of its sockets, and a login on it. */
#include "details/detail.h"
#include "views/view.h"

#include "base/text.h"
#include "model/findings.h"

#include <stdlib.h>

static const struct column socket_columns[] = {
    {"socket", "SOCKET", .field = SOCKET_ID},
    {"cpus", "CPUS", .field = SOCKET_CPUS, .priority = 3},
    {"min", "MIN", .field = SOCKET_MHZ_MIN, .priority = 1},
    {"mhz", "MHz", .field = SOCKET_MHZ_MEAN},
    {"max", "MAX", .field = SOCKET_MHZ_MAX, .priority = 1},
    {"nominal", "NOMINAL", .field = SOCKET_MHZ_NOMINAL, .priority = 2},
    {"load", "LOAD", .field = SOCKET_LOAD, .bar = true},
    {"throttles", "THROTTLES", .field = SOCKET_THROTTLES, .priority = 4},
    {"driver", "DRIVER", .field = SOCKET_DRIVER, .priority = 5},
    {"governor", "GOVERNOR", .field = SOCKET_GOVERNOR},
    {0},
};

static const struct column binding_columns[] = {
    {"cpus", "CPUS", .field = BINDING_CPU_LIST},
    {"processes", "BUSY PROCESSES", .field = BINDING_PROCESSES},
    {"user", "USER", .field = BINDING_USER, .priority = 1},
    {"command", "COMMAND", .field = BINDING_COMMAND},
    {"pids", "PIDS", .field = BINDING_PIDS, .min_width = 8, .priority = 2},
    {0},
};

static const struct column zombie_columns[] = {
    {"count", "COUNT", .field = ZOMBIE_COUNT},
    {"command", "COMMAND", .field = ZOMBIE_COMMAND},
    {"user", "USER", .field = ZOMBIE_USER, .priority = 1},
    {"pid", "PARENT PID", .field = ZOMBIE_PARENT_PID},
    {"parent", "PARENT", .field = ZOMBIE_PARENT},
    {0},
};

static const struct column site_check_columns[] = {
    {"name", "CHECK", .field = SITE_CHECK_NAME},
    {"result", "RESULT", .field = SITE_CHECK_RESULT},
    {"seen", "SEEN", .field = SITE_CHECK_SEEN, .optional = true},
    {0},
};

static const struct column unchecked_columns[] = {
    {"rule", "RULE", .field = UNCHECKED_RULE},
    {"reason", "WHY NOT", .field = UNCHECKED_REASON},
    {0},
};

static const enum field login_facts[] = {
    SESSION_ACTIVITY, SESSION_IDLE,       SESSION_CPU,        SESSION_TTY,       SESSION_PID,
    SESSION_ORIGIN,   SESSION_LOGIN_TIME, SESSION_INPUT_TIME, SESSION_WORK_TIME, SESSION_JOB,
    SESSION_COMMAND,  SESSION_PROCESSES,  SESSION_SURVIVORS,  FIELD_NONE};

void detail_add_section(struct page *page, const char *heading, const struct row *row, const char *prefix)
{
    struct buf facts = {0};

    detail_facts(&facts, row, prefix);
    if (facts.length)
        page_heading(page, "%s", heading);
    page_facts(page, &facts);
}

static void add_scheduler_state(struct buf *facts, const struct row *node)
{
    const char *state = row_text(node, NODE_BATCH_STATE), *native = row_text(node, NODE_BATCH_NATIVE);

    if (row_state(node, NODE_BATCH_STATE) == VALUE_UNSUPPORTED)
        buf_puts(facts, "Scheduler\toutside it\n");
    if (!state)
        return;
    buf_puts(facts, "Scheduler\t");
    value_add(facts, node, NODE_BATCH_STATE);
    if (native && !text_equal(native, state))
        styled_printf(facts, ROLE_DIM, " (%s)", native);
    buf_puts(facts, "\n");
}

static void add_overview(struct page *page, const struct row *node)
{
    static const enum field list[] = {NODE_BATCH_REASON, NODE_REACH,        NODE_REACH_SINCE,
                                      NODE_REACH_DETAIL, NODE_TRANSPORT,    NODE_TRANSPORT_NOTE,
                                      NODE_AGENT_LACKS,  NODE_MEMORY_TOTAL, NODE_MEMORY_USED,
                                      NODE_BOOT_TIME,    FIELD_NONE};
    struct buf facts = {0};

    add_scheduler_state(&facts, node);
    detail_listed_facts(&facts, node, list);
    page_facts(page, &facts);
}

/* Of one socket, or with NULL of all. */
static void add_cores(struct page *page, const struct row *node, const struct row *socket)
{
    enum {
        CORE_WIDTH = 26
    };
    int across = int_clamp((page->width + 2) / CORE_WIDTH, 1, 6), count = 0;
    struct buf grid = {0};

    row_each_child (core, node, KIND_CORE) {
        if (socket && row_int(core, CORE_SOCKET) != row_int(socket, SOCKET_ID))
            continue;
        buf_separate(&grid, count++ % across ? "\t" : "\n");
        styled_printf(&grid, ROLE_DIM, "%3d\t", (int)row_int(core, CORE_ID));
        value_add(&grid, core, CORE_MHZ);
        buf_puts(&grid, "\t");
        value_add_bar(&grid, core, CORE_LOAD);
    }
    if (!count)
        return;
    buf_puts(&grid, "\n");
    page_heading(page, "Each CPU's MHz and load");
    page_grid(page, &grid, "rrrrrrrrrrrrrrrrrr");
}

static void add_pci_link(struct buf *facts, const struct row *hca, enum field width, enum field speed)
{
    char *rate = mem_printf("%g", (double)row_int(hca, speed) / 1000);

    buf_puts(facts, "x");
    value_add(facts, hca, width);
    buf_puts(facts, " at ");
    value_add_as(facts, hca, speed, ROLE_TEXT, rate);
    free(rate);
}

/* What ibstat and ibv_devinfo show. */
static void add_hca(struct page *page, const struct row *hca)
{
    struct buf facts = {0};

    page_heading(page, "HCA %s", row_string(hca, HCA_NAME));
    detail_facts(&facts, hca, "");
    if (value_exists(hca, HCA_PCI_WIDTH)) {
        buf_puts(&facts, "PCIe\t");
        add_pci_link(&facts, hca, HCA_PCI_WIDTH, HCA_PCI_SPEED);
        buf_puts(&facts, " GT/s; the card can do ");
        add_pci_link(&facts, hca, HCA_PCI_MAX_WIDTH, HCA_PCI_MAX_SPEED);
        buf_puts(&facts, "\n");
    }
    page_facts(page, &facts);
    row_each_child (port, hca, KIND_HCA_PORT) {
        page_heading(page, "HCA %s, port %d", row_string(hca, HCA_NAME), (int)row_int(port, HCA_PORT_NUMBER));
        detail_facts(&facts, port, "");
        page_facts(page, &facts);
    }
}

static void add_links(struct page *page, const struct row *node)
{
    struct vec ports = {0};

    for (const struct row *device = node_first_device(node); device; device = device_next_of_node(device)) {
        row_each_child (port, device, KIND_PORT)
            vec_push(&ports, port);
    }
    detail_add_table(page, "Links", ports_view.tables[0]->columns, &ports);
}

static void add_limits(struct page *page, const struct row *node)
{
    static const struct {
        const char *label;
        enum field login, daemon;
    } limits[] = {{"Locked memory", NODE_LOGIN_MEMLOCK, NODE_DAEMON_MEMLOCK},
                  {"Stack", NODE_LOGIN_STACK, NODE_DAEMON_STACK},
                  {"Open files", NODE_LOGIN_FILES, NODE_DAEMON_FILES}};
    const char *daemon = row_text(node, NODE_DAEMON);
    struct buf grid = {0};

    if (row_state(node, NODE_LOGIN_FILES) == VALUE_UNKNOWN && !daemon)
        return;
    styled_text(&grid, ROLE_TITLE, "Limits");
    styled_text(&grid, ROLE_DIM, "\tSSH login");
    styled_printf(&grid, ROLE_DIM, "\t%s", daemon ? daemon : "no batch daemon");
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        buf_puts(&grid, "\n");
        styled_text(&grid, ROLE_DIM, limits[i].label);
        buf_puts(&grid, "\t");
        value_add_limit(&grid, node, limits[i].login);
        buf_puts(&grid, "\t");
        if (daemon)
            value_add_limit(&grid, node, limits[i].daemon);
    }
    buf_puts(&grid, "\n");
    buf_puts(&page->text, "\n");
    page_grid(page, &grid, "");
}

static void add_node_findings(struct page *page, const struct row *node)
{
    struct vec findings = {0};

    findings_on_node(row_model(node), row_string(node, NODE_NAME), &findings);
    detail_add_findings(page, &findings);
}

void preview_of_node(struct page *page, const struct row *node)
{
    struct vec rows = {0};

    vec_push(&rows, (void *)node);
    detail_add_table(page, "Node", nodes_view.tables[0]->columns, &rows);
    detail_add_children(page, "Sockets", socket_columns, node, KIND_SOCKET);
    detail_add_children(page, "Logins", sessions_view.tables[0]->columns, node, KIND_SESSION);
}

void detail_of_node(struct page *page, const struct row *node)
{
    page_heading(page, "Node %s%s", row_string(node, NODE_NAME),
                 row_is(node, NODE_LOCAL, 1) ? " (this host)" : "");
    add_overview(page, node);
    add_node_findings(page, node);
    detail_add_jobs(page, node);
    detail_add_children(page, "Sockets", socket_columns, node, KIND_SOCKET);
    add_cores(page, node, NULL);
    detail_add_children(page, "Where busy processes are bound", binding_columns, node, KIND_BINDING);
    detail_add_children(page, "GPUs", gpus_view.tables[0]->columns, node, KIND_GPU);
    add_links(page, node);
    detail_add_children(page, "Logins", sessions_view.tables[0]->columns, node, KIND_SESSION);
    row_each_child (hca, node, KIND_HCA)
        add_hca(page, hca);
    detail_add_health(page, node);
    add_limits(page, node);
    detail_add_children(page, "Zombies", zombie_columns, node, KIND_ZOMBIE);
    detail_add_children(page, "Site checks", site_check_columns, node, KIND_SITE_CHECK);
    detail_add_children(page, "Checks that could not run", unchecked_columns, node, KIND_UNCHECKED);
    detail_add_section(page, "System", node, "system.");
    detail_add_section(page, "Agent", node, "agent.");
}

void detail_of_socket(struct page *page, const struct row *socket)
{
    const struct row *node = row_parent(socket);
    struct buf facts = {0};

    page_heading(page, "Socket %d of %s", (int)row_int(socket, SOCKET_ID), row_string(node, NODE_NAME));
    detail_facts(&facts, socket, "");
    page_facts(page, &facts);
    add_cores(page, node, socket);
    add_node_findings(page, node);
    detail_add_children(page, "Sockets of this node", socket_columns, node, KIND_SOCKET);
    detail_add_children(page, "Where busy processes are bound", binding_columns, node, KIND_BINDING);
}

void detail_of_session(struct page *page, const struct row *session)
{
    const struct row *node = row_parent(session);
    struct vec findings = {0};
    struct buf facts = {0};

    page_heading(page, "Login of %s on %s", row_string(session, SESSION_USER), row_string(node, NODE_NAME));
    detail_listed_facts(&facts, session, login_facts);
    page_facts(page, &facts);
    if (row_is(session, SESSION_OWN, 1))
        page_labelled(page, "Note", "This fabtop runs in it.");
    if (row_is(session, SESSION_HOLDS_JOB, 1))
        page_labelled(page, "Note", "It runs salloc, srun, qsub or mpirun, whose job would end with it.");
    model_each (finding, row_model(node), KIND_FINDING)
        if (row_is(finding, FINDING_PID, row_int(session, SESSION_PID)) &&
            text_equal(row_text(finding, FINDING_NODE), row_text(node, NODE_NAME)))
            vec_push(&findings, finding);
    detail_add_findings(page, &findings);
    detail_add_jobs(page, node);
}
