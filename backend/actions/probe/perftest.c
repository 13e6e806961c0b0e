/* The probes between nodes: perftest's server on one of each pair, and its client on the other. Latency and
 * bandwidth test one port of each node, one way. The load tests every port, for a while, each way. */
#include "actions/probe/frequencies.h"
#include "actions/probe/pairing.h"
#include "base/text.h"
#include "base/units.h"
#include "model/phrase.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

extern const struct action latency_action, load_action;

enum {
    /* Above perftest's own 18515, where someone may be testing by hand. */
    FIRST_TCP_PORT = 18516,
    TCP_PORTS = 1000,
    TIME_LIMIT_SECONDS = 90,
    LOW_BANDWIDTH_PERCENT = 80,
};

struct tournament {
    /* Of struct tested_port. */
    struct vec ports;
    /* For each node in this round: its port or NULL, and what it has printed. */
    struct tested_port **active;
    struct perftest_output *outputs;
    size_t round;
    bool reversed, infinite, conflict;
};

static const char *program_of(const struct plan *plan)
{
    return plan->action == &latency_action ? "ib_write_lat" : "ib_write_bw";
}

static struct plan_target *target_of(const struct plan *plan, const struct tested_port *port)
{
    return plan->targets.items[port->node];
}

/* In bytes a second or microseconds; 0 for none. */
static double limit_of(const struct plan *plan)
{
    return strtod(plan_input(plan, "limit"), NULL) * (plan->action == &latency_action ? 1 : 1e9 / 8);
}

/* The active InfiniBand ports of real cards or, if there are none, the fastest others. Each of the frozen
 * list is "PORT GBPS INFINIBAND HCA". */
static void freeze_ports(struct plan *plan, struct plan_target *target)
{
    double best = -1;

    row_each_child (hca, model_node(plan->live->model, target->node), KIND_HCA) {
        row_each_child (port, hca, KIND_HCA_PORT) {
            bool infiniband = text_equal(row_text(port, HCA_PORT_LINK_LAYER), "InfiniBand");
            double gbps = row_known(port, HCA_PORT_WIDTH) && row_known(port, HCA_PORT_SPEED)
                              ? link_data_gbps((unsigned)row_int(port, HCA_PORT_WIDTH),
                                               (unsigned)row_int(port, HCA_PORT_SPEED))
                              : 0;
            double rank = (infiniband ? 1e6 : gbps) + (row_int(hca, HCA_VIRTUAL) ? 0 : 1e5);

            if (!row_is(port, HCA_PORT_STATE, LINK_ACTIVE) || rank < best ||
                (rank == best && plan->action != &load_action))
                continue;
            if (rank > best)
                vec_free_all(&target->frozen_list);
            best = rank;
            vec_push(&target->frozen_list, mem_printf("%d %f %d %s", (int)row_int(port, HCA_PORT_NUMBER),
                                                      gbps, infiniband, row_text(hca, HCA_NAME)));
        }
    }
    if (!target->frozen_list.count)
        plan_add_note(plan, SEVERITY_WARNING, P_HOST " shows no active RDMA port", target->node);
}

static void list_ports(const struct plan *plan, struct vec *ports)
{
    vec_each (const struct plan_target *, target, &plan->targets) {
        vec_each (char *, frozen, &target->frozen_list) {
            struct tested_port *port = mem_new(1, sizeof(*port));
            char *rest;

            *port = (struct tested_port){target_at, .number = (unsigned)strtoul(frozen, &rest, 10),
                                         .borrowed = target->frozen.perftest.borrowed};
            port->bytes_per_second = strtod(rest, &rest) * 1e9 / 8;
            port->infiniband = strtol(rest, &rest, 10);
            port->hca = rest + 1;
            vec_push(ports, port);
        }
    }
}

/* One node alone is loaded against a like one that the scheduler has idle. */
static void borrow_partner(struct plan *plan)
{
    const struct model *model = plan->live->model;
    const struct row *own = model_node(model, ((const struct plan_target *)plan->targets.items[0])->node);

    model_each (node, model, KIND_NODE) {
        const char *name = row_text(node, NODE_NAME);

        if (node == own || !row_is(node, NODE_BATCH_STATE, BATCH_IDLE) || node_may_have_jobs(model, name) ||
            !row_is(node, NODE_REACH, REACH_OK) || row_int(node, NODE_SEVERITY) > SEVERITY_WATCH ||
            !text_equal(row_text(node, NODE_MODEL), row_text(own, NODE_MODEL)))
            continue;
        plan_add_target(plan, node, name, P_HOST, name)->frozen.perftest.borrowed = true;
        plan_add_note(plan, SEVERITY_WARNING, P_HOST " is idle, and will be loaded too as its partner", name);
        return;
    }
}

