#include "export/prometheus.h"

#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LABEL_LIMIT = 8
};

struct label_spec {
    const char *name;
    enum field field;
};

struct series;

struct family {
    const char *name;
    const char *help;
    /* Each row of this field's kind gives series. */
    enum field field;
    /* Writes them. The default is one series with the field's value. */
    void (*write)(const struct series *series);
    /* From the field's unit to the base unit, if they differ. */
    double scale;
    /* Beside those that every series of the kind has. */
    struct label_spec labels[LABEL_LIMIT];
};

/* One row's place in one family. */
struct series {
    const struct family *family;
    const struct row *row;
    /* The sample's, and the family's own. */
    struct buf *labels, *points;
    /* Where the row's labels start. */
    size_t row_labels;
};

/* One line to be. It holds nothing of the model's. */
struct point {
    /* Where its row's labels and its family's start, in the sample's labels. */
    size_t row_labels, family_labels;
    /* One more label, or NULL. Both are constants. */
    const char *name, *label;
    double value;
};

/* Each set holds its kind's key, so no two rows share one. Any other kind is labelled by its key fields. */
static const struct label_spec kind_labels[KIND_COUNT][LABEL_LIMIT] = {
    [KIND_SOURCE] = {{"source", SOURCE_NAME}},
    [KIND_FINDING] = {{"rule", FINDING_RULE}, {"id", FINDING_ID}},
    [KIND_PORT] = {{"guid", PORT_GUID}, {"port", PORT_NUMBER}, {"device", PORT_NAME}},
    [KIND_NODE] = {{"node", NODE_NAME}},
    [KIND_SOCKET] = {{"node", SOCKET_NODE}, {"socket", SOCKET_ID}},
    [KIND_SESSION] = {{"node", SESSION_NODE},
                      {"pid", SESSION_PID},
                      {"user", SESSION_USER},
                      {"tty", SESSION_TTY}},
};

/* The model's text is clean, so only these two characters need care. */
static void add_escaped(struct buf *out, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "\"\\");

        buf_add(out, text, plain);
        text += plain;
        if (*text)
            buf_printf(out, "\\%c", *text++);
    }
}

/* Every label starts with a comma; format_point turns the first into a brace. */
static void add_label(struct buf *out, const char *name, const char *value)
{
    buf_puts(out, ",");
    buf_puts(out, name);
    buf_puts(out, "=\"");
    add_escaped(out, value);
    buf_puts(out, "\"");
}

/* Appends them as a string, with its NUL, and returns where that starts. The first string is empty. */
static size_t add_labels(struct buf *out, const struct row *row, const struct label_spec *labels)
{
    size_t start = out->length;

    if (!labels->name)
        return 0;
    for (const struct label_spec *label = labels; label < labels + LABEL_LIMIT && label->name; label++) {
        enum field_type type = field_table[label->field].type;

        if (!row_known(row, label->field))
            continue;
        if (type == TYPE_GUID)
            add_label(out, label->name, units_guid(row_uint(row, label->field)).text);
        else if (type == TYPE_NUMBER)
            buf_printf(out, ",%s=\"%" PRId64 "\"", label->name, row_int(row, label->field));
        else
            add_label(out, label->name, row_string(row, label->field));
    }
    buf_add_u8(out, 0);
    return start;
}

static void add_series(const struct series *series, const char *name, const char *label, double value)
{
    struct point point = {series->row_labels, add_labels(series->labels, series->row, series->family->labels),
                          name, label, value};

    buf_add(series->points, &point, sizeof(point));
}

static void write_value(const struct series *series)
{
    const struct family *family = series->family;
    double value;

    if (row_real(series->row, family->field, &value))
        add_series(series, NULL, NULL, family->scale > 0 ? value * family->scale : value);
}

static void write_one(const struct series *series)
{
    if (row_known(series->row, series->family->field))
        add_series(series, NULL, NULL, 1);
}

