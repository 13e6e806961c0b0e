/* The latency and bandwidth probes: perftest's server on the first of two nodes, and its client on the other.
 */
#include "actions/probe/perftest_output.h"
#include "actions/probe/probe.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>

extern const struct action latency_action;

enum {
    SERVER,
    CLIENT,
    /* Above perftest's own 18515, where someone may be testing by hand. */
    FIRST_TCP_PORT = 18516,
    TCP_PORTS = 1000,
    TIME_LIMIT_SECONDS = 90,
    LOW_BANDWIDTH_PERCENT = 80,
};

/* perftest's own tolerance between CPUs. */
static const double frequency_tolerance = 1.02;

struct pair {
    struct perftest_output outputs[2];
    /* The client has its result, so whatever becomes of the server is no fault. */
    bool measured;
};

static const char *program_of(const struct plan *plan)
{
    return plan->action == &latency_action ? "ib_write_lat" : "ib_write_bw";
}

static struct plan_target *target_at(const struct plan *plan, size_t index)
{
    return plan->targets.items[index];
}

static const struct row *active_port(const struct row *node)
{
    const struct row *ethernet = NULL;
    row_each_child (hca, node, KIND_HCA) {
        row_each_child (port, hca, KIND_HCA_PORT) {
            if (!row_is(port, HCA_PORT_STATE, LINK_ACTIVE))
                continue;
            if (text_equal(row_text(port, HCA_PORT_LINK_LAYER), "InfiniBand"))
                return port;
            ethernet = ethernet ? ethernet : port;
        }
    }
    return ethernet;
}

/* A target's `frozen_text` is its HCA. */
static void freeze_port(struct plan *plan, struct plan_target *target)
{
    const struct row *port = active_port(model_node(plan->live->model, target->node));
    if (!port) {
        plan_add_note(plan, SEVERITY_WARNING, P_HOST " shows no active RDMA port", target->node);
        return;
    }
    target->frozen_text = mem_strdup(row_text(port, HCA_PORT_HCA));
    target->frozen.perftest.hca_port = row_int(port, HCA_PORT_NUMBER);
    if (row_known(port, HCA_PORT_WIDTH) && row_known(port, HCA_PORT_SPEED))
        target->frozen.perftest.bytes_per_second =
            (int64_t)(1e9 / 8 *
                      link_data_gbps((unsigned)row_int(port, HCA_PORT_WIDTH),
                                     (unsigned)row_int(port, HCA_PORT_SPEED)));
}

static bool plan_pair(struct plan *plan, const struct vec *rows, struct error *error)
{
    if (!probe_plan(plan, rows, error))
        return false;
    if (plan->targets.count != 2)
        return error_set(error, "%s runs between exactly two nodes, not %zu", program_of(plan),
                         plan->targets.count);
    int64_t tcp_port = FIRST_TCP_PORT + wall_clock_ms() % TCP_PORTS;
    vec_each (struct plan_target *, target, &plan->targets) {
        target->frozen.perftest.tcp_port = tcp_port;
        freeze_port(plan, target);
    }
    return true;
}

static void add_argv(const struct plan *plan, size_t side, struct vec *argv)
{
    const struct plan_target *target = target_at(plan, side);
    vec_push_copy(argv, program_of(plan));
    if (target->frozen_text) {
        vec_push_copy(argv, "-d");
        vec_push_copy(argv, target->frozen_text);
        vec_push_copy(argv, "-i");
        vec_push(argv, mem_printf("%d", (int)target->frozen.perftest.hca_port));
    }
    vec_push_copy(argv, "-p");
    vec_push(argv, mem_printf("%d", (int)target->frozen.perftest.tcp_port));
}

static bool describe(struct plan *plan, struct error *error)
{
    for (size_t side = SERVER; side <= CLIENT; side++) {
        struct vec argv = {0};
        struct buf command = {0};
        add_argv(plan, side, &argv);
        text_add_command(&command, &argv);
        if (side == CLIENT)
            buf_printf(&command, " " P_HOST, target_at(plan, SERVER)->node);
        plan_add_command(plan, "on " P_HOST ": %s", target_at(plan, side)->node, buf_text(&command));
        buf_free(&command);
        vec_free_all(&argv);
    }
    return probe_check_jobs(plan, error);
}

static void begin(struct probe_run *run)
{
    run->state = mem_new(1, sizeof(struct pair));
}

static void release(struct probe_run *run)
{
    free(run->state);
}

static double arguments(const struct probe_node *node, struct vec *pairs)
{
    struct vec argv = {0};
    add_argv(node->run->plan, node->index, &argv);
    if (node->index == CLIENT)
        vec_push_copy(&argv, target_at(node->run->plan, SERVER)->node);
    vec_each (char *, word, &argv) {
        vec_push_copy(pairs, "word");
        vec_push(pairs, word);
    }
    vec_free(&argv);
    vec_push_copy(pairs, "client");
    vec_push_copy(pairs, node->index == CLIENT ? "1" : "0");
    return TIME_LIMIT_SECONDS;
}

static void on_progress(struct probe_node *node, const struct message *progress)
{
    const char *line = message_get(progress, "line");
    if (line)
        perftest_read_line(&((struct pair *)node->run->state)->outputs[node->index], line);
}

