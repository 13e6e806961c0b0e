#include "details/detail.h"

#include "base/text.h"
#include "base/units.h"
#include "views/view.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_VICTIMS_NAMED = 12
};

void detail_write(struct page *page, const struct row *row)
{
    static detail_writer *const writers[KIND_COUNT] = {
        [KIND_CLUSTER] = detail_of_cluster, [KIND_FINDING] = detail_of_finding,
        [KIND_EVENT] = detail_of_event,     [KIND_PORT] = detail_of_port,
        [KIND_DEVICE] = detail_of_device,   [KIND_NODE] = detail_of_node,
        [KIND_SOCKET] = detail_of_socket,   [KIND_SESSION] = detail_of_session,
        [KIND_JOB] = detail_of_job,         [KIND_QUEUE] = detail_of_queue,
        [KIND_GPU] = detail_of_gpu,         [KIND_ENDED] = detail_of_ended_job,
    };

    if (writers[row_kind(row)])
        writers[row_kind(row)](page, row);
}

static void add_preview(struct page *page, const struct row *row)
{
    enum kind kind = row ? row_kind(row) : KIND_NONE;

    if (kind == KIND_PORT)
        preview_of_port(page, row);
    else if (kind == KIND_NODE || kind == KIND_SESSION)
        preview_of_node(page, kind == KIND_NODE ? row : row_parent(row));
}

void detail_write_evidence(struct page *page, const struct row *finding, int height)
{
    detail_add_finding(page, finding);
    size_t evidence_length = page->text.length;

    add_preview(page, detail_next(finding));
    if (page_height(page->text.data, page->width) >= height)
        buf_truncate(&page->text, evidence_length);
}

static const struct row *find_by_text(const struct row *row, enum field field, enum kind kind)
{
    const char *name = row_text(row, field);

    return name ? model_find(row_model(row), kind, KEY(.text = {name})) : NULL;
}

static const struct row *subject_of_finding(const struct row *finding)
{
    const struct model *model = row_model(finding);
    const char *node = row_text(finding, FINDING_NODE);
    uint64_t guid = row_uint(finding, FINDING_GUID), pid = row_uint(finding, FINDING_PID);
    const struct row *candidates[] = {
        guid ? model_port(model, guid, row_uint(finding, FINDING_PORT)) : NULL,
        guid ? model_find(model, KIND_DEVICE, KEY(.number = {guid})) : NULL,
        node && pid ? model_find(model, KIND_SESSION, KEY(.text = {node}, .number = {pid})) : NULL,
        find_by_text(finding, FINDING_JOB, KIND_JOB),
        find_by_text(finding, FINDING_QUEUE, KIND_QUEUE),
        model_node(model, node),
    };

    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i])
            return candidates[i];
    return NULL;
}

const struct row *detail_next(const struct row *row)
{
    switch (row_kind(row)) {
    case KIND_FINDING:
        return subject_of_finding(row);
    case KIND_EVENT:
        return find_by_text(row, EVENT_NODE, KIND_NODE);
    case KIND_PORT:
        return model_node(row_model(row), port_link_host(row));
    case KIND_GPU:
    case KIND_SOCKET:
    case KIND_SESSION:
        return row_parent(row);
    case KIND_JOB:
        return find_by_text(row, JOB_QUEUE, KIND_QUEUE);
    default:
        return NULL;
    }
}

static void add_evidence(struct page *page, const struct row *finding)
{
    const char *seen = row_string(finding, FINDING_SEEN), *expected = row_string(finding, FINDING_EXPECTED);
    struct buf line = {0};

    buf_printf(&line, "%s    ", seen);
    styled_text(&line, ROLE_DIM, "Expected ");
    buf_puts(&line, expected);
    if (*seen && *expected && PAGE_LABEL_WIDTH + 1 + styled_width(line.data) <= page->width) {
        page_labelled(page, "Seen", line.data);
    } else {
        page_labelled(page, "Seen", seen);
        page_labelled(page, "Expected", expected);
    }
    buf_free(&line);
}

static void add_error_trend(struct page *page, const struct row *finding)
{
    const struct row *port = subject_of_finding(finding);
    struct buf line = {0};
    double rate;

    if (!port || row_kind(port) != KIND_PORT || !row_real(port, PORT_ERROR_RATE, &rate) || rate <= 0)
        return;
    styled_sparkline(&line, ROLE_WARNING, row_uint(port, PORT_ERROR_TREND));
    buf_puts(&line, " errors received by ");
    value_add_port_name(&line, port);
    page_labelled(page, "Last 5 min", line.data);
    buf_free(&line);
}

