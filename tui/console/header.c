/* The lines above the tabs: the time, the counts, the fabric, and what is wrong with any source. */
#include "console/console.h"

#include "base/units.h"
#include "console/timeline.h"
#include "model/subnets.h"
#include "model/trend.h"

#include <stdlib.h>
#include <string.h>

/* A line is tried in each form, until one fits. */
enum form {
    FORM_ROOMY,
    FORM_TIGHT,
    FORM_NAMELESS,
    /* Only the counts and the alarms. */
    FORM_BARE,
};

static void count_node(struct summary *summary, const struct row *node)
{
    int64_t batch = row_int(node, NODE_BATCH_STATE);
    bool dialled = row_known(node, NODE_REACH);

    if (batch == BATCH_DRAINING)
        summary->draining++;
    else if (batch == BATCH_DRAINED)
        summary->drained++;
    else if (batch == BATCH_DOWN)
        summary->down++;
    else if (batch == BATCH_OFF || batch == BATCH_BOOTING || batch == BATCH_MAINTENANCE)
        summary->out_of_service++;
    else if (row_is(node, NODE_REACH, REACH_CONNECTING))
        summary->connecting++;
    else if (dialled && !row_is(node, NODE_REACH, REACH_OK))
        summary->unreachable++;
    else if (dialled || (batch != BATCH_UNKNOWN && row_known(node, NODE_BATCH_STATE)))
        summary->up++;
}

static void summarize(struct summary *summary, const struct model *model)
{
    *summary = (struct summary){.ready = true, .nodes = model_count(model, KIND_NODE)};
    model_each (node, model, KIND_NODE)
        count_node(summary, node);
    summary->ports = model_count(model, KIND_PORT);
    model_each (finding, model, KIND_FINDING) {
        if (row_known(finding, FINDING_ACKED_UNTIL))
            summary->acknowledged++;
        else if (row_uint(finding, FINDING_SEVERITY) <= SEVERITY_CRITICAL)
            summary->findings[row_uint(finding, FINDING_SEVERITY)]++;
    }
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash && slash[1] ? slash + 1 : path;
}

static void add_title(const struct console *console, struct buf *out, enum form form)
{
    const struct model *model = console_model(console);
    const struct row *cluster = model_cluster(model);
    const char *name = row_text(cluster, row_text(cluster, CLUSTER_NAME) ? CLUSTER_NAME : CLUSTER_HOST);
    const char *file = console->session ? session_recording(console->session) : NULL;
    const struct session_server *server = console->session ? session_server(console->session) : NULL;
    double delay;

    styled_text(out, ROLE_TITLE, "fabtop");
    if (console->timeline.player) {
        buf_puts(out, " ");
        timeline_add_state(console, out);
    }
    if (row_known(cluster, CLUSTER_DUMPED)) {
        buf_puts(out, " ");
        styled_text(out, ROLE_BANNER, " DUMP ");
        buf_printf(out, "  %s", units_local_time(row_int(cluster, CLUSTER_DUMPED), "%Y-%m-%d %H:%M:%S").text);
        return;
    }
    if (name && (form == FORM_ROOMY || (form == FORM_TIGHT && !console->timeline.player)))
        buf_printf(out, "  %s", name);
    if (model_time_ms(model))
        buf_printf(out, "  %s",
                   units_local_time(model_time_ms(model),
                                    console->session || form == FORM_BARE ? "%H:%M:%S" : "%Y-%m-%d %H:%M:%S")
                       .text);
    if (form == FORM_ROOMY && row_real(cluster, CLUSTER_DELAY, &delay))
        styled_printf(out, ROLE_DIM, "  every %gs", delay);
    if (file)
        styled_text(out, ROLE_CRITICAL, "  ● REC");
    if (form == FORM_ROOMY && (file || console->path))
        buf_printf(out, "%s%s", file ? " " : "  ", base_name(file ? file : console->path));
    if (console->session && session_refusal(console->session) && !(server && server->problem))
        styled_text(out, ROLE_WATCH, "  read-only");
}

