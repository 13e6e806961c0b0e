#include "sources/fabric/hosts.h"

#include "base/guid_table.h"
#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/map.h"
#include "base/text.h"
#include "model/update.h"
#include "sources/fabric/short_names.h"

#include <stdlib.h>
#include <string.h>

char *hosts_from_description(const char *description)
{
    size_t length = strcspn(description, " ");
    const char *rest = description + length + strspn(description + length, " ");
    char *host = mem_strndup(description, length);

    /* Factory descriptions have more words, or a second one that is no device name such as mlx5_0 or HCA-1.
     */
    if (hostlist_name_is_safe(host) && !strchr(rest, ' ') && (!*rest || strpbrk(rest, "0123456789")) &&
        !text_starts_with(host, "localhost"))
        return host;
    free(host);
    return NULL;
}

uint64_t hosts_fingerprint(const struct model *model)
{
    uint64_t hash = map_hash_number(0, model_count(model, KIND_DEVICE));

    model_each (node, model, KIND_NODE) {
        hash = map_hash_text(hash, row_text(node, NODE_NAME));
        row_each_child (hca, node, KIND_HCA)
            hash = map_hash_text(map_hash_number(hash, row_uint(hca, HCA_GUID)), row_text(hca, HCA_NAME));
    }
    return hash;
}

struct join {
    struct model *model;
    /* From a GUID to the first HCA row that has it, and to one more if another node claims it too. */
    struct guid_table hcas;
    struct hostset nodes;
    /* From a host to the last device joined to it. */
    struct map last_device;
};

static void index_node(struct join *join, struct row *node)
{
    hostset_add(&join->nodes, row_text(node, NODE_NAME));
    row_each_child (hca, node, KIND_HCA) {
        uint64_t guid = row_uint(hca, HCA_GUID);
        const struct row *first = guid_table_get(&join->hcas, guid, 0);

        if (guid && (!first || (row_parent(first) != node && !guid_table_get(&join->hcas, guid, 1))))
            guid_table_add(&join->hcas, guid, first != NULL, hca);
    }
}

/* The name that the node list uses for this host, if exactly one matches. */
static const char *listed_name(const struct join *join, const char *host)
{
    const char *listed = hostset_find(&join->nodes, host);

    return listed ? listed : host;
}

static void name_host(const struct join *join, struct row *device)
{
    uint64_t guid = row_uint(device, DEVICE_GUID);
    const struct row *hca = guid_table_get(&join->hcas, guid, 0);
    bool contested = guid_table_get(&join->hcas, guid, 1);

    /* A device that only sysfs has shown was joined when it was added. */
    if (!row_known(device, DEVICE_DESCRIPTION))
        return;
    if (contested || !row_is(device, DEVICE_TYPE, DEVICE_IS_HCA))
        hca = NULL;

    char *host = hca || !row_is(device, DEVICE_TYPE, DEVICE_IS_HCA)
                     ? NULL
                     : hosts_from_description(row_string(device, DEVICE_DESCRIPTION));

    update_text(device, DEVICE_NODE, hca ? row_text(hca, HCA_NODE) : host ? listed_name(join, host) : NULL);
    update_text(device, DEVICE_HCA, row_text(hca, HCA_NAME));
    update_int(device, DEVICE_VERIFIED, hca != NULL);
    free(host);
}

static void chain_device(struct join *join, struct row *device)
{
    const char *host = row_text(device, DEVICE_NODE);
    struct row *node = model_node(join->model, host);

    update_state(device, DEVICE_NEXT, VALUE_UNKNOWN);
    if (!node)
        return;

    struct row *last = map_put(&join->last_device, host, device);

    update_uint(last ? last : node, last ? DEVICE_NEXT : NODE_DEVICE, row_uint(device, DEVICE_GUID));
}

void hosts_join(struct model *model)
{
    struct join join = {.model = model};

    model_each (node, model, KIND_NODE) {
        update_state(node, NODE_DEVICE, VALUE_UNKNOWN);
        index_node(&join, node);
    }
    model_each (device, model, KIND_DEVICE) {
        name_host(&join, device);
        chain_device(&join, device);
    }
    short_names_assign(model);
    guid_table_free(&join.hcas);
    hostset_free(&join.nodes);
    map_free(&join.last_device, NULL);
}