void detail_add_finding(struct page *page, const struct row *finding)
{
    enum severity severity = (enum severity)row_int(finding, FINDING_SEVERITY);
    const char *where = row_string(finding, FINDING_WHERE);
    struct buf text = {0};

    styled_severity(&text, severity);
    styled_repeat(&text, " ", PAGE_LABEL_WIDTH - styled_width(text.data));
    buf_printf(&page->text, "%s " STYLED_HANG, text.data);
    styled_printf(&page->text, ROLE_TITLE, "%s%s", where, *where ? ": " : "");
    buf_printf(&page->text, "%s\n", row_string(finding, FINDING_MESSAGE));
    page_labelled(page, "Next", row_string(finding, FINDING_NEXT_STEP));
    add_evidence(page, finding);
    page_labelled(page, "Before", row_string(finding, FINDING_PAST));
    if (!row_text(finding, FINDING_NODE) && !strstr(where, row_string(finding, FINDING_NODES)) &&
        !strstr(row_string(finding, FINDING_MESSAGE), row_string(finding, FINDING_NODES)))
        page_labelled(page, "Hosts", row_string(finding, FINDING_NODES));
    buf_truncate(&text, 0);
    value_add_finding_jobs(&text, finding);
    page_labelled(page, "Jobs", buf_text(&text));
    buf_truncate(&text, 0);
    row_each_child (victim, finding, KIND_VICTIM) {
        if (row_int(victim, VICTIM_INDEX) <= MOST_VICTIMS_NAMED)
            buf_printf(&text, "%s%s", text.length ? ", " : "",
                       row_int(victim, VICTIM_INDEX) < MOST_VICTIMS_NAMED ? row_string(victim, VICTIM_WHERE)
                                                                          : "…");
    }
    page_labelled(page, "Victims", buf_text(&text));
    page_labelled(page, "May hurt", row_string(finding, FINDING_AFFECTED));
    add_error_trend(page, finding);
    if (row_known(finding, FINDING_ACKED_UNTIL)) {
        buf_truncate(&text, 0);
        if (row_text(finding, FINDING_ACKED_BY))
            buf_printf(&text, "by %s ", row_text(finding, FINDING_ACKED_BY));
        buf_printf(&text, "until %s",
                   units_local_time(row_int(finding, FINDING_ACKED_UNTIL), "%a %Y-%m-%d %H:%M").text);
        if (row_text(finding, FINDING_NOTE))
            buf_printf(&text, ": %s", row_text(finding, FINDING_NOTE));
        page_labelled(page, "Acked", text.data);
    }
    buf_free(&text);
}

void detail_add_findings(struct page *page, struct vec *findings)
{
    vec_each (const struct row *, finding, findings) {
        buf_puts(&page->text, "\n");
        detail_add_finding(page, finding);
    }
    vec_free(findings);
}

void detail_find_findings(const struct model *model, enum field field, const char *value,
                          struct vec *findings)
{
    model_each (finding, model, KIND_FINDING)
        if (value && text_equal(row_text(finding, field), value))
            vec_push(findings, finding);
}

void detail_fact(struct buf *facts, const char *label, const struct row *row, enum field field)
{
    buf_printf(facts, "%s\t", label);
    value_add(facts, row, field);
    buf_puts(facts, "\n");
}

void detail_listed_facts(struct buf *facts, const struct row *row, const enum field *list)
{
    bool listed[FIELD_COUNT] = {false};
    const enum field *lists[] = {list, schema_fields(row_kind(row))};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const enum field *field = lists[i]; *field; listed[*field++] = true)
            if (!listed[*field] && field_table[*field].label && value_exists(row, *field))
                detail_fact(facts, field_table[*field].label, row, *field);
    }
}

/* "hardware_version" reads "Hardware version"; a unit goes, since the value carries it. */
static char *label_of(enum field field, const char *prefix)
{
    static const char *const units[] = {"_bytes_per_second", "_seconds", "_bytes"};
    static const char *const capitals[] = {
        "ASPM", "BIOS", "CPU",  "CPUs", "Gbps", "GUID", "HCA",     "ID",  "LID",       "LMC",
        "MHz",  "MTU",  "NUMA", "OS",   "PID",  "RDMA", "SELinux", "SM",  "SMT",       "TTY",
        "USB",  "ECC",  "MIG",  "PCI",  "SRAM", "UUID", "VBIOS",   "SMI", "NVSwitches"};
    char *label = mem_strdup(field_table[field].name + strlen(prefix)), *rest = label;

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strstr(label, units[i]))
            *strstr(label, units[i]) = '\0';
    if (field_table[field].type == TYPE_PERCENT && strstr(label, "_percent"))
        *strstr(label, "_percent") = '\0';
    while (*rest) {
        size_t length = strcspn(rest, "_.");

        for (size_t i = 0; i < COUNT_OF(capitals); i++)
            if (strlen(capitals[i]) == length && strncasecmp(rest, capitals[i], length) == 0)
                memcpy(rest, capitals[i], length);
        rest += length;
        if (*rest)
            *rest++ = ' ';
    }
    *label = (char)toupper((unsigned char)*label);
    return label;
}