static void add_count(struct buf *out, const char *separator, size_t count, enum role role, const char *word)
{
    if (!count)
        return;
    buf_separate(out, separator);
    styled_printf(out, role, "%s %s", units_count(count).text, word);
}

static void add_findings(const struct summary *summary, struct buf *out, bool terse)
{
    static const char *const words[] = {"", "watch", "warn", "crit"};
    const char *separator = terse ? " " : "  ";

    for (int severity = SEVERITY_CRITICAL; severity > SEVERITY_OK; severity--)
        add_count(out, separator, summary->findings[severity], styled_severity_role((enum severity)severity),
                  terse ? words[severity] : schema_choice_name(FINDING_SEVERITY, severity));
    add_count(out, separator, summary->acknowledged, ROLE_DIM, "acked");
}

static void add_nodes(const struct summary *summary, struct buf *out, enum form form)
{
    const char *comma = form == FORM_BARE ? " " : ", ";
    struct buf counts = {0};

    add_count(&counts, comma, summary->up, ROLE_TEXT, "up");
    add_count(&counts, comma, summary->connecting, ROLE_WATCH, "connecting");
    add_count(&counts, comma, summary->draining, ROLE_WATCH, "draining");
    add_count(&counts, comma, summary->drained, ROLE_WATCH, "drained");
    add_count(&counts, comma, summary->down, ROLE_WARNING, "down");
    add_count(&counts, comma, summary->out_of_service, ROLE_DIM, "absent");
    add_count(&counts, comma, summary->unreachable, ROLE_CRITICAL, "unreachable");
    add_count(&counts, comma,
              summary->nodes - summary->up - summary->connecting - summary->draining - summary->drained -
                  summary->down - summary->out_of_service - summary->unreachable,
              ROLE_DIM, "unknown");
    styled_text(out, ROLE_DIM, form == FORM_BARE && counts.length ? "" : "Nodes ");
    buf_puts(out, counts.length ? counts.data : "none");
    buf_free(&counts);
}

static void add_manager(const struct row *cluster, struct buf *out, enum form form)
{
    if (row_is(cluster, CLUSTER_SM_MASTERS, 0)) {
        styled_text(out, ROLE_CRITICAL, ", no master SM");
    } else if (row_int(cluster, CLUSTER_SM_MASTERS) > 1) {
        char *masters = mem_printf("%d master SMs", (int)row_int(cluster, CLUSTER_SM_MASTERS));

        buf_puts(out, ", ");
        value_add_as(out, cluster, CLUSTER_SM_MASTERS, ROLE_CRITICAL, masters);
        free(masters);
    } else if (row_text(cluster, CLUSTER_SM_NAME) && form < FORM_NAMELESS) {
        uint64_t guid = row_uint(cluster, CLUSTER_SM_GUID);

        buf_puts(out, form == FORM_ROOMY ? ", SM master on " : ", SM ");
        value_add_as(out, cluster, CLUSTER_SM_NAME, ROLE_TEXT,
                     guid ? device_short_name_of(row_model(cluster), guid)
                          : row_text(cluster, CLUSTER_SM_NAME));
    }
}

/* Each name is marked by how its subnet is. */
static void add_subnets(const struct model *model, struct buf *out)
{
    model_each (subnet, model, KIND_SUBNET) {
        const char *trouble = !subnet_surveyed(subnet)                 ? " not seen"
                              : row_is(subnet, SUBNET_SM_MASTERS, 0)   ? " has no SM"
                              : row_int(subnet, SUBNET_SM_MASTERS) > 1 ? " has several SMs"
                                                                       : "";

        buf_puts(out, subnet == model_first(model, KIND_SUBNET) ? " in " : ", ");
        styled_printf(out, *trouble ? ROLE_CRITICAL : ROLE_TEXT, "%s%s", row_string(subnet, SUBNET_NAME),
                      trouble);
    }
}

