#include "check/known_links.h"

#include "base/state_file.h"
#include "base/text.h"
#include "check/memory.h"
#include "model/sysfs_ports.h"
#include "model/update.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    NAME_SIZE = 260,
    LINK_LIMIT = 4096,
};

/* The payload is a count, and then each link's fields in this order. */
static const struct state_format format = {.magic = "FTOPLINK", .version = 1};

struct known_link {
    uint64_t guid, number, layer;
    char hca[NAME_SIZE], pci_address[NAME_SIZE];
    /* The best rate, in Mb/s, and when it last had it. That time is 0 for a port that has never been up. */
    uint64_t best_mbps;
    int64_t good_ms;

    /* Not saved: the row of KIND_HCA_PORT that it is now, or NULL. */
    const struct row *port;
};

static void encode(const struct vec *links, struct buf *out)
{
    buf_add_varint(out, links->count);
    vec_each (const struct known_link *, link, links) {
        buf_add_u64(out, link->guid);
        buf_add_varint(out, link->number);
        buf_add_varint(out, link->layer);
        buf_add_string(out, link->hca);
        buf_add_string(out, link->pci_address);
        buf_add_varint(out, link->best_mbps);
        buf_add_zigzag(out, link->good_ms);
    }
}

static bool decode(struct vec *links, struct cursor in)
{
    uint64_t count = cursor_varint(&in);

    while (links->count < count && count <= LINK_LIMIT && !in.failed) {
        struct known_link *link = mem_new(1, sizeof *link);

        link->guid = cursor_u64(&in);
        link->number = cursor_varint(&in);
        link->layer = cursor_varint(&in);
        cursor_string(&in, link->hca, sizeof link->hca);
        cursor_string(&in, link->pci_address, sizeof link->pci_address);
        link->best_mbps = cursor_varint(&in);
        link->good_ms = cursor_zigzag(&in);
        vec_push(links, link);
    }
    if (in.failed || links->count != count)
        vec_free_all(links);
    return links->count == count && !in.failed;
}

static enum state_result load(const char *path, struct vec *links, struct error *error)
{
    struct buf bytes = {0};
    enum state_result result = state_file_read(path, &format, &bytes, NULL, error);

    if (result == STATE_READ && !decode(links, cursor_over(bytes.data, bytes.length))) {
        error_set(error, "%s is damaged", path);
        result = STATE_DAMAGED;
    }
    buf_free(&bytes);
    return result;
}

/* From the surest to the least sure. Names shift when a card goes, and a card that is replaced has a new
 * GUID. */
enum likeness {
    SAME_CARD,
    SAME_SLOT,
    SAME_NAME,
    /* A new card, whose link is up, in another slot. */
    STAND_IN,
};

static bool is_like(const struct known_link *link, const struct row *port, enum likeness likeness)
{
    const struct row *hca = row_parent(port);

    if (link->number != row_uint(port, HCA_PORT_NUMBER) || link->layer != hca_port_layer(port))
        return false;
    switch (likeness) {
    case SAME_CARD:
        return link->guid == row_uint(hca, HCA_GUID);
    case SAME_SLOT:
        return *link->pci_address && text_equal(link->pci_address, row_text(hca, HCA_PCI_ADDRESS));
    case SAME_NAME:
        return !*link->pci_address && text_equal(link->hca, row_text(hca, HCA_NAME));
    default:
        return row_is(port, HCA_PORT_STATE, LINK_ACTIVE);
    }
}

static void match_port(struct vec *links, struct vec *ports, size_t *at, enum likeness likeness)
{
    vec_each (struct known_link *, link, links) {
        if (!link->port && is_like(link, ports->items[*at], likeness)) {
            link->port = vec_remove_at(ports, *at);
            return;
        }
    }
    ++*at;
}

/* Ports that match no link become new ones. */
static void match(struct vec *links, const struct row *node, const struct history *history)
{
    struct vec ports = {0};

    node_each_hca_port (port, node)
        vec_push(&ports, port);
    for (enum likeness likeness = SAME_CARD; likeness <= STAND_IN; likeness++) {
        for (size_t at = 0; at < ports.count;)
            match_port(links, &ports, &at, likeness);
    }
    vec_each (const struct row *, port, &ports) {
        struct known_link *link = mem_new(1, sizeof *link);
        const struct port_history *past = guid_table_get(&history->index, sysfs_device_guid(row_parent(port)),
                                                         (unsigned)row_uint(port, HCA_PORT_NUMBER));

        link->port = port;
        link->good_ms = past && !past->down ? past->read_ms : 0;
        vec_push(links, link);
    }
    vec_free(&ports);
}

static uint64_t mbps_now(const struct known_link *link)
{
    return (uint64_t)(hca_port_gbps(link->port) * 1000);
}