static void write_build(const struct series *series)
{
    add_series(series, "version", FABTOP_VERSION, 1);
}

static void write_source_up(const struct series *series)
{
    int64_t status = row_int(series->row, SOURCE_STATUS);

    if (status != STATUS_STARTING && status != STATUS_OFF)
        add_series(series, NULL, NULL, status == STATUS_OK);
}

static bool is_acknowledged(const struct row *finding)
{
    return row_known(finding, FINDING_ACKED_UNTIL);
}

static void write_finding_counts(const struct series *series)
{
    for (int severity = SEVERITY_WATCH; severity <= SEVERITY_CRITICAL; severity++) {
        double count = 0;

        model_each (finding, row_model(series->row), KIND_FINDING)
            count += row_is(finding, FINDING_SEVERITY, severity) && !is_acknowledged(finding);
        add_series(series, "severity", schema_choice_name(FINDING_SEVERITY, severity), count);
    }
}

static void write_finding(const struct series *series)
{
    add_series(series, "acknowledged", is_acknowledged(series->row) ? "true" : "false", 1);
}

static void write_port_up(const struct series *series)
{
    if (row_known(series->row, PORT_STATE))
        add_series(series, NULL, NULL, row_is(series->row, PORT_STATE, LINK_ACTIVE));
}

static const enum field error_counters[] = {
    PORT_SYMBOL_ERRORS,   PORT_RECOVERIES,       PORT_LINK_DOWNS,      PORT_RCV_ERRORS,
    PORT_REMOTE_ERRORS,   PORT_RELAY_ERRORS,     PORT_XMIT_DISCARDS,   PORT_XMIT_CONSTRAINT,
    PORT_RCV_CONSTRAINT,  PORT_INTEGRITY_ERRORS, PORT_OVERRUNS,        PORT_VL15_DROPPED,
    PORT_FEC_UNCORRECTED, PORT_OUT_OF_BUFFER,    PORT_OUT_OF_SEQUENCE, PORT_SEQUENCE_ERRORS,
    PORT_ACK_TIMEOUTS,    PORT_RNR_RETRIES,
};

/* Its name in the JSON, without the group. */
static const char *counter_name(enum field counter)
{
    return strchr(field_table[counter].name, '.') + 1;
}

static void write_port_errors(const struct series *series)
{
    for (size_t at = 0; at < COUNT_OF(error_counters); at++) {
        enum field counter = error_counters[at];

        if (row_known(series->row, counter))
            add_series(series, "counter", counter_name(counter), (double)row_uint(series->row, counter));
    }
}

static void write_port_saturated(const struct series *series)
{
    for (size_t at = 0; at < COUNT_OF(error_counters); at++)
        if (row_counter_state(series->row, error_counters[at]) == COUNTER_SATURATED)
            add_series(series, "counter", counter_name(error_counters[at]), 1);
}

static void write_node_up(const struct series *series)
{
    if (row_known(series->row, NODE_REACH) && !row_is(series->row, NODE_REACH, REACH_CONNECTING))
        add_series(series, NULL, NULL, row_is(series->row, NODE_REACH, REACH_OK));
}

static void write_login_counts(const struct series *series)
{
    if (!row_is(series->row, NODE_REACH, REACH_OK))
        return;
    for (int activity = ACTIVITY_ACTIVE; activity <= ACTIVITY_STALE; activity++) {
        double count = 0;

        row_each_child (session, series->row, KIND_SESSION)
            count += row_is(session, SESSION_ACTIVITY, activity);
        add_series(series, "activity", schema_choice_name(SESSION_ACTIVITY, activity), count);
    }
}

static const struct family written_families[] = {
#define METRIC(name_, field_, ...) {.name = name_, .field = field_, .help = __VA_ARGS__},
#include "export/prometheus.def"
#undef METRIC
};

/* Those, and one for each field that names a metric. */
static struct family families[COUNT_OF(written_families) + FIELD_COUNT];
static size_t family_count;
static bool has_families[KIND_COUNT];

