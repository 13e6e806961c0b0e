#include "reports/ticket.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "model/cables.h"
#include "model/findings.h"
#include "model/parts.h"
#include "model/phrase.h"
#include "model/subject.h"

#include <stdlib.h>

enum {
    WIDTH = 100,
    MOST_ENTRIES = 20
};

const struct row *ticket_subject(const struct row *row)
{
    if (row && row_kind(row) == KIND_FINDING)
        row = finding_port(row) ? finding_port(row) : finding_hardware(row) ? finding_hardware(row) : row;
    return row && (row_kind(row) == KIND_PORT || row_kind(row) == KIND_GPU) ? row : subject_node(row);
}

/* The text is a phrase. */
static void PRINTF_LIKE(3, 4) add_line(struct buf *out, const char *label, const char *format, ...)
{
    char *phrase = mem_format_arguments(format), *text = phrase_plain(phrase);

    if (*text) {
        buf_printf(out, "  %-10s ", label);
        text_add_wrapped(out, text, WIDTH - 13, "             ");
        buf_puts(out, "\n");
    }
    free(text);
    free(phrase);
}

static const char *known(const char *text)
{
    return text ? text : "unknown";
}

static struct label when(int64_t unix_ms)
{
    return units_local_time(unix_ms, "%Y-%m-%d %H:%M %Z");
}

static void find_findings(const struct row *subject, struct vec *findings)
{
    struct vec all = {0};

    if (row_kind(subject) == KIND_PORT)
        findings_on_link(subject, findings);
    else
        findings_on_node(row_model(subject), row_text(subject_node(subject), NODE_NAME), &all);
    /* Logins are no technician's business. */
    vec_each (struct row *, finding, &all)
        if (row_kind(subject) == KIND_GPU
                ? list_has_word(row_text(finding, FINDING_GPUS), row_text(subject, GPU_ADDRESS))
                : !text_equal(row_text(finding, FINDING_RULE), "stale-session"))
            vec_push(findings, finding);
    vec_free(&all);
}

static void add_findings(const struct row *subject, const struct vec *findings, struct buf *out)
{
    const struct row *node = row_kind(subject) == KIND_PORT ? NULL : subject_node(subject);

    buf_puts(out, "\nWhat is wrong\n");
    if (!findings->count)
        buf_puts(out, "  fabtop has no finding on it now.\n");
    vec_each (const struct row *, finding, findings) {
        bool undated = row_known(model_cluster(row_model(finding)), CLUSTER_DUMPED);

        add_line(out, row_string(finding, FINDING_SEVERITY), "%s: %s", row_string(finding, FINDING_WHERE),
                 row_string(finding, FINDING_MESSAGE));
        add_line(out, "Since", "%s", undated ? "unknown" : when(row_int(finding, FINDING_SINCE)).text);
        add_line(out, "Evidence", "%s", row_string(finding, FINDING_SEEN));
        add_line(out, "Expected", "%s", row_string(finding, FINDING_EXPECTED));
        add_line(out, "Next", "%s", row_string(finding, FINDING_NEXT_STEP));
    }
    if (node && !row_is(node, NODE_REACH, REACH_OK))
        add_line(out, "Unchecked", "the node does not report now, so what follows may be out of date");
    row_each_child (gap, node, KIND_UNCHECKED)
        add_line(out, "Unchecked", "%s: %s", row_text(gap, UNCHECKED_RULE),
                 row_string(gap, UNCHECKED_REASON));
}

static void add_end(const struct row *port, struct buf *out)
{
    const struct row *device = row_parent(port), *hca = row_parent(port_hca_port(port)),
                     *cable = port_cable(port);
    char *module = cable_describe(cable);

    buf_printf(out, "\n%s, port %u\n", device_short_name(device), (unsigned)row_uint(port, PORT_NUMBER));
    add_line(out, "Place", "rack %s, unit %s", known(row_text(device, DEVICE_RACK)),
             known(row_text(device, DEVICE_UNIT)));
    add_line(out, "Panel", "%s", row_string(port, PORT_LABEL));
    add_line(out, "PCI", "%s", row_string(hca, HCA_PCI_ADDRESS));
    add_line(out, "Model", "%s%s%s",
             known(row_text(device, DEVICE_MODEL_NAME) ? row_text(device, DEVICE_MODEL_NAME)
                                                       : row_text(hca, HCA_TYPE)),
             row_text(hca, HCA_BOARD) ? ", board " : "", row_string(hca, HCA_BOARD));
    add_line(out, "Firmware", "%s",
             known(hca ? row_text(hca, HCA_FIRMWARE) : row_text(device, DEVICE_FIRMWARE)));
    add_line(out, "GUID", "%s", units_guid(row_uint(device, DEVICE_GUID)).text);
    add_line(out, "Link", "%s, %s %s", known(row_text(port, PORT_STATE)), row_string(port, PORT_WIDTH),
             row_string(port, PORT_SPEED));
    add_line(out, "Cable", "%s%s%s", cable ? module : "make and serial unknown at this end",
             row_known(cable, CABLE_READ) ? "; read " : "",
             row_known(cable, CABLE_READ) ? when(row_int(cable, CABLE_READ)).text : "");
    free(module);
}

