/* A link, with its two ends side by side, and a switch. */
#include "details/detail.h"
#include "views/view.h"

#include "base/units.h"
#include "model/cables.h"
#include "model/counters.h"
#include "model/findings.h"
#include "model/phrase.h"

#include <stdlib.h>
#include <string.h>

/* One line of the comparison. */
struct link_fact {
    const char *label;
    /* The line is left out if neither end has this. */
    enum field field;
    /* Optional. */
    void (*add)(struct buf *out, const struct row *port);
};

/* Exact below the limit. */
static struct label count_label(uint64_t count, uint64_t limit)
{
    return count < limit ? units_count(count) : units_short((double)count);
}

static void add_pair(struct buf *out, const struct row *port, enum field first, const char *between,
                     enum field second)
{
    value_add(out, port, first);
    styled_text(out, ROLE_DIM, between);
    value_add(out, port, second);
}

static void add_state(struct buf *out, const struct row *port)
{
    value_add_link(out, port);
    styled_text(out, ROLE_DIM, ", ");
    if (row_is(port, PORT_ANSWERED, 0))
        styled_text(out, ROLE_WARNING, "no answer");
    else
        value_add(out, port, row_is(port, PORT_STATE, LINK_ACTIVE) ? PORT_STATE : PORT_PHYSICAL);
}

static void add_enabled(struct buf *out, const struct row *port)
{
    add_pair(out, port, PORT_WIDTH_ENABLED, " ", PORT_SPEED_ENABLED);
}

static void add_supported(struct buf *out, const struct row *port)
{
    add_pair(out, port, PORT_WIDTH_SUPPORTED, " ", PORT_SPEED_SUPPORTED);
}

static void add_flow(struct buf *out, const struct row *port, enum field percent, enum field rate)
{
    if (row_known(port, percent))
        value_add_bar(out, port, percent);
    buf_puts(out, row_known(port, percent) ? " " : "");
    value_add(out, port, rate);
}

static void add_sent(struct buf *out, const struct row *port)
{
    add_flow(out, port, PORT_TX_PERCENT, PORT_TX_RATE);
}

static void add_received(struct buf *out, const struct row *port)
{
    add_flow(out, port, PORT_RX_PERCENT, PORT_RX_RATE);
}

static void add_errors(struct buf *out, const struct row *port)
{
    styled_sparkline(out, ROLE_WARNING, row_uint(port, PORT_ERROR_TREND));
    buf_puts(out, " ");
    value_add(out, port, PORT_ERROR_RATE);
    buf_puts(out, row_known(port, PORT_ERROR_RATE) ? "/s" : "");
}

static void add_windows(struct buf *out, const struct row *port)
{
    static const enum field windows[] = {PORT_SYMBOLS_HOUR, PORT_SYMBOLS_DAY, PORT_SYMBOLS_WEEK};

    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        styled_text(out, ROLE_DIM, i ? " / " : "");
        value_add_as(out, port, windows[i], ROLE_TEXT, count_label(row_uint(port, windows[i]), 1000000).text);
    }
}

static void add_since_repair(struct buf *out, const struct row *port)
{
    add_pair(out, port, PORT_REPAIRED_ERRORS, " errors in ", PORT_REPAIRED_BYTES);
}

static void add_host_source(struct buf *out, const struct row *port)
{
    if (row_is(row_parent(port), DEVICE_VERIFIED, 1))
        buf_puts(out, "its agent");
    else if (row_text(port, PORT_NODE))
        styled_text(out, ROLE_WATCH, "description, unverified");
}

static void add_host(struct buf *out, const struct row *port)
{
    buf_puts(out, row_string(port, PORT_NODE));
}

/* The first few are the gist. */
enum {
    PREVIEW_ASPECTS = 6
};