/* Neither side waits for one that has gone. */
static void on_end(struct probe_node *node)
{
    struct pair *pair = node->run->state;
    struct probe_node *other = &node->run->nodes[!node->index];
    if (node->index == CLIENT) {
        pair->measured = pair->outputs[CLIENT].has_result && !node->failure;
        if (!pair->measured)
            probe_fail(node, "%s printed no result that can be read", program_of(node->run->plan));
    }
    if ((node->failure || node->index == CLIENT) && !other->ended)
        probe_fail(other, "stopped, because it failed on " P_HOST, node->target->node);
}

/* Adds what the CPU data shows, if the node's CPUs disagree as perftest judges it. */
static void explain_node(const struct row *node, struct buf *text)
{
    struct buf sockets = {0};
    double lowest = INFINITY, highest = 0, low, high;
    row_each_child (socket, node, KIND_SOCKET) {
        if (!row_real(socket, SOCKET_MHZ_MIN, &low) || !row_real(socket, SOCKET_MHZ_MAX, &high))
            continue;
        lowest = fmin(lowest, low);
        highest = fmax(highest, high);
        buf_separate(&sockets, ", ");
        buf_printf(&sockets, "socket %d at %.0f", (int)row_int(socket, SOCKET_ID), low);
        if (high > low)
            buf_printf(&sockets, " to %.0f", high);
        buf_puts(&sockets, " MHz");
        if (row_text(socket, SOCKET_GOVERNOR))
            buf_printf(&sockets, " (%s)", row_text(socket, SOCKET_GOVERNOR));
    }
    if (highest > lowest * frequency_tolerance)
        buf_printf(text, " " P_HOST " runs %s.", row_text(node, NODE_NAME), buf_text(&sockets));
    buf_free(&sockets);
}

static void explain_frequency(struct probe_run *run, bool infinite)
{
    struct buf seen = {0};
    vec_each (const struct plan_target *, target, &run->plan->targets) {
        const struct row *node = model_node(run->plan->live->model, target->node);
        if (node)
            explain_node(node, &seen);
    }
    probe_remark(run, SEVERITY_WARNING,
                 "%s: perftest turns CPU cycles into time, and needs all CPUs of a node at one frequency.%s "
                 "Set every CPU's governor to performance, and probe again.",
                 infinite ? "The result is inf" : "Conflicting CPU frequency values",
                 seen.length ? buf_text(&seen) : " The CPUs agree now, or show no frequency.");
    buf_free(&seen);
}

static void report_measurement(struct probe_node *client, const struct perftest_output *output)
{
    const struct plan *plan = client->run->plan;
    double link = fmin((double)target_at(plan, SERVER)->frozen.perftest.bytes_per_second,
                       (double)target_at(plan, CLIENT)->frozen.perftest.bytes_per_second);
    double percent = link > 0 ? 100 * output->bytes_per_second / link : 0;
    bool bandwidth = output->table == PERFTEST_BANDWIDTH,
         low = bandwidth && link > 0 && percent < LOW_BANDWIDTH_PERCENT;
    struct buf text = {0};
    if (bandwidth)
        buf_puts(&text, units_bit_rate(output->bytes_per_second).text);
    else
        buf_printf(&text, "%.2f µs typical, %.2f to %.2f", output->typical_us, output->min_us,
                   output->max_us);
    if (output->p99_us > 0)
        buf_printf(&text, ", 99%% under %.2f", output->p99_us);
    buf_printf(&text, ", with %s-byte messages to " P_HOST, units_count((uint64_t)output->message_bytes).text,
               target_at(plan, SERVER)->node);
    if (link <= 0)
        buf_puts(&text, "; the link's rate is unknown");
    else if (bandwidth)
        buf_printf(&text, ": %.0f%% of the link's %s", percent, units_bit_rate(link).text);
    else
        buf_printf(&text, ", on a link of %s", units_bit_rate(link).text);
    probe_result(client, low ? SEVERITY_WARNING : SEVERITY_OK, "%s", buf_text(&text));
    if (low)
        probe_remark(client->run, SEVERITY_WARNING,
                     "That is low. Look at the HCAs' PCIe links, and at errors and congestion on the path.");
    buf_free(&text);
}

static void conclude(struct probe_run *run)
{
    const struct pair *pair = run->state;
    const struct perftest_output *output = &pair->outputs[CLIENT];
    struct probe_node *server = &run->nodes[SERVER], *client = &run->nodes[CLIENT];
    if (pair->measured)
        mem_replace(&server->failure, NULL);
    if (!server->failure)
        plan_progress(run->plan, server->target, "served " P_HOST, client->target->node);
    if (pair->measured && output->infinite)
        probe_fail(client, "%s gave inf, not a measurement", program_of(run->plan));
    else if (pair->measured)
        report_measurement(client, output);
    if (output->infinite || output->conflict || pair->outputs[SERVER].conflict)
        explain_frequency(run, output->infinite);
}

static const struct probe_kind perftest_kind = {
    .request = "probe-perftest",
    .parallel = 2,
    .begin = begin,
    .release = release,
    .arguments = arguments,
    .on_progress = on_progress,
    .on_end = on_end,
    .conclude = conclude,
};

const struct action latency_action = {
    "probe-latency",
    "Probe: latency between two tagged nodes",
    PROBE_HOOKS(plan_pair, describe),
    .data = &perftest_kind,
};

const struct action bandwidth_action = {
    "probe-bandwidth",
    "Probe: bandwidth between two tagged nodes",
    PROBE_HOOKS(plan_pair, describe),
    .data = &perftest_kind,
};
