#include "sources/cabling/compare.h"

#include "base/guid_table.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "model/phrase.h"
#include "model/update.h"
#include "sources/cabling/names.h"

#include <stdlib.h>
#include <string.h>

/* A plan is taken to list all links of a sort if it lists any. UFM's have one sort to a file. */
enum link_sort {
    TO_HOST,
    BETWEEN_SWITCHES,
    INSIDE_DIRECTOR,
    LINK_SORTS
};

struct comparison {
    struct model *model;
    struct plan_names names;
    /* The ports that the plan names, and as port 0 their devices. */
    struct guid_table planned;
    /* The links that have been listed as not found, by their ends' names. */
    struct map listed;
    uint64_t counts[LINK_SORTS], unchecked, mismatches;
};

static bool is_switch(const struct row *device)
{
    return row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH);
}

static enum link_sort sort_of(const struct row *one, const struct row *other)
{
    const char *name = row_string(one, DEVICE_DESCRIPTION);

    if (!is_switch(one) || !is_switch(other))
        return TO_HOST;
    return text_starts_with(name, "MF0;") && strchr(name, '/') != strrchr(name, '/') &&
                   strncmp(name, row_string(other, DEVICE_DESCRIPTION), strcspn(name, "/") + 1) == 0
               ? INSIDE_DIRECTOR
               : BETWEEN_SWITCHES;
}

static bool is_planned(const struct comparison *comparison, const struct row *port, bool device)
{
    return guid_table_get(&comparison->planned, row_uint(port, PORT_GUID),
                          device ? 0 : (unsigned)row_uint(port, PORT_NUMBER));
}

/* Returns whether it is new. */
static bool mark(struct comparison *comparison, const struct row *device, unsigned port)
{
    bool is_new = device && !guid_table_get(&comparison->planned, row_uint(device, DEVICE_GUID), port);

    if (is_new)
        guid_table_add(&comparison->planned, row_uint(device, DEVICE_GUID), port, comparison);
    return is_new;
}

static const struct row *port_of(const struct comparison *comparison, const struct found_end *end)
{
    return model_port(comparison->model, row_uint(end->device, DEVICE_GUID), end->port);
}

/* The fields of an end are its name, GUID and port. */
static void put_end(struct row *mismatch, enum field name, const struct found_end *found,
                    const struct planned_end *end)
{
    if (!found->device || !found->port)
        update_printf(mismatch, name, P_DEVICE " " P_DEVICE,
                      text_starts_with(end->port, end->device) ? "" : end->device, end->port);
    else if (is_switch(found->device) || found->port > 1)
        update_printf(mismatch, name, P_DEVICE "/%u", device_short_name(found->device), found->port);
    else
        update_printf(mismatch, name, P_DEVICE, device_short_name(found->device));
    if (!found->device && (text_starts_with(end->port, end->device) || text_equal(end->port, "1")))
        update_printf(mismatch, name, P_DEVICE, text_equal(end->port, "1") ? end->device : end->port);
    update_uint(mismatch, name + 1, row_uint(found->device, DEVICE_GUID));
    update_uint(mismatch, name + 2, found->port);
}

static void put_host(struct row *mismatch, const struct found_end *found, const struct planned_end *end)
{
    char *word = mem_strndup(end->device, strcspn(end->device, " ")), *lower = cabling_lower(word);
    const struct model *model = row_model(mismatch);

    update_text(mismatch, MISMATCH_HOST,
                found->host                ? found->host
                : model_node(model, word)  ? word
                : model_node(model, lower) ? lower
                                           : NULL);
    free(lower);
    free(word);
}

/* A card with its factory's name may be the one that the plan means. */
static bool may_be_unnamed(const struct comparison *comparison, const struct found_end *near,
                           const struct found_end *far)
{
    const struct row *there = row_parent(port_live_peer(port_of(comparison, near)));

    return !far->device && there && !is_switch(there) && !row_text(there, DEVICE_NODE) &&
           text_equal(row_text(there, DEVICE_NAME), row_text(there, DEVICE_DESCRIPTION));
}