static void add_counts(const struct console *console, struct buf *out, enum form form)
{
    const struct model *model = console_model(console);
    const struct row *source = model_find(model, KIND_SOURCE, KEY(.text = {"fabric"}));

    add_nodes(&console->summary, out, form);
    styled_text(out, ROLE_DIM,
                form == FORM_ROOMY                            ? "    Fabric "
                : form == FORM_BARE && console->summary.ports ? "  "
                                                              : "  Fabric ");
    if (console->summary.ports)
        styled_counted(out, console->summary.ports, "port");
    else
        buf_puts(out, source && !row_is(source, SOURCE_STATUS, STATUS_OK) ? row_string(source, SOURCE_STATUS)
                                                                          : "none");
    if (model_count(model, KIND_SUBNET) > 1)
        add_subnets(model, out);
    else
        add_manager(model_cluster(model), out, form);
    if (form == FORM_ROOMY && row_is(model_cluster(model), CLUSTER_SURVEYED, 0))
        styled_text(out, ROLE_WATCH, ", verifying the cached topology");
}

/* A trend that began less than five minutes ago is spread over the whole width. */
static void add_trend(struct buf *out, enum role role, uint64_t trend)
{
    unsigned first = 0;
    uint64_t spread = 0;

    while (first < TREND_BUCKETS - 1 && !trend_level(trend, first))
        first++;
    for (unsigned cell = 0; cell < TREND_BUCKETS; cell++)
        spread = spread * (TREND_TOP_LEVEL + 1) +
                 trend_level(trend, first + cell * (TREND_BUCKETS - first) / TREND_BUCKETS);
    styled_sparkline(out, role, spread);
}

static void add_rates(const struct console *console, struct buf *out, enum form form)
{
    const struct row *cluster = model_cluster(console_model(console));
    double errors = 0, seconds = 0;
    struct buf text = {0};

    styled_text(out, ROLE_DIM, "Traffic ");
    add_trend(out, ROLE_GRAPH, row_uint(cluster, CLUSTER_TRAFFIC_TREND));
    buf_puts(out, " ");
    value_add(out, cluster, CLUSTER_TRAFFIC);
    styled_text(out, ROLE_DIM, form == FORM_ROOMY ? "    Errors " : "  Errors ");
    add_trend(out, ROLE_WARNING, row_uint(cluster, CLUSTER_ERROR_TREND));
    buf_puts(out, " ");
    value_number(cluster, CLUSTER_ERRORS, &errors);
    buf_printf(&text, "%s/s", units_short(errors).text);
    value_add_as(out, cluster, CLUSTER_ERRORS, errors > 0 ? ROLE_WARNING : ROLE_TEXT, text.data);
    if (value_number(cluster, CLUSTER_SWEEP_SECONDS, &seconds)) {
        styled_text(out, ROLE_DIM, form == FORM_ROOMY ? "    Sweep " : "  Sweep ");
        buf_truncate(&text, 0);
        buf_printf(&text, "%.*f ms", seconds < 0.01, seconds * 1000);
        value_add_as(out, cluster, CLUSTER_SWEEP_SECONDS, ROLE_TEXT, text.data);
    }
    buf_free(&text);
}

/* The present's clients, even while the screen shows the past. Each is named once. */
static void add_server(const struct console *console, struct buf *out, enum form form)
{
    const struct session_server *server = session_server(console->session);
    const struct model *model = session_model(console->session);
    struct vec others = {0};

    model_each (client, model, KIND_CLIENT)
        if (row_uint(client, CLIENT_ID) != server->client_id)
            vec_push_copy(&others, row_string(client, CLIENT_USER));
    vec_sort_unique(&others);
    styled_text(out, ROLE_DIM, "Server ");
    buf_puts(out, row_string(model_cluster(model), CLUSTER_HOST));
    if (form <= FORM_TIGHT)
        styled_printf(out, ROLE_DIM, " (%s)", server->address);
    buf_printf(out, ", attached as %s", schema_choice_name(CLIENT_ACCESS, server->access));
    if (form == FORM_BARE && others.count)
        buf_printf(out, ", with %zu more", others.count);
    else
        vec_each (const char *, name, &others)
            buf_printf(out, "%s%s", name_at ? ", " : "; also ", name);
    vec_free_all(&others);
}