static void add_jobs(const struct row *node, struct buf *out)
{
    if (node)
        add_line(out, "Jobs", "%s, %s%s",
                 !row_known(node, NODE_JOBS)    ? "unknown"
                 : *row_string(node, NODE_JOBS) ? row_string(node, NODE_JOBS)
                                                : "none",
                 row_text(node, NODE_BATCH_STATE) ? "and the scheduler has it as "
                                                  : "since no scheduler has it",
                 row_string(node, NODE_BATCH_STATE));
}

static void add_link_drops(const struct row *port, struct buf *out)
{
    const struct row *ends[] = {port, port_peer(port)};
    const char *host = port_link_host(port);

    add_line(out, "This link", "%s%s", host ? host : "",
             host ? " loses this port" : "traffic goes round it, if the switches have other links");
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
        const struct row *sibling = port_module_sibling(ends[i]);

        if (sibling && row_int(sibling, PORT_STATE) != LINK_DOWN)
            add_line(out, "Also", "the module in %s also holds port %u (%s), to %s",
                     row_string(ends[i], PORT_SHORT_NAME), (unsigned)row_uint(sibling, PORT_NUMBER),
                     row_string(sibling, PORT_LABEL), known(row_text(sibling, PORT_PEER_SHORT_NAME)));
    }
    add_jobs(model_node(row_model(port), host), out);
}

static void add_gpu(const struct row *gpu, struct buf *out)
{
    add_line(out, "GPU", "%s: %s, serial %s, UUID %s, VBIOS %s, driver %s", row_text(gpu, GPU_ADDRESS),
             known(row_text(gpu, GPU_MODEL)), known(row_text(gpu, GPU_SERIAL)),
             known(row_text(gpu, GPU_UUID)), known(row_text(gpu, GPU_VBIOS)),
             known(row_text(gpu, GPU_DRIVER)));
}

static void add_node(const struct row *subject, const struct vec *findings, struct buf *out)
{
    const struct row *node = subject_node(subject);

    buf_printf(out, "\n%s\n", row_text(node, NODE_NAME));
    add_line(out, "Place", "rack %s, unit %s", known(row_text(node, NODE_RACK)),
             known(row_text(node, NODE_UNIT)));
    add_line(out, "Model", "%s, with %s", known(row_text(node, NODE_MODEL)),
             known(row_text(node, NODE_CPU_MODEL)));
    add_line(out, "Firmware", "BIOS %s; kernel %s", known(row_text(node, NODE_BIOS)),
             known(row_text(node, NODE_KERNEL)));
    row_each_child (gpu, node, KIND_GPU)
        if (subject == node || subject == gpu)
            add_gpu(gpu, out);
    row_each_child (hca, subject == node ? node : NULL, KIND_HCA)
        if (!row_int(hca, HCA_VIRTUAL))
            add_line(out, "Card", "%s: board %s, firmware %s, GUID %s", row_text(hca, HCA_NAME),
                     known(row_text(hca, HCA_BOARD)), known(row_text(hca, HCA_FIRMWARE)),
                     units_guid(row_uint(hca, HCA_GUID)).text);
    for (size_t i = 0; i < findings->count; i++) {
        const struct row *port = finding_port(findings->items[i]);

        for (size_t earlier = 0; earlier < i; earlier++)
            port = port && (finding_port(findings->items[earlier]) == port ||
                            finding_port(findings->items[earlier]) == port_peer(port))
                       ? NULL
                       : port;
        if (port)
            add_end(port, out);
        if (port && port_peer(port))
            add_end(port_peer(port), out);
    }
}