static void add_mismatch(struct comparison *comparison, const struct planned_link *link,
                         const struct found_end found[2], size_t near)
{
    struct row *mismatch =
        update_row(comparison->model, KIND_MISMATCH, KEY(.number = {comparison->mismatches++}));

    update_text(mismatch, MISMATCH_LINE, link->line);
    put_end(mismatch, MISMATCH_NEAR, &found[near], &link->ends[near]);
    put_end(mismatch, MISMATCH_FAR, &found[!near], &link->ends[!near]);
    put_host(mismatch, &found[!near], &link->ends[!near]);
}

/* Whether it is the first time, from either end. */
static bool list_link(struct comparison *comparison, const struct planned_link *link)
{
    const struct planned_end *ends = link->ends;
    size_t first = strcmp(ends[0].device, ends[1].device) > 0;
    char *key = mem_printf("%s\t%s\t%s\t%s", ends[first].device, ends[first].port, ends[!first].device,
                           ends[!first].port);
    bool is_new = !map_put(&comparison->listed, key, comparison);

    free(key);
    return is_new;
}

static void compare_link(struct comparison *comparison, const struct planned_link *link)
{
    const struct found_end found[2] = {plan_names_find(&comparison->names, &link->ends[0]),
                                       plan_names_find(&comparison->names, &link->ends[1])};
    size_t near =
        is_switch(found[0].device) ? 0 : is_switch(found[1].device) || found[0].device || found[0].host;
    const struct row *port = port_of(comparison, &found[near]);
    bool is_new = false,
         matches = port && port_peer(port) && port_peer(port) == port_of(comparison, &found[!near]);

    /* Of two names that the fabric lacks, the host's is the one that comes again in its port. */
    near |=
        !found[0].device && !found[1].device && text_starts_with(link->ends[0].port, link->ends[0].device);
    for (size_t i = 0; i < 2; i++) {
        mark(comparison, found[i].device, 0);
        is_new |= mark(comparison, found[i].device, found[i].port);
    }
    if (matches ? !is_new : !list_link(comparison, link))
        return;
    if (found[0].device && found[1].device)
        comparison->counts[sort_of(found[0].device, found[1].device)]++;
    if (matches)
        return;
    if (found[0].ambiguous || found[1].ambiguous || may_be_unnamed(comparison, &found[near], &found[!near]))
        comparison->unchecked++;
    else
        add_mismatch(comparison, link, found, near);
}

static void find_unplanned(struct comparison *comparison, const struct row *port)
{
    const struct row *peer = port_live_peer(port), *near = row_parent(port), *far = row_parent(peer);

    if (!peer || !is_switch(near) || is_planned(comparison, port, false) ||
        is_planned(comparison, peer, false) ||
        (is_switch(far) && key_compare(row_key(port), row_key(peer)) > 0) ||
        row_is(far, DEVICE_TYPE, DEVICE_IS_AGGREGATION) || !comparison->counts[sort_of(near, far)] ||
        !(is_planned(comparison, port, true) || is_planned(comparison, peer, true)))
        return;
    add_mismatch(comparison, &(struct planned_link){.ends = {{"", ""}, {"", ""}}},
                 (struct found_end[]){
                     {near, .port = (unsigned)row_uint(port, PORT_NUMBER)},
                     {far, (unsigned)row_uint(peer, PORT_NUMBER), .host = row_text(far, DEVICE_NODE)}},
                 0);
}

void cabling_compare(const struct cabling *cabling, struct model *model)
{
    struct comparison comparison = {.model = model};

    plan_names_index(&comparison.names, model);
    update_mark(model, NULL, KIND_MISMATCH);
    vec_each (const struct planned_link *, link, &cabling->links)
        compare_link(&comparison, link);
    model_each (port, model, KIND_PORT)
        find_unplanned(&comparison, port);
    update_sweep(model, NULL, KIND_MISMATCH);
    update_uint(model_cluster(model), CLUSTER_PLANS_HOSTS, comparison.counts[TO_HOST]);
    update_uint(model_cluster(model), CLUSTER_PLANS_TRUNKS,
                comparison.counts[BETWEEN_SWITCHES] + comparison.counts[INSIDE_DIRECTOR]);
    update_uint(model_cluster(model), CLUSTER_PLAN_UNCHECKED, comparison.unchecked);
    plan_names_free(&comparison.names);
    guid_table_free(&comparison.planned);
    map_free(&comparison.listed, NULL);
}