void detail_facts(struct buf *facts, const struct row *row, const char *prefix)
{
    for (const enum field *field = schema_fields(row_kind(row)); *field; field++) {
        const struct field_spec *spec = &field_table[*field];

        if (spec->hidden || spec->key || spec->type == TYPE_DELTA || !text_starts_with(spec->name, prefix) ||
            strchr(spec->name + strlen(prefix), '.') || !value_exists(row, *field))
            continue;
        char *label = label_of(*field, prefix);
        detail_fact(facts, spec->label && !*prefix ? spec->label : label, row, *field);
        free(label);
    }
}

/* One column of a grid. */
struct strip {
    const struct column *column;
    /* The styled text of its heading and then of each row, each ended by a NUL. */
    struct buf cells;
    int width;
};

static struct strip format_strip(const struct column *column, const struct vec *rows)
{
    enum {
        WRAPPED_WIDTH = 22
    };
    struct strip strip = {column, .width = styled_width(column->title)};

    styled_text(&strip.cells, ROLE_DIM, column->title);
    vec_each (const struct row *, row, rows) {
        buf_add_u8(&strip.cells, 0);
        size_t start = strip.cells.length;

        column_draw(column, &(struct item){.row = row}, &strip.cells);
        strip.width = int_max(strip.width, styled_width(strip.cells.data + start));
    }
    /* A last column of high priority can wrap. */
    if (!column[1].name && column->priority <= 1)
        strip.width = int_min(strip.width, WRAPPED_WIDTH);
    return strip;
}

/* The lowest priority that still fits, with all those above it. */
static int last_priority_to_fit(const struct strip *strips, size_t count, int width)
{
    for (int priority = COLUMN_LOWEST_PRIORITY; priority > 0; priority--) {
        int needed = -PAGE_GRID_GAP;

        for (size_t i = 0; i < count; i++)
            needed += strips[i].column->priority <= priority ? strips[i].width + PAGE_GRID_GAP : 0;
        if (needed <= width)
            return priority;
    }
    return 0;
}

static void add_strips(struct page *page, const struct strip *strips, size_t count, size_t lines)
{
    int priority = last_priority_to_fit(strips, count, page->width);
    const char *cells[PAGE_GRID_COLUMNS];
    char alignment[PAGE_GRID_COLUMNS + 1] = "";
    struct buf grid = {0};
    size_t shown = 0;

    for (size_t i = 0; i < count; i++) {
        if (strips[i].column->priority > priority)
            continue;
        alignment[shown] = column_aligns_right(strips[i].column) ? 'r' : 'l';
        cells[shown++] = strips[i].cells.data;
    }
    for (size_t line = 0; line < lines; line++) {
        for (size_t i = 0; i < shown; i++) {
            buf_puts(&grid, cells[i]);
            buf_puts(&grid, i + 1 < shown ? "\t" : "\n");
            cells[i] += strlen(cells[i]) + 1;
        }
    }
    page_grid(page, &grid, alignment);
}

void detail_add_table(struct page *page, const char *heading, const struct column *columns, struct vec *rows)
{
    struct strip strips[PAGE_GRID_COLUMNS];
    size_t count = 0;

    if (rows->count) {
        for (const struct column *column = columns; column->name && count < COUNT_OF(strips); column++)
            if (!column->off)
                strips[count++] = format_strip(column, rows);
        page_heading(page, "%s", heading);
        add_strips(page, strips, count, 1 + rows->count);
    }
    for (size_t i = 0; i < count; i++)
        buf_free(&strips[i].cells);
    vec_free(rows);
}

void detail_add_children(struct page *page, const char *heading, const struct column *columns,
                         const struct row *parent, enum kind kind)
{
    struct vec rows = {0};

    row_each_child (child, parent, kind)
        vec_push(&rows, child);
    detail_add_table(page, heading, columns, &rows);
}

void detail_add_jobs(struct page *page, const struct row *node)
{
    char *ids = mem_strdup(row_string(node, NODE_JOBS)), *rest = ids;
    struct vec jobs = {0};

    for (const char *id; node && (id = strsep(&rest, ","));) {
        struct row *job = model_find(row_model(node), KIND_JOB, KEY(.text = {id}));

        if (job)
            vec_push(&jobs, job);
    }
    detail_add_table(page, "Jobs", jobs_view.tables[0]->columns, &jobs);
    free(ids);
}