static bool plan_pairs(struct plan *plan, const struct vec *rows, struct error *error)
{
    const struct config *config = plan->live->config;
    double limit = plan->action == &latency_action ? config->max_latency_us : config->min_gbps;

    if (!probe_plan(plan, rows, error))
        return false;
    if (plan->targets.count == 1 && plan->action == &load_action)
        borrow_partner(plan);
    if (plan->targets.count < 2)
        return error_set(error, "%s runs between nodes, so it takes at least two", program_of(plan));

    char *text = limit > 0 ? mem_printf("%g", limit) : NULL;
    plan_add_input(plan, "limit", plan->action == &latency_action ? "At most, µs" : "At least, Gb/s", text);
    plan_find_input(plan, "limit")->optional = true;
    free(text);

    int64_t tcp_port = FIRST_TCP_PORT + wall_clock_ms() % TCP_PORTS;

    vec_each (struct plan_target *, target, &plan->targets) {
        target->frozen.perftest.tcp_port = tcp_port;
        freeze_ports(plan, target);
    }
    return true;
}

/* A TCP port is not free again at once, so each round has its own. */
static void add_argv(const struct plan *plan, const struct tested_port *port, size_t round, struct vec *argv)
{
    vec_push_copy(argv, program_of(plan));
    vec_push_copy(argv, "-d");
    vec_push_copy(argv, port->hca);
    vec_push_copy(argv, "-i");
    vec_push(argv, mem_printf("%u", port->number));
    vec_push_copy(argv, "-p");
    vec_push(argv,
             mem_printf("%zu", (size_t)target_of(plan, port)->frozen.perftest.tcp_port + round % TCP_PORTS));
    if (plan->action == &load_action) {
        vec_push_copy(argv, "-D");
        vec_push(argv, mem_printf("%d", (int)plan->live->config->accept_seconds));
    }
}

static void describe_side(struct plan *plan, const struct tested_port *port)
{
    struct vec argv = {0};
    struct buf command = {0};

    add_argv(plan, port, 0, &argv);
    text_add_command(&command, &argv);
    if (port->is_client)
        buf_printf(&command, " " P_HOST, target_of(plan, port->partner)->node);
    plan_add_command(plan, "on " P_HOST ": %s", target_of(plan, port)->node, buf_text(&command));
    buf_free(&command);
    vec_free_all(&argv);
}

static bool describe(struct plan *plan, struct error *error)
{
    struct vec ports = {0};
    double limit;

    list_ports(plan, &ports);
    pairing_next(&ports, plan->targets.count);
    vec_each (const struct tested_port *, port, &ports) {
        if (port->partner && !port->is_client && !plan->commands.count) {
            describe_side(plan, port);
            describe_side(plan, port->partner);
        }
    }
    if (plan->commands.count && (plan->targets.count > 2 || plan->action == &load_action))
        plan_add_command(
            plan, "and likewise for all %zu ports, in pairs%s; one that is slow again with another partner",
            ports.count, plan->action == &load_action ? " and each way" : "");
    vec_free_all(&ports);
    if (!plan->commands.count)
        return error_set(error, "no two of the nodes show active RDMA ports of one kind");
    if (*plan_input(plan, "limit") && !(text_to_real(plan_input(plan, "limit"), &limit) && limit > 0))
        return error_set(error, "the limit must be a number above 0, or empty");
    return probe_check_jobs(plan, error);
}

static void begin(struct probe_run *run)
{
    struct tournament *tournament = run->state = mem_new(1, sizeof(*tournament));

    tournament->active = mem_new(run->count, sizeof(void *));
    tournament->outputs = mem_new(run->count, sizeof(*tournament->outputs));
    list_ports(run->plan, &tournament->ports);
}

static void release(struct probe_run *run)
{
    struct tournament *tournament = run->state;

    vec_each (struct tested_port *, port, &tournament->ports)
        free(port->failure);
    vec_free_all(&tournament->ports);
    free(tournament->active);
    free(tournament->outputs);
    free(tournament);
}

