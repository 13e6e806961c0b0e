/* fabtop route: the static route between two ports, and the way back. */
#include "command.h"

#include "base/text.h"
#include "base/units.h"
#include "export/json.h"
#include "model/findings.h"
#include "model/focus.h"
#include "model/sysfs_ports.h"
#include "reports/document.h"

#include <stdlib.h>
#include <string.h>

struct routing {
    const struct config *config;
    const char *from, *to;
    struct session *session;
    int status;
};

static const struct row *find_way(const struct routing *routing, bool back)
{
    return model_find(session_model(routing->session), KIND_ROUTE,
                      KEY(.text = {routing->from, routing->to}, .number = {back}));
}

/* The port that the way starts at, unless that is a switch, and then those by which it leaves each switch. */
static void list_ports(const struct row *way, struct vec *ports)
{
    struct row *port = model_port(row_model(way), row_uint(way, ROUTE_GUID), row_uint(way, ROUTE_PORT));

    if (port)
        vec_push(ports, port);
    row_each_child (hop, way, KIND_HOP)
        if ((port = model_port(row_model(way), row_uint(hop, HOP_GUID), row_uint(hop, HOP_PORT))))
            vec_push(ports, port);
}

static json_t *json_of_link(const struct row *port)
{
    json_t *problems = json_array();
    struct vec findings = {0};

    findings_on_link(port, &findings);
    vec_each (const struct row *, finding, &findings)
        json_array_append_new(problems, json_of_row(finding));
    vec_free(&findings);
    return json_pack("{so so so}", "from", json_of_row(port), "to",
                     port_peer(port) ? json_of_row(port_peer(port)) : json_null(), "findings", problems);
}

static json_t *json_of_way(const struct row *way)
{
    json_t *hops = json_array(), *links = json_array();
    struct vec ports = {0};

    row_each_child (hop, way, KIND_HOP)
        json_array_append_new(hops,
                              json_pack("{ss ss sI}", "guid", units_guid(row_uint(hop, HOP_GUID)).text,
                                        "name", device_short_name_of(row_model(way), row_uint(hop, HOP_GUID)),
                                        "port", (json_int_t)row_int(hop, HOP_PORT)));
    list_ports(way, &ports);
    vec_each (const struct row *, port, &ports)
        json_array_append_new(links, json_of_link(port));
    vec_free(&ports);
    return json_pack("{si sI ss? so so}", "schema", 1, "lid", (json_int_t)row_int(way, ROUTE_LID), "problem",
                     row_text(way, ROUTE_PROBLEM), "hops", hops, "links", links);
}

static struct label symbol_errors_of(const struct row *port)
{
    return row_known(port, PORT_SYMBOL_ERRORS) ? units_count(row_uint(port, PORT_SYMBOL_ERRORS))
                                               : (struct label){"?"};
}

static void add_link(struct buf *table, const struct row *port)
{
    const struct row *peer = port_peer(port);
    struct vec findings = {0};
    double sent, near, far;

    findings_on_link(port, &findings);
    buf_printf(table, "%s/%lld\t%s/%lld\t", row_string(port, PORT_SHORT_NAME),
               (long long)row_int(port, PORT_NUMBER), row_string(port, PORT_PEER_SHORT_NAME),
               (long long)row_int(port, PORT_PEER_PORT));
    if (row_is(port, PORT_STATE, LINK_ACTIVE))
        buf_printf(table, "%s %s", row_string(port, PORT_WIDTH), row_string(port, PORT_SPEED));
    else
        buf_puts(table, row_known(port, PORT_STATE) ? row_text(port, PORT_STATE) : "?");
    buf_printf(table, "\t%s\t%s\t%s / %s\t",
               row_real(port, PORT_TX_RATE, &sent) ? units_bit_rate(sent).text : "?",
               row_real(port, PORT_ERROR_RATE, &near) && row_real(peer, PORT_ERROR_RATE, &far)
                   ? units_short(near + far).text
                   : "?",
               symbol_errors_of(port).text, symbol_errors_of(peer).text);
    if (findings.count)
        buf_printf(table, "%s: %s", row_string(findings.items[0], FINDING_SEVERITY),
                   row_string(findings.items[0], FINDING_MESSAGE));
    buf_puts(table, "\n");
    vec_free(&findings);
}