static void add_past(const struct row *subject, bool faulty, struct buf *out)
{
    const struct row *cluster = model_cluster(row_model(subject));
    struct vec entries = {0};
    struct buf summary = {0};

    buf_puts(out, "\nFaults and repairs so far\n");
    parts_find_past(subject, &entries);
    parts_describe_past(subject, faulty, &summary);
    add_line(out, "In short", "%s", buf_text(&summary));
    for (size_t i = entries.count > MOST_ENTRIES ? entries.count - MOST_ENTRIES : 0; i < entries.count; i++) {
        const struct row *entry = entries.items[i];

        add_line(out, row_int(entry, PAST_REPAIR) ? "Repair" : "Fault", "%s, %s%s%s%s%s",
                 when(row_int(entry, PAST_TIME)).text, row_string(entry, PAST_WHERE),
                 row_text(entry, PAST_USER) ? ", by " : "", row_string(entry, PAST_USER),
                 row_text(entry, PAST_MESSAGE) ? ": " : "", row_string(entry, PAST_MESSAGE));
    }
    if (!entries.count)
        buf_puts(out, row_known(cluster, CLUSTER_DUMPED) ? "  Unknown: a dump has none.\n"
                                                         : "  None is remembered.\n");
    if (row_known(cluster, CLUSTER_PAST_SINCE) && !faulty)
        add_line(out, "Unknown", "any before %s", when(row_int(cluster, CLUSTER_PAST_SINCE)).text);
    vec_free(&entries);
    buf_free(&summary);
}

static void add_proof(const struct row *subject, struct buf *out)
{
    const char *host =
        row_kind(subject) == KIND_PORT ? port_link_host(subject) : row_text(subject_node(subject), NODE_NAME);
    char *target = row_kind(subject) == KIND_PORT  ? mem_printf("%s/%u", row_string(subject, PORT_SHORT_NAME),
                                                                (unsigned)row_uint(subject, PORT_NUMBER))
                   : row_kind(subject) == KIND_GPU ? mem_printf("%s:%s", host, row_text(subject, GPU_ADDRESS))
                                                   : mem_strdup(host);

    buf_puts(out, "\nTo tell that the repair worked\n  fabtop do mark-repaired ");
    text_add_quoted(out, target);
    buf_puts(out, " --note 'what was done' --yes\n");
    if (host && hostlist_name_is_safe(host))
        buf_printf(out, "  fabtop accept -w %s --yes\n", host);
    buf_puts(
        out,
        row_kind(subject) == KIND_PORT
            ? "  The link is active at its full width and speed, and gains no error in an hour under load.\n"
            : "  The node passes, and the finding does not come back under load.\n");
    free(target);
}

void ticket_write(const struct row *subject, struct buf *out)
{
    const struct row *cluster = model_cluster(row_model(subject));
    const struct row *peer = row_kind(subject) == KIND_PORT ? port_peer(subject) : NULL;
    char *where = parts_where(subject), *plain = phrase_plain(where);
    struct vec findings = {0};
    bool faulty = false;

    find_findings(subject, &findings);
    vec_each (const struct row *, finding, &findings)
        faulty |= finding_hardware(finding) && row_int(finding, FINDING_SEVERITY) >= SEVERITY_WARNING;
    buf_printf(
        out, "%s%s, as of %s\n", row_kind(subject) == KIND_PORT ? "The link at " : "", plain,
        when(row_int(cluster, row_known(cluster, CLUSTER_DUMPED) ? CLUSTER_DUMPED : CLUSTER_TIME)).text);
    add_findings(subject, &findings, out);
    if (row_kind(subject) != KIND_PORT) {
        add_node(subject, &findings, out);
        buf_puts(out, "\nWhat else drops when it is pulled\n");
        add_line(out, "The node", "it must be powered off, with all that runs on it");
        add_jobs(subject_node(subject), out);
    } else {
        add_end(subject, out);
        if (peer)
            add_end(peer, out);
        else
            buf_puts(out, "\nThe other end is unknown.\n");
        buf_puts(out, "\nWhat else drops when it is pulled\n");
        add_link_drops(subject, out);
    }
    add_past(subject, faulty, out);
    add_proof(subject, out);
    vec_free(&findings);
    free(plain);
    free(where);
}
