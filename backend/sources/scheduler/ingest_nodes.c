#include "sources/scheduler/ingest.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "model/phrase.h"

#include <stdlib.h>

/* What one report changed. The lists hold the model's names. */
struct node_changes {
    bool members, states;
    /* One has been started, or has a new state or reason for being out of service. */
    bool details;
    struct vec out_of_service, in_service;
};

/* Exact names are offered first, so that node01.other cannot claim the row of node01. */
static void join_names(struct batch_ingest *ingest, bool exact)
{
    map_each (entry, &ingest->reports[SUBJECT_NODES].nodes) {
        if (exact != (model_node(ingest->live->model, entry->key) != NULL))
            continue;
        const char *host = row_text(roster_offer(ingest->live->roster, entry->key), NODE_NAME);
        if (host)
            map_put(&ingest->node_of_host, host, entry->value);
    }
}

static bool is_out_of_service(int64_t state)
{
    return state == BATCH_DRAINING || state == BATCH_DRAINED || state == BATCH_DOWN ||
           state == BATCH_MAINTENANCE;
}

/* For the caller to free; NULL if there is none. */
static char *whole_reason(const struct batch_node *node)
{
    const char *parts[] = {node->remark, node->reason, node->held_back};
    struct buf reason = {0};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i] && *parts[i]) {
            buf_separate(&reason, "; ");
            buf_puts(&reason, parts[i]);
        }
    }
    return reason.data;
}

void batch_ingest_put_details(struct batch_ingest *ingest)
{
    bool apart = ingest->ops->listings[SUBJECT_DETAILS].request != NULL;

    map_each (entry, &ingest->node_of_host) {
        const struct batch_node *node = entry->value;
        struct row *row = model_node(ingest->live->model, entry->key);

        node = apart ? map_get(&ingest->reports[SUBJECT_DETAILS].nodes, node->name) : node;
        update_text(row, NODE_PARTITIONS, node ? node->partitions : NULL);
        update_text(row, NODE_ADDRESS, node ? node->address : NULL);
        if (node && node->gpus > 0)
            update_int(row, NODE_BATCH_GPUS, node->gpus);
        else
            update_state(row, NODE_BATCH_GPUS, VALUE_UNKNOWN);
    }
}

static void put_node(struct row *row, const struct batch_node *node, struct node_changes *changes)
{
    int64_t before = row_int(row, NODE_BATCH_STATE);
    void *host = (void *)row_text(row, NODE_NAME);
    char *reason = whole_reason(node);

    if (!row_text(row, NODE_BATCH_STATE))
        changes->members = true;
    else if (before != node->state && is_out_of_service(node->state))
        vec_push(&changes->out_of_service, host);
    else if (is_out_of_service(before) && (node->state == BATCH_IDLE || node->state == BATCH_BUSY))
        vec_push(&changes->in_service, host);
    if (row_text(row, NODE_BATCH_STATE) && before != node->state)
        changes->details |= before == BATCH_OFF || before == BATCH_BOOTING || is_out_of_service(node->state);
    changes->details |= row_text(row, NODE_BATCH_STATE) && reason && text_is_clean(reason) &&
                        !text_equal(reason, row_text(row, NODE_BATCH_REASON));
    changes->states |= !row_is(row, NODE_BATCH_STATE, node->state);
    update_int(row, NODE_BATCH_STATE, node->state);
    update_text(row, NODE_BATCH_REASON, reason);
    free(reason);
    update_text(row, NODE_BATCH_NATIVE, node->native_state);
}

void batch_ingest_outdate_node(struct row *node)
{
    update_state(node, NODE_BATCH_STATE, VALUE_STALE);
    update_state(node, NODE_BATCH_REASON, VALUE_STALE);
    update_state(node, NODE_BATCH_NATIVE, VALUE_STALE);
}

static void put_outsider(struct batch_ingest *ingest, struct row *row, struct node_changes *changes)
{
    bool was_member = row_text(row, NODE_BATCH_STATE) != NULL;

    /* Its record may be the one that could not be read. */
    if (ingest->reports[SUBJECT_NODES].skipped) {
        if (was_member)
            batch_ingest_outdate_node(row);
        return;
    }
    changes->members |= was_member;
    if (roster_was_offered(ingest->live->roster, row_text(row, NODE_NAME))) {
        update_remove(row);
        return;
    }
    update_state(row, NODE_BATCH_STATE, VALUE_UNSUPPORTED);
    update_text(row, NODE_BATCH_REASON, NULL);
    update_text(row, NODE_BATCH_NATIVE, NULL);
    update_text(row, NODE_JOBS, NULL);
    update_text(row, NODE_PARTITIONS, NULL);
    update_text(row, NODE_ADDRESS, NULL);
    update_state(row, NODE_BATCH_GPUS, VALUE_UNKNOWN);
}

static void tell(struct model *model, const struct vec *hosts, const char *what)
{
    if (hosts->count == 1) {
        const char *host = hosts->items[0];
        const struct row *node = model_node(model, host);
        const char *reason = row_string(node, NODE_BATCH_REASON);
        update_event(model, EVENT_STATE, SEVERITY_OK, host, P_HOST " is now %s%s" P_PRIVATE, host,
                     row_text(node, NODE_BATCH_STATE), *reason ? ": " : "", reason);
    } else if (hosts->count) {
        char *folded = hostlist_fold(hosts);
        update_event(model, EVENT_STATE, SEVERITY_OK, NULL, P_HOSTS " are now %s", folded, what);
        free(folded);
    }
}

bool batch_ingest_put_nodes(struct batch_ingest *ingest)
{
    struct model *model = ingest->live->model;
    struct node_changes changes = {0};

    map_free(&ingest->node_of_host, NULL);
    join_names(ingest, true);
    join_names(ingest, false);
    model_each (row, model, KIND_NODE) {
        const struct batch_node *node = map_get(&ingest->node_of_host, row_text(row, NODE_NAME));
        if (node)
            put_node(row, node, &changes);
        else
            put_outsider(ingest, row, &changes);
    }
    batch_ingest_put_details(ingest);
    ingest->wants_details |= changes.details;
    tell(model, &changes.out_of_service, "out of service");
    tell(model, &changes.in_service, "back in service");
    vec_free(&changes.out_of_service);
    vec_free(&changes.in_service);
    if (changes.members || changes.states)
        LIVE_CALL(ingest->live, nodes_changed);
    return changes.members;
}