static void draw_line(const struct console *console, struct canvas *canvas, struct area line,
                      void (*add)(const struct console *, struct buf *, enum form form))
{
    struct buf text = {0};

    for (enum form form = FORM_ROOMY; form <= FORM_BARE && (!form || styled_width(text.data) >= line.width);
         form++) {
        buf_truncate(&text, 0);
        add(console, &text, form);
    }
    if (line.height)
        canvas_text(canvas, 1, line.y, line.width - 1, text.data);
    buf_free(&text);
}

static void draw_title(const struct console *console, struct canvas *canvas, struct area line)
{
    enum {
        TITLE_WIDTH = 44,
        BARE_TITLE_WIDTH = 18,
    };
    struct buf findings = {0};

    add_findings(&console->summary, &findings, false);
    if (line.width - styled_width(buf_text(&findings)) - 3 < TITLE_WIDTH) {
        buf_truncate(&findings, 0);
        add_findings(&console->summary, &findings, true);
    }
    int width = styled_width(buf_text(&findings)) + 3;
    if (line.height && line.width - width >= BARE_TITLE_WIDTH) {
        line.width -= width;
        canvas_text(canvas, line.width + 2, line.y, width, buf_text(&findings));
    }
    draw_line(console, canvas, line, add_title);
    buf_free(&findings);
}

static void add_progress(const struct console *console, struct buf *out)
{
    const struct summary *summary = &console->summary;
    struct buf names = {0};

    model_each (source, console_model(console), KIND_SOURCE) {
        if (row_is(source, SOURCE_STATUS, STATUS_STARTING)) {
            buf_separate(&names, ", ");
            buf_puts(&names, row_string(source, SOURCE_NAME));
        }
    }
    if (names.length) {
        styled_printf(out, ROLE_WATCH, "Starting: %s", names.data);
        if (summary->connecting) {
            size_t answered = summary->nodes - summary->connecting;

            buf_puts(out, "  ");
            styled_bar(out, ROLE_GRAPH, (double)answered / (double)summary->nodes, 16);
            buf_printf(out, " %zu of %zu nodes", answered, summary->nodes);
        }
    }
    buf_free(&names);
}

/* The sources share a third of the room on the home view, and get a line each elsewhere; `i` has it all. */
static void draw_troubles(const struct console *console, struct canvas *canvas, struct area *area)
{
    struct vec sources = {0};
    struct buf text = {0};
    bool at_home = view_table[console->view] == &problems_view && !console_page(console);

    /* A source that is off with a problem was looked for and not found: worth saying, but only once. */
    model_each (source, console_model(console), KIND_SOURCE)
        if (source_is_troubled(source) ||
            (at_home && row_is(source, SOURCE_STATUS, STATUS_OFF) && row_text(source, SOURCE_PROBLEM)))
            vec_push(&sources, source);
    int room = area->height / 3;
    vec_each (const struct row *, source, &sources) {
        int share = at_home || area->height > 24 ? int_max(room / (int)(sources.count - source_at), 1) : 1;

        source_add_trouble(source, &text);
        struct area lines =
            area_take_top(area, int_min(page_height(text.data, area->width - 2), int_min(share, room)));
        page_draw(text.data, canvas, (struct area){1, lines.y, lines.width - 2, lines.height}, NULL);
        room -= lines.height;
        buf_truncate(&text, 0);
    }
    add_progress(console, &text);
    if (text.length && room > 0)
        canvas_text(canvas, 1, area_take_top(area, 1).y, area->width - 1, text.data);
    buf_free(&text);
    vec_free(&sources);
}

void header_draw(struct console *console, struct canvas *canvas, struct area *area)
{
    if (!console->summary.ready)
        summarize(&console->summary, console_model(console));
    draw_title(console, canvas, area_take_top(area, area->height > 2));
    draw_line(console, canvas, area_take_top(area, area->height > 9), add_counts);
    draw_line(console, canvas, area_take_top(area, area->height > 13 && console->summary.ports), add_rates);
    if (console->session && session_server(console->session))
        draw_line(console, canvas, area_take_top(area, area->height > 9), add_server);
    draw_troubles(console, canvas, area);
}