static double arguments(const struct probe_node *node, struct vec *pairs)
{
    const struct tournament *tournament = node->run->state;
    const struct tested_port *port = tournament->active[node->index];
    struct plan *plan = node->run->plan;
    struct vec argv = {0};

    add_argv(plan, port, tournament->round - 1, &argv);
    if (port->is_client)
        vec_push_copy(&argv, target_of(plan, port->partner)->node);
    vec_each (char *, word, &argv) {
        vec_push_copy(pairs, "word");
        vec_push(pairs, word);
    }
    vec_free(&argv);
    vec_push_copy(pairs, "client");
    vec_push_copy(pairs, port->is_client ? "1" : "0");
    plan_progress(plan, node->target, "round %zu: %s %s " P_HOST, tournament->round, port->hca,
                  port->is_client ? "sends to" : "receives from", target_of(plan, port->partner)->node);
    return TIME_LIMIT_SECONDS;
}

static void on_progress(struct probe_node *node, const struct message *progress)
{
    const char *line = message_get(progress, "line");

    if (line)
        perftest_read_line(&((struct tournament *)node->run->state)->outputs[node->index], line);
}

/* Neither side waits for one that has gone. */
static void on_end(struct probe_node *node)
{
    const struct tournament *tournament = node->run->state;
    const struct tested_port *port = tournament->active[node->index];
    const struct perftest_output *output = &tournament->outputs[node->index];
    struct probe_node *other = &node->run->nodes[port->partner->node];

    if (port->is_client && !output->has_result)
        probe_fail(node, "%s printed no result that can be read", program_of(node->run->plan));
    if (port->is_client && output->infinite)
        probe_fail(node, "%s gave inf, not a measurement", program_of(node->run->plan));
    if ((node->failure || port->is_client) && !other->ended)
        probe_fail(other, "stopped, because it failed on " P_HOST, node->target->node);
}

static double link_of(const struct tested_port *port, const struct tested_port *partner)
{
    return fmin(port->bytes_per_second, partner->bytes_per_second);
}

static bool is_within(const struct plan *plan, const struct perftest_output *output, double link)
{
    if (plan->action == &latency_action)
        return limit_of(plan) == 0 || output->typical_us <= limit_of(plan);
    return output->bytes_per_second >=
           (limit_of(plan) > 0 ? limit_of(plan) : link * LOW_BANDWIDTH_PERCENT / 100);
}

/* Once the client has its result, whatever becomes of the server is no fault. Of two ways the slower counts,
 * and a pair that fails the first is not tried the second. */
static void take_pair(struct probe_run *run, struct tested_port *client, bool is_last_way)
{
    struct tournament *tournament = run->state;
    struct tested_port *ports[] = {client, client->partner};
    const struct perftest_output *output = &tournament->outputs[client->node];
    bool measured = !run->nodes[client->node].failure;
    bool passed = measured && is_within(run->plan, output, link_of(client, client->partner));

    tournament->infinite |= output->infinite;
    tournament->conflict |= output->conflict || tournament->outputs[client->partner->node].conflict;
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        struct tested_port *port = ports[i];
        const char *failure = run->nodes[port->node].failure;

        if ((passed && !is_last_way) ? !port->passed : pairing_note(port, passed)) {
            if (!tournament->reversed || !passed ||
                output->bytes_per_second < port->result.bytes_per_second) {
                port->result = *output;
                port->was_client = port == client;
            }
            mem_replace(&port->failure, measured ? NULL : failure ? failure : "it failed on its partner");
        }
    }
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        ports[i]->passed |= passed && is_last_way;
        ports[i]->partner = passed && !is_last_way ? ports[i]->partner : NULL;
    }
}

static bool next_round(struct probe_run *run)
{
    struct tournament *tournament = run->state;
    bool is_last_way = run->plan->action != &load_action || tournament->reversed, any = false;

    vec_each (struct tested_port *, port, &tournament->ports)
        if (port->partner && port->is_client)
            take_pair(run, port, is_last_way);
    vec_each (struct tested_port *, port, &tournament->ports) {
        port->is_client = !port->is_client;
        any |= port->partner != NULL;
    }
    tournament->reversed = any;
    any = any || pairing_next(&tournament->ports, run->count);
    for (size_t i = 0; i < run->count; i++) {
        mem_replace(&run->nodes[i].failure, NULL);
        run->nodes[i].rests = true;
        tournament->outputs[i] = (struct perftest_output){0};
    }
    vec_each (struct tested_port *, port, &tournament->ports) {
        if (port->partner) {
            tournament->active[port->node] = port;
            run->nodes[port->node].rests = false;
        }
    }
    tournament->round++;
    return any;
}