/* A state that cannot be read is reported as not checked, and changes nothing here. */
static bool is_lost(const struct known_link *link, enum link_fate *fate)
{
    *fate = !link->port ? FATE_GONE : row_is(link->port, HCA_PORT_STATE, LINK_DOWN) ? FATE_DOWN : FATE_SLOWER;
    return *fate == FATE_GONE ||
           (*fate == FATE_DOWN ? link->good_ms != 0 : mbps_now(link) && mbps_now(link) < link->best_mbps);
}

static void take_port(struct known_link *link)
{
    const struct row *hca = row_parent(link->port);
    enum link_fate fate;

    link->guid = sysfs_device_guid(hca);
    link->number = row_uint(link->port, HCA_PORT_NUMBER);
    link->layer = hca_port_layer(link->port);
    snprintf(link->hca, sizeof link->hca, "%s", row_string(hca, HCA_NAME));
    snprintf(link->pci_address, sizeof link->pci_address, "%s", row_string(hca, HCA_PCI_ADDRESS));
    if (row_known(link->port, HCA_PORT_STATE) && !row_is(link->port, HCA_PORT_STATE, LINK_DOWN) &&
        !is_lost(link, &fate)) {
        link->best_mbps = mbps_now(link) ? mbps_now(link) : link->best_mbps;
        link->good_ms = model_time_ms(row_model(hca));
    }
}

static bool is_named(const struct known_link *link, const char *name)
{
    char *whole = mem_printf("%s/%" PRIu64, link->hca, link->number);
    bool named = text_equal(name, "all") || text_equal(name, link->hca) || text_equal(name, whole);

    free(whole);
    return named;
}

static bool forget(struct vec *links, const char *name, struct error *error)
{
    struct buf others = {0};
    bool any = false;
    enum link_fate fate;

    for (size_t i = links->count; i-- > 0;) {
        struct known_link *link = links->items[i];

        if (!is_lost(link, &fate))
            continue;
        if (!is_named(link, name)) {
            buf_separate(&others, ", ");
            buf_puts(&others, link->hca);
            continue;
        }
        any = true;
        link->best_mbps = 0;
        link->good_ms = 0;
        if (link->port)
            take_port(link);
        else
            free(vec_remove_at(links, i));
    }
    any = any || text_equal(name, "all") ||
          error_set(error, "--forget: '%s' is no link that is down, gone or slower; those are: %s", name,
                    others.length ? others.data : "none");
    buf_free(&others);
    return any;
}

static void show_if_lost(const struct known_link *link, struct model *model, const char *node)
{
    enum link_fate fate;

    if (!is_lost(link, &fate))
        return;

    struct row *row = update_row(model, KIND_LOST_LINK, KEY(.number = {link->guid, link->number}));

    update_text(row, LOST_LINK_NODE, node);
    update_text(row, LOST_LINK_HCA, link->hca);
    update_text(row, LOST_LINK_PCI_ADDRESS, *link->pci_address ? link->pci_address : NULL);
    update_int(row, LOST_LINK_FATE, fate);
    update_real(row, LOST_LINK_BEST_GBPS, (double)link->best_mbps / 1000);
    update_real(row, LOST_LINK_GBPS, (double)mbps_now(link) / 1000);
    if (link->good_ms)
        update_int(row, LOST_LINK_GOOD_TIME, link->good_ms);
}

static bool save(const char *path, const struct vec *links, struct error *error)
{
    struct buf bytes = {0};

    encode(links, &bytes);

    bool good = state_file_write(path, &format, &bytes, error);

    buf_free(&bytes);
    return good;
}

/* What is known is judged even if the folder cannot be written. */
enum known_links_result known_links_update(const struct config *config, const struct history *history,
                                           struct model *model, const char *node, struct error *error)
{
    char *path = check_state_path(config, "links", node);
    bool has_any = row_first_child(model_node(model, node), KIND_HCA) || access(path, F_OK) == 0;
    int lock = has_any ? state_file_lock(path, error) : -1;
    struct vec links = {0};
    enum state_result loaded = has_any ? load(path, &links, error) : STATE_MISSING;
    enum known_links_result result = loaded == STATE_DAMAGED ? KNOWN_LINKS_AFRESH : KNOWN_LINKS_SAVED;

    match(&links, model_node(model, node), history);
    vec_each (struct known_link *, link, &links) {
        if (link->port)
            take_port(link);
    }
    if (config->forget && !forget(&links, config->forget, error))
        result = KNOWN_LINKS_REFUSED;
    else if (has_any && (lock < 0 || loaded == STATE_FAILED || !save(path, &links, error)))
        result = KNOWN_LINKS_FAILED;
    vec_each (const struct known_link *, link, &links)
        show_if_lost(link, model, node);
    if (lock >= 0)
        close(lock);
    vec_free_all(&links);
    free(path);
    return result;
}