static const struct link_fact condition[] = {
    {"Link", PORT_NUMBER, add_state},
    {"Errors, 5 min", PORT_NUMBER, add_errors},
    {"Symbols hour/day/week", PORT_SYMBOLS_WEEK, add_windows},
    {"Traffic, 5 min", PORT_TRAFFIC_TREND, NULL},
    {"Sent", PORT_NUMBER, add_sent},
    {"Received", PORT_NUMBER, add_received},
    {"Bit error rate, about", PORT_BER, NULL},
    {"Link downs this hour", PORT_DOWNS_HOUR, NULL},
    {"Marked repaired", PORT_REPAIRED_AT, NULL},
    {"Since then", PORT_REPAIRED_AT, add_since_repair},
    {"Enabled", PORT_WIDTH_ENABLED, add_enabled},
    {"Supported", PORT_WIDTH_SUPPORTED, add_supported},
    {"State since", PORT_STATE_SINCE, NULL},
    {"Watched since", PORT_WATCHED_SINCE, NULL},
    {"Host", PORT_NODE, add_host},
    {"Host known by", PORT_NODE, add_host_source},
    {"LID", PORT_LID, NULL},
    {"GUID", PORT_GUID, NULL},
    {"Port", PORT_NUMBER, NULL},
    {"Read by", PORT_ORIGIN, NULL},
    {"64-bit error counters", PORT_WIDE, NULL},
};

/* Cut so that two fit beside the widest label. */
static void add_end_names(struct buf *grid, const struct row *const ends[2], int page_width, int label_width)
{
    for (size_t end = 0; end < 2 && ends[end]; end++) {
        struct buf name = {0};

        styled_role(&name, ROLE_TITLE);
        value_add_port_name(&name, ends[end]);
        buf_puts(grid, "\t");
        styled_add_name(grid, name.data, (page_width - label_width) / (ends[1] ? 2 : 1) - PAGE_GRID_GAP);
        styled_role(grid, ROLE_TEXT);
        buf_free(&name);
    }
    buf_puts(grid, "\n");
}

static void add_condition(struct page *page, const struct row *const ends[2], size_t count)
{
    struct buf grid = {0};

    add_end_names(&grid, ends, page->width, (int)strlen("Symbols hour/day/week"));
    for (const struct link_fact *aspect = condition; aspect < condition + count; aspect++) {
        if (!value_exists(ends[0], aspect->field) && !value_exists(ends[1], aspect->field))
            continue;
        styled_text(&grid, ROLE_DIM, aspect->label);
        for (size_t end = 0; end < 2 && ends[end]; end++) {
            buf_puts(&grid, "\t");
            if (aspect->add)
                aspect->add(&grid, ends[end]);
            else
                value_add(&grid, ends[end], aspect->field);
        }
        buf_puts(&grid, "\n");
    }
    buf_puts(&page->text, "\n");
    page_grid(page, &grid, "");
}

static void add_counter(struct buf *grid, const struct row *port, enum field counter, bool is_error)
{
    enum {
        RATE_WIDTH = 9
    };
    uint64_t total = row_uint(port, counter);
    struct buf rate = {0};

    buf_puts(grid, "\t");
    value_add_as(grid, port, counter,
                 !total     ? ROLE_DIM
                 : is_error ? ROLE_WARNING
                            : ROLE_TEXT,
                 count_label(total, 1000000000).text);
    value_add_rate(&rate, port, counter);
    styled_repeat(grid, " ", int_max(RATE_WIDTH - styled_width(rate.data), 1));
    buf_puts(grid, rate.data);
    buf_free(&rate);
}

static bool shows_counter(const struct row *const ends[2], unsigned counter)
{
    return CTR_BIT(counter) & CTRS_ERRORS || value_exists(ends[0], counter_field(counter)) ||
           value_exists(ends[1], counter_field(counter));
}

static void write_counters(struct buf *grid, const struct row *const ends[2], int width, bool with_meanings)
{
    int label_width = 0;

    for (unsigned counter = 0; counter < CTR_COUNT; counter++)
        label_width =
            int_max(label_width, shows_counter(ends, counter) ? styled_width(counter_name(counter)) : 0);
    styled_text(grid, ROLE_TITLE, "Counters");
    add_end_names(grid, ends, width, label_width);
    for (unsigned counter = 0; counter < CTR_COUNT; counter++) {
        if (!shows_counter(ends, counter))
            continue;
        buf_puts(grid, counter_name(counter));
        for (size_t end = 0; end < 2 && ends[end]; end++)
            add_counter(grid, ends[end], counter_field(counter), CTR_BIT(counter) & CTRS_PHYSICAL);
        if (with_meanings)
            styled_printf(grid, ROLE_DIM, "\t  %s", field_table[counter_field(counter)].help);
        buf_puts(grid, "\n");
    }
}