static void add_way(struct document *document, const struct row *way, const struct row *other)
{
    const struct model *model = row_model(way);
    struct vec ports = {0};

    buf_printf(document_add(document, row_int(way, ROUTE_BACK) ? BLOCK_HEADING : BLOCK_TITLE),
               "%s from %s to %s, LID %lld", row_int(way, ROUTE_BACK) ? "The way back," : "The static route",
               device_short_name_of(model, row_uint(way, ROUTE_GUID)),
               device_short_name_of(model, row_uint(other, ROUTE_GUID)), (long long)row_int(way, ROUTE_LID));

    struct buf *table = document_add(document, BLOCK_TABLE);
    buf_puts(table, "FROM\tTO\tLINK\tSENT\tERR/S\tSYMBOL ERRORS\tPROBLEM\n");
    list_ports(way, &ports);
    vec_each (const struct row *, port, &ports)
        add_link(table, port);
    if (row_text(way, ROUTE_PROBLEM))
        buf_printf(document_add(document, BLOCK_TEXT), "It does not arrive: %s.",
                   row_text(way, ROUTE_PROBLEM));
    vec_free(&ports);
}

static int print_route(const struct config *config, const struct row *way, const struct row *back)
{
    struct buf text = {0};

    if (config->json) {
        json_t *whole = json_of_way(way);
        json_object_set_new(whole, "back", json_of_way(back));
        json_add(whole, &text);
        json_decref(whole);
    } else {
        struct document *document = mem_new(1, sizeof(*document));
        add_way(document, way, back);
        add_way(document, back, way);
        buf_puts(document_add(document, BLOCK_HEADING),
                 "Under adaptive routing, traffic may take any path that is as short.");
        if (row_int(way, ROUTE_LIDS) > 1)
            buf_printf(document_add(document, BLOCK_TEXT),
                       "A port has %lld LIDs, each routed apart. Give a LID to see another.",
                       (long long)row_int(way, ROUTE_LIDS));
        document_write_text(document, &text);
        document_free(document);
    }

    int status = command_print(&text);
    buf_free(&text);
    return row_text(way, ROUTE_PROBLEM) || row_text(back, ROUTE_PROBLEM) ? EXIT_FAILED : status;
}

/* It takes two samples to have rates. A server's first may also hold the route of an earlier client. */
static void on_sample(void *context)
{
    struct routing *routing = context;
    const struct row *way = find_way(routing, false), *back = find_way(routing, true);
    const struct row *fabric =
        model_find(session_model(routing->session), KIND_SOURCE, KEY(.text = {"fabric"}));

    if (session_full_samples(routing->session) < 2 || !way || !back)
        return;
    if (!sysfs_has_sweep(session_model(routing->session)))
        command_fail(EXIT_FAILED, "the fabric is not being swept%s%s",
                     row_text(fabric, SOURCE_PROBLEM) ? ": " : "", row_string(fabric, SOURCE_PROBLEM));
    else if (!row_known(way, ROUTE_GUID))
        command_fail(EXIT_FAILED, "%s", row_string(way, ROUTE_PROBLEM));
    else
        routing->status = print_route(routing->config, way, back);
    session_stop(routing->session);
}

static int trace(struct session *session, void *context)
{
    struct routing *routing = context;
    char *focus = mem_printf(FOCUS_ROUTE "%s\t%s", routing->from, routing->to);

    routing->session = session;
    session_focus(session, focus);
    free(focus);
    command_run_headless(session, on_sample, routing);
    return routing->status;
}

static int run(const struct config *config, char **operands)
{
    enum {
        LONGEST_NAME = 300
    };
    struct routing routing = {config, operands[0], operands[1], .status = EXIT_FAILED};
    struct config own = *config;

    for (size_t i = 0; i < 2; i++)
        if (!*operands[i] || !text_is_clean(operands[i]) || strlen(operands[i]) > LONGEST_NAME)
            return command_fail(EXIT_USAGE, "name each end by its host, device, GUID or LID");
    /* A short delay only brings the rates sooner. */
    own.delay = config->delay < 0.5 ? config->delay : 0.5;
    return command_with_session(&own, &(struct session_use){true, {0}, NULL, trace, &routing, ATTACH});
}

const struct command route_command = {
    .name = "route",
    .operands = "FROM TO",
    .help = "The static route between two hosts, switches or LIDs, with the state of each link",
    .bit = FOR_ROUTE,
    .run = run,
};
