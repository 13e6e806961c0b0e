/* Values that take more than one field to show. */
#include "widgets/value.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool source_is_troubled(const struct row *source)
{
    return row_is(source, SOURCE_STATUS, STATUS_FAILED) || row_is(source, SOURCE_STATUS, STATUS_DEGRADED);
}

void source_add_trouble(const struct row *source, struct buf *out)
{
    static const enum role roles[] = {[STATUS_DEGRADED] = ROLE_WARNING, [STATUS_FAILED] = ROLE_CRITICAL};
    const char *problem = row_string(source, SOURCE_PROBLEM);

    styled_printf(out, source_is_troubled(source) ? roles[row_int(source, SOURCE_STATUS)] : ROLE_DIM,
                  "%s %s:", row_string(source, SOURCE_NAME), row_string(source, SOURCE_STATUS));
    buf_printf(out, " " STYLED_HANG "%s", problem);
    if (row_text(source, SOURCE_FIX)) {
        buf_puts(out, *problem && problem[strlen(problem) - 1] != '.' ? ". " : " ");
        styled_text(out, ROLE_KEY, row_string(source, SOURCE_FIX));
    }
}

void value_add_choice(struct buf *out, const struct row *row, enum field field, const enum role *roles,
                      size_t count)
{
    uint64_t choice = row_uint(row, field);

    value_add_as(out, row, field, choice < count ? roles[choice] : ROLE_TEXT, row_string(row, field));
}

/* Filters call this for every port, so it does without printf. */
void value_add_end_name(struct buf *out, const char *device, bool is_switch, uint64_t number)
{
    char digits[24], *first = digits + sizeof(digits);

    if (is_switch || number != 1) {
        do
            *--first = (char)('0' + number % 10);
        while ((number /= 10) > 0);
        *--first = '/';
    }
    size_t length = strlen(device), more = (size_t)(digits + sizeof(digits) - first);
    memcpy(mempcpy(buf_reserve(out, length + more), device, length), first, more);
    buf_extend(out, length + more);
}

static void add_end(struct buf *out, const struct row *device, uint64_t number)
{
    const char *name = device_short_name(device);
    bool is_switch = row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH);

    if (name)
        value_add_end_name(out, name, is_switch, number);
    else
        value_add_end_name(out, units_guid(row_uint(device, DEVICE_GUID)).text, is_switch, number);
}

void value_add_port_name(struct buf *out, const struct row *port)
{
    add_end(out, row_parent(port), row_key(port)->number[1]);
}

bool value_add_peer_name(struct buf *out, const struct row *port)
{
    uint64_t guid = row_uint(port, PORT_PEER_GUID);
    const struct row *device = guid ? model_find(row_model(port), KIND_DEVICE, KEY(.number = {guid})) : NULL;

    if (device)
        add_end(out, device, row_uint(port, PORT_PEER_PORT));
    return device != NULL;
}

void value_add_link(struct buf *out, const struct row *port)
{
    struct buf text = {0};

    if (row_int(port, PORT_STATE) != LINK_ACTIVE) {
        value_add_as(out, port, PORT_STATE, ROLE_CRITICAL,
                     row_is(port, PORT_PHYSICAL, PHYSICAL_DISABLED) ? "disabled"
                                                                    : row_string(port, PORT_STATE));
        return;
    }
    buf_printf(&text, "%s %s", row_text(port, PORT_WIDTH) ? row_text(port, PORT_WIDTH) : "?",
               row_text(port, PORT_SPEED) ? row_text(port, PORT_SPEED) : "?");
    value_add_as(out, port, PORT_STATE, ROLE_TEXT, text.data);
    buf_free(&text);
}

void value_add_jobs(struct buf *out, const struct row *node)
{
    const char *ids = row_string(node, NODE_JOBS);
    size_t length = strcspn(ids, ","), more = 0;
    struct buf text = {0};

    if (!length)
        return;
    buf_add(&text, ids, length);
    const char *user = row_text(model_find(row_model(node), KIND_JOB, KEY(.text = {text.data})), JOB_USER);
    buf_truncate(&text, 0);
    buf_printf(&text, "#%.*s", (int)length, ids);
    if (user)
        buf_printf(&text, " (%s)", user);
    for (const char *at = ids; *at; at++)
        more += *at == ',';
    if (more)
        buf_printf(&text, " +%zu", more);
    value_add_as(out, node, NODE_JOBS, ROLE_TEXT, text.data);
    buf_free(&text);
}

/* The field is "2 alice, 7 bob and 3 more", which scripts may read. */
void value_add_finding_jobs(struct buf *out, const struct row *finding)
{
    char *jobs = mem_strdup(row_string(finding, FINDING_JOBS)), *rest = jobs;

    for (char *job; *jobs && (job = strsep(&rest, ","));) {
        size_t lead = strspn(job, " ");
        lead += text_starts_with(job + lead, FINDING_JOBS_PERHAPS) ? strlen(FINDING_JOBS_PERHAPS) : 0;

        const char *id = job + lead, *user = id + strcspn(id, " ");
        int id_length = (int)(user - id), user_length = (int)strcspn(user + (*user == ' '), " ");
        user += *user == ' ';
        buf_printf(out, "%.*s#%.*s", (int)lead, job, id_length, id);
        if (user_length)
            buf_printf(out, " (%.*s)", user_length, user);
        buf_printf(out, "%s%s", user + user_length, rest ? "," : "");
    }
    free(jobs);
}

bool value_port_load(const struct row *port, double *percent)
{
    double sent = NAN, received = NAN;

    if (!row_real(port, PORT_TX_PERCENT, &sent) || !row_real(port, PORT_RX_PERCENT, &received))
        return false;
    *percent = fmax(sent, received);
    return true;
}