__attribute__((constructor)) static void list_families(void)
{
    for (size_t at = 0; at < COUNT_OF(written_families); at++)
        families[family_count++] = written_families[at];
    for (enum field field = FIELD_NONE + 1; field < FIELD_COUNT; field++) {
        const struct field_spec *spec = &field_table[field];

        if (spec->metric)
            families[family_count++] =
                (struct family){spec->metric, spec->metric_help ? spec->metric_help : spec->help, field,
                                .scale = spec->metric_scale};
    }
    for (size_t at = 0; at < family_count; at++)
        has_families[field_table[families[at].field].kind] = true;
}

struct prometheus_sample {
    struct buf labels;
    /* For each family, an array of struct point. */
    struct buf points[COUNT_OF(families)];
};

struct prometheus_sample *prometheus_sample_new(void)
{
    return mem_new(1, sizeof(struct prometheus_sample));
}

void prometheus_sample_free(struct prometheus_sample *sample)
{
    buf_free(&sample->labels);
    for (size_t at = 0; at < family_count; at++)
        buf_free(&sample->points[at]);
    free(sample);
}

static void take_row(struct prometheus_sample *sample, const struct row *row, const struct label_spec *labels)
{
    enum kind kind = row_kind(row);
    struct series series = {.row = row, .labels = &sample->labels};

    series.row_labels = add_labels(&sample->labels, row, labels);
    for (size_t at = 0; at < family_count; at++) {
        if (field_table[families[at].field].kind != kind)
            continue;
        series.family = &families[at];
        series.points = &sample->points[at];
        (families[at].write ? families[at].write : write_value)(&series);
    }
}

void prometheus_take(struct prometheus_sample *sample, const struct model *model)
{
    buf_truncate(&sample->labels, 0);
    buf_add_u8(&sample->labels, 0);
    for (size_t at = 0; at < family_count; at++)
        buf_truncate(&sample->points[at], 0);
    for (enum kind kind = KIND_CLUSTER; kind < KIND_COUNT; kind++) {
        struct label_spec keys[LABEL_LIMIT] = {0}, *key = keys;

        for (const enum field *field = schema_fields(kind); field_table[*field].key; field++)
            *key++ = (struct label_spec){field_table[*field].name, *field};
        if (has_families[kind])
            model_each (row, model, kind)
                take_row(sample, row, kind_labels[kind][0].name ? kind_labels[kind] : keys);
    }
}

static void format_point(const char *name, const char *labels, const struct point *point, struct buf *out)
{
    buf_puts(out, "fabtop_");
    buf_puts(out, name);
    size_t start = out->length;
    buf_puts(out, labels + point->row_labels);
    buf_puts(out, labels + point->family_labels);
    if (point->name)
        add_label(out, point->name, point->label);
    if (out->length > start) {
        out->data[start] = '{';
        buf_puts(out, "}");
    }
    /* Most series of a large fabric are zero, and printf is most of the cost of one. */
    if (point->value == 0)
        buf_puts(out, " 0\n");
    else
        buf_printf(out, point->value == floor(point->value) ? " %.0f\n" : " %.15g\n", point->value);
}

static bool is_counter(const char *name)
{
    return text_equal(strrchr(name, '_'), "_total");
}

void prometheus_format(const struct prometheus_sample *sample, struct buf *out)
{
    for (size_t at = 0; at < family_count; at++) {
        const struct family *family = &families[at];
        const struct point *points = (const void *)sample->points[at].data;
        size_t count = sample->points[at].length / sizeof(*points);

        if (count)
            buf_printf(out, "# HELP fabtop_%s %s.\n# TYPE fabtop_%s %s\n", family->name, family->help,
                       family->name, is_counter(family->name) ? "counter" : "gauge");
        for (size_t i = 0; i < count; i++)
            format_point(family->name, sample->labels.data, &points[i], out);
    }
}