static void add_counters(struct page *page, const struct row *const ends[2])
{
    struct buf grid = {0};

    write_counters(&grid, ends, page->width, true);
    if (page_grid_width(&grid) > page->width) {
        buf_truncate(&grid, 0);
        write_counters(&grid, ends, page->width, false);
    }
    buf_puts(&page->text, "\n");
    page_grid(page, &grid, ends[1] ? "lrr" : "lr");
}

static void add_modules(struct page *page, const struct row *const ends[2])
{
    for (size_t end = 0; end < 2 && ends[end]; end++) {
        const struct row *sibling = port_module_sibling(ends[end]);
        struct buf text = {0};

        if (!row_text(ends[end], PORT_LABEL))
            continue;
        value_add_port_name(&text, ends[end]);
        buf_printf(&text, " is %s", row_text(ends[end], PORT_LABEL));
        if (sibling) {
            buf_printf(&text, "; its module also holds port %u, to ",
                       (unsigned)row_uint(sibling, PORT_NUMBER));
            if (!value_add_peer_name(&text, sibling))
                buf_puts(&text, "a silent device");
        }
        page_labelled(page, "Panel", text.data);
        buf_free(&text);
    }
}

void preview_of_port(struct page *page, const struct row *port)
{
    add_condition(page, (const struct row *const[]){port, port_peer(port)}, PREVIEW_ASPECTS);
}

void detail_of_port(struct page *page, const struct row *port)
{
    const struct row *const ends[2] = {port, port_peer(port)};
    struct vec findings = {0};
    struct buf title = {0};

    value_add_port_name(&title, port);
    buf_puts(&title, port_last_peer(port) ? " ↔ " : "");
    value_add_peer_name(&title, port);
    page_heading(page, "Link %s%s", title.data, port_last_peer(port) && !ends[1] ? " (since recabled)" : "");
    buf_free(&title);
    add_modules(page, ends);
    for (size_t end = 0; end < 2; end++) {
        char *cable = cable_describe(port_cable(ends[end])), *plain = phrase_plain(cable);

        page_labelled(page, end ? "Far cable" : "Cable", plain);
        free(plain);
        free(cable);
    }

    findings_on_link(port, &findings);
    detail_add_findings(page, &findings);
    detail_add_crossing_jobs(page, port);
    detail_add_past(page, port);
    add_condition(page, ends, COUNT_OF(condition));
    add_counters(page, ends);
    detail_add_jobs(page, model_node(row_model(port), port_link_host(port)));
}

static const char *port_place(const struct item *item, struct buf *scratch)
{
    buf_printf(scratch, "%2u %s", (unsigned)row_uint(item->row, PORT_NUMBER),
               row_string(item->row, PORT_LABEL));
    return scratch->data;
}

/* The Ports view's columns, with the port's number and label in place of its name, which the title has. */
static void add_ports(struct page *page, const struct row *device)
{
    struct column columns[PAGE_GRID_COLUMNS] = {{"port", "PORT", .text = port_place}};
    size_t count = 1;

    for (const struct column *column = ports_view.tables[0]->columns + 1; column->name; column++)
        columns[count++] = *column;
    detail_add_children(page, "Ports", columns, device, KIND_PORT);
}

void detail_of_device(struct page *page, const struct row *device)
{
    static const enum field list[] = {DEVICE_GUID,  DEVICE_DESCRIPTION, DEVICE_NODE,   DEVICE_PORTS,
                                      DEVICE_LEVEL, DEVICE_MODEL_NAME,  DEVICE_MISSED, FIELD_NONE};
    struct vec findings = {0};
    struct buf facts = {0};

    page_heading(page, "%s %s", row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH) ? "Switch" : "Device",
                 device_short_name_of(row_model(device), row_uint(device, DEVICE_GUID)));
    detail_listed_facts(&facts, device, list);
    page_facts(page, &facts);
    findings_on_device(device, &findings);
    detail_add_findings(page, &findings);
    add_ports(page, device);
}