static void describe_result(const struct plan *plan, const struct tested_port *port, struct buf *text)
{
    const struct perftest_output *output = &port->result;
    double link = link_of(port, port->witness);
    bool bandwidth = plan->action != &latency_action;

    if (bandwidth)
        buf_puts(text, units_bit_rate(output->bytes_per_second).text);
    else
        buf_printf(text, "%.2f µs typical, %.2f to %.2f", output->typical_us, output->min_us, output->max_us);
    if (output->p99_us > 0)
        buf_printf(text, ", 99%% under %.2f", output->p99_us);
    buf_printf(text, ", with %s-byte messages %s " P_HOST, units_count((uint64_t)output->message_bytes).text,
               port->was_client ? "to" : "from", target_of(plan, port->witness)->node);
    if (link <= 0)
        buf_puts(text, "; the link's rate is unknown");
    else if (bandwidth)
        buf_printf(text, ": %.0f%% of the link's %s", 100 * output->bytes_per_second / link,
                   units_bit_rate(link).text);
    else
        buf_printf(text, ", on a link of %s", units_bit_rate(link).text);
    if (!port->passed && limit_of(plan) > 0)
        buf_printf(text, "; the limit is %s", plan_input(plan, "limit"));
    if (!port->passed)
        buf_puts(text, port->convicted ? "; that partner does well with others"
                                       : "; it cannot be told from its partner");
}

/* One that has failed or was not tested comes first, and then the slowest. */
static double badness_of(const struct plan *plan, const struct tested_port *port)
{
    if (!port->witness || port->failure)
        return INFINITY;
    return (port->passed ? 0 : 1e15) +
           (plan->action == &latency_action ? port->result.typical_us : -port->result.bytes_per_second);
}

/* Returns whether it is low, with no limit to fail it by. */
static bool conclude_node(struct probe_node *node, const struct tested_port *worst)
{
    const struct plan *plan = node->run->plan;
    size_t ports = node->target->frozen_list.count;
    bool fails = plan->action == &load_action || limit_of(plan) > 0;
    struct buf text = {0};

    if (ports > 1)
        buf_printf(&text, "%s, the worst of %zu ports: ", worst->hca, ports);
    if (node->target->frozen.perftest.borrowed) {
        plan_progress(node->run->plan, node->target, "only a partner");
    } else if (!worst || !worst->witness || worst->failure) {
        probe_fail(node, "%s%s", buf_text(&text),
                   !worst           ? "it shows no active RDMA port"
                   : worst->failure ? worst->failure
                                    : "it had no partner");
    } else {
        node->target->figure =
            plan->action == &latency_action ? worst->result.typical_us : worst->result.bytes_per_second;
        node->target->past_limit = !worst->passed && fails;
        if (node->run->count == 2 && !worst->was_client && !fails)
            buf_printf(&text, "served " P_HOST, target_of(plan, worst->witness)->node);
        else
            describe_result(plan, worst, &text);
        probe_result(node, worst->passed ? SEVERITY_OK : SEVERITY_WARNING, "%s", buf_text(&text));
        if (node->target->past_limit)
            probe_fail(node, "%s", buf_text(&text));
    }
    buf_free(&text);
    return worst && !worst->passed && !node->failure && !worst->borrowed;
}

static void conclude(struct probe_run *run)
{
    const struct tournament *tournament = run->state;
    bool low = false;

    memset(tournament->active, 0, run->count * sizeof(void *));
    vec_each (struct tested_port *, port, &tournament->ports)
        if (!tournament->active[port->node] ||
            badness_of(run->plan, port) > badness_of(run->plan, tournament->active[port->node]))
            tournament->active[port->node] = port;
    for (size_t i = 0; i < run->count; i++)
        low |= conclude_node(&run->nodes[i], tournament->active[i]);
    if (low)
        probe_remark(run, SEVERITY_WARNING,
                     "That is low. Look at the HCAs' PCIe links, and at errors and congestion on the path.");
    if (tournament->infinite || tournament->conflict)
        probe_explain_frequency(run, tournament->infinite);
}

static const struct probe_kind perftest_kind = {
    .request = "probe-perftest",
    .parallel = SIZE_MAX,
    .begin = begin,
    .release = release,
    .arguments = arguments,
    .on_progress = on_progress,
    .on_end = on_end,
    .next_round = next_round,
    .conclude = conclude,
};

const struct action latency_action = {
    "probe-latency",
    "Probe: latency between the tagged nodes",
    PROBE_HOOKS(plan_pairs, describe),
    .data = &perftest_kind,
};

const struct action bandwidth_action = {
    "probe-bandwidth",
    "Probe: bandwidth between the tagged nodes",
    PROBE_HOOKS(plan_pairs, describe),
    .data = &perftest_kind,
};

const struct action load_action = {
    "probe-load",
    "Probe: load every link, each way",
    PROBE_HOOKS(plan_pairs, describe),
    .data = &perftest_kind,
};
