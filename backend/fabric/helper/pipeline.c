#include "fabric/helper/pipeline.h"

#include <infiniband/mad.h>
#include <stdlib.h>
#include <string.h>

enum {
    REDIRECT_LIMIT = 3,
    /* The kernel reports each timeout. A query is given up this long after it should have. */
    OVERDUE_US = 1000000,
    EXPIRY_CHECK_US = 50000,
    LOST_LIMIT = 6,
    PERMISSIVE_LID = 0xffff,
};

static void list_append(struct query_list *list, struct query *query)
{
    query->next = NULL;
    *(list->first ? &list->last->next : &list->first) = query;
    list->last = query;
}

static void list_prepend(struct query_list *list, struct query *query)
{
    query->next = list->first;
    if (!list->first)
        list->last = query;
    list->first = query;
}

static struct query *list_take(struct query_list *list)
{
    struct query *query = list->first;

    if (query)
        list->first = query->next;
    return query;
}

static struct query_list *list_for(struct pipeline *pipeline, const struct query *query)
{
    if (query->endpoint)
        return &query->endpoint->waiting;
    return query->urgent ? &pipeline->urgent_smps : &pipeline->smps;
}

/* Endpoints take turns, so that a slow or dead one holds up only itself. */
static void offer_turn(struct pipeline *pipeline, struct endpoint *endpoint)
{
    if (!endpoint || endpoint->ready || !endpoint->waiting.first ||
        endpoint->in_flight >= pipeline->settings->per_device)
        return;
    endpoint->ready = true;
    endpoint->next_ready = NULL;
    *(pipeline->first_ready ? &pipeline->last_ready->next_ready : &pipeline->first_ready) = endpoint;
    pipeline->last_ready = endpoint;
}

void endpoint_aim(struct endpoint *endpoint, uint16_t lid)
{
    endpoint->address = (struct mad_address){.lid = lid, .qp = 1, .qkey = IB_DEFAULT_QP1_QKEY};
}

void pipeline_add(struct pipeline *pipeline, const struct query *query)
{
    struct query *copy = mem_resize(NULL, 1, sizeof *copy);

    *copy = *query;
    if (!copy->tries)
        copy->tries = pipeline->settings->retries + 1;
    if (!copy->timeout_ms)
        copy->timeout_ms = pipeline->settings->timeout_ms;
    if (copy->endpoint && copy->endpoint->slow && copy->timeout_ms < PATIENT_TIMEOUT_MS)
        copy->timeout_ms = PATIENT_TIMEOUT_MS;
    list_append(list_for(pipeline, copy), copy);
    offer_turn(pipeline, copy->endpoint);
}

static unsigned class_of(const struct query *query)
{
    return query->endpoint ? IB_PERFORMANCE_CLASS : query->lid ? IB_SMI_CLASS : IB_SMI_DIRECT_CLASS;
}

static void encode(const struct pipeline *pipeline, const struct query *query, uint8_t mad[MAD_BYTES])
{
    ib_dr_path_t path = {.cnt = query->route.hops};
    uint8_t data[IB_SMP_DATA_SIZE] = {0};
    ib_rpc_t rpc = {
        .mgtclass = (int)class_of(query),
        .method = query->set ? IB_MAD_METHOD_SET : IB_MAD_METHOD_GET,
        .attr = {.id = query->attribute, .mod = query->endpoint ? 0 : query->select},
        .dataoffs = IB_SMP_DATA_OFFS,
        .datasz = sizeof data,
        .mkey = query->endpoint ? 0 : pipeline->settings->m_key,
        .trid = query->tid,
    };

    memcpy(path.p, query->route.ports, sizeof query->route.ports);
    if (query->set)
        memcpy(data, query->set, sizeof data);
    if (query->endpoint)
        mad_set_field(data, 0, IB_PC_PORT_SELECT_F, query->select);
    memset(mad, 0, MAD_BYTES);
    mad_encode(mad, &rpc, &path, data);
}

/* Each try has a TID of its own, which also names its slot. The kernel keeps only the low 32 bits as they
 * are. */
static void send_query(struct pipeline *pipeline, struct query *query)
{
    struct mad_address smp = {.lid = query->lid ? query->lid : PERMISSIVE_LID};
    uint8_t mad[MAD_BYTES];

    do
        query->tid = ++pipeline->last_tid;
    while (!query->tid || pipeline->slots[query->tid % SLOT_COUNT]);
    pipeline->slots[query->tid % SLOT_COUNT] = query;
    pipeline->in_flight++;
    ++*(query->endpoint ? &query->endpoint->in_flight : &pipeline->smps_in_flight);
    if (query->tally)
        ++*query->tally;
    query->sent_us = pipeline->now_us;

    encode(pipeline, query, mad);
    if (!pipeline->transport->send(pipeline->transport, query->endpoint ? &query->endpoint->address : &smp,
                                   mad, query->timeout_ms))
        pipeline->broken = true;
}

static struct query *next_query(struct pipeline *pipeline)
{
    if (pipeline->smps_in_flight < SMP_LIMIT && (pipeline->urgent_smps.first || pipeline->smps.first))
        return list_take(pipeline->urgent_smps.first ? &pipeline->urgent_smps : &pipeline->smps);
    while (pipeline->first_ready) {
        struct endpoint *endpoint = pipeline->first_ready;

        pipeline->first_ready = endpoint->next_ready;
        endpoint->ready = false;
        if (endpoint->waiting.first)
            return list_take(&endpoint->waiting);
    }
    return NULL;
}

static void fill(struct pipeline *pipeline)
{
    struct query *query;

    while (!pipeline->broken && pipeline->in_flight < pipeline->settings->in_flight &&
           (query = next_query(pipeline))) {
        send_query(pipeline, query);
        offer_turn(pipeline, query->endpoint);
    }
}

static void release_slot(struct pipeline *pipeline, const struct query *query)
{
    pipeline->slots[query->tid % SLOT_COUNT] = NULL;
    pipeline->in_flight--;
    --*(query->endpoint ? &query->endpoint->in_flight : &pipeline->smps_in_flight);
    offer_turn(pipeline, query->endpoint);
}

static void finish(struct query *query, enum answer answer, uint8_t *data)
{
    query->done(query, answer, data);
    free(query);
}

static void send_again(struct pipeline *pipeline, struct query *query)
{
    list_prepend(list_for(pipeline, query), query);
    offer_turn(pipeline, query->endpoint);
}

static void retry(struct pipeline *pipeline, struct query *query)
{
    if (--query->tries)
        send_again(pipeline, query);
    else
        finish(query, ANSWER_NONE, NULL);
}

static void redirect(struct pipeline *pipeline, struct query *query, uint8_t *class_info)
{
    struct mad_address to = {
        .lid = (uint16_t)mad_get_field(class_info, 0, IB_CPI_REDIRECT_LID_F),
        .qp = mad_get_field(class_info, 0, IB_CPI_REDIRECT_QP_F),
        .qkey = mad_get_field(class_info, 0, IB_CPI_REDIRECT_QKEY_F),
        .sl = (uint8_t)mad_get_field(class_info, 0, IB_CPI_REDIRECT_SL_F),
    };

    /* No LID means a redirect by GID, to another subnet. */
    if (!to.lid || !to.qp || ++query->redirects > REDIRECT_LIMIT) {
        finish(query, ANSWER_REFUSED, NULL);
        return;
    }
    query->endpoint->address = to;
    send_again(pipeline, query);
}

static bool is_about(const struct query *query, uint8_t *mad)
{
    if (mad_get_field(mad, 0, IB_MAD_ATTRID_F) != query->attribute)
        return false;
    if (!query->endpoint || query->attribute == CLASS_PORT_INFO)
        return true;

    unsigned select = mad_get_field(mad, IB_PC_DATA_OFFS, IB_PC_PORT_SELECT_F);

    return select == query->select || select == 0;
}

static void take_reply(struct pipeline *pipeline, struct query *query, uint8_t *mad)
{
    bool directed = class_of(query) == IB_SMI_DIRECT_CLASS;
    unsigned status = mad_get_field(mad, 0, directed ? IB_DRSMP_STATUS_F : IB_MAD_STATUS_F);

    if (query->endpoint && (status & IB_MAD_STS_REDIRECT))
        redirect(pipeline, query, mad + IB_PC_DATA_OFFS);
    else if (status & IB_MAD_STS_BUSY || (!status && !is_about(query, mad)))
        retry(pipeline, query);
    else if (status)
        finish(query, ANSWER_REFUSED, NULL);
    else
        finish(query, ANSWER_OK, mad + IB_SMP_DATA_OFFS);
}

static struct query *match(const struct pipeline *pipeline, uint8_t *mad)
{
    uint32_t tid = (uint32_t)mad_get_field64(mad, 0, IB_MAD_TRID_F);
    struct query *query = pipeline->slots[tid % SLOT_COUNT];

    return query && query->tid == tid && mad_get_field(mad, 0, IB_MAD_MGMTCLASS_F) == class_of(query) ? query
                                                                                                      : NULL;
}

static void expire(struct pipeline *pipeline)
{
    if (pipeline->now_us < pipeline->next_expiry_check_us)
        return;
    pipeline->next_expiry_check_us = pipeline->now_us + EXPIRY_CHECK_US;
    for (size_t i = 0; i < SLOT_COUNT && !pipeline->broken; i++) {
        struct query *query = pipeline->slots[i];

        if (!query || pipeline->now_us < query->sent_us + query->timeout_ms * UINT64_C(1000) + OVERDUE_US)
            continue;
        /* ibsim hands SMInfo to the manager's process, and reports no timeout if that has stopped. */
        if (query->attribute != IB_ATTR_SMINFO && ++pipeline->lost_in_a_row >= LOST_LIMIT)
            pipeline->broken = true;
        release_slot(pipeline, query);
        retry(pipeline, query);
    }
}

bool pipeline_idle(const struct pipeline *pipeline)
{
    return !pipeline->in_flight && !pipeline->first_ready && !pipeline->smps.first &&
           !pipeline->urgent_smps.first;
}

bool pipeline_run(struct pipeline *pipeline, unsigned wait_ms)
{
    uint8_t mad[MAD_BYTES];

    fill(pipeline);
    if (!pipeline->in_flight || pipeline->broken)
        return false;

    enum arrival arrival = pipeline->transport->receive(pipeline->transport, mad, wait_ms);

    pipeline->now_us = pipeline->transport->now_us(pipeline->transport);
    pipeline->broken = arrival == ARRIVED_ERROR;
    if (arrival == ARRIVED_REPLY || arrival == ARRIVED_TIMEOUT) {
        struct query *query = match(pipeline, mad);

        pipeline->lost_in_a_row = 0;
        if (query) {
            release_slot(pipeline, query);
            if (arrival == ARRIVED_REPLY && mad_get_field(mad, 0, IB_MAD_RESPONSE_F))
                take_reply(pipeline, query, mad);
            else
                retry(pipeline, query);
        }
    }
    /* After the process was stopped for a while, the replies that wait are read before anything expires. */
    if (arrival == ARRIVED_NOTHING)
        expire(pipeline);
    return arrival != ARRIVED_NOTHING;
}

void pipeline_give_up(struct pipeline *pipeline, struct endpoint *endpoint)
{
    struct query_list waiting = endpoint->waiting;
    struct query *query;

    endpoint->waiting = (struct query_list){0};
    for (size_t i = 0; i < SLOT_COUNT && endpoint->in_flight; i++) {
        if (pipeline->slots[i] && pipeline->slots[i]->endpoint == endpoint)
            pipeline->slots[i]->tries = 1;
    }
    while ((query = list_take(&waiting)))
        finish(query, ANSWER_NONE, NULL);
}

static void wait_for_flights(struct pipeline *pipeline)
{
    struct mad_transport *transport = pipeline->transport;
    uint64_t deadline_us = transport->now_us(transport) + OVERDUE_US;
    uint8_t mad[MAD_BYTES];

    while (pipeline->in_flight && !pipeline->broken && transport->now_us(transport) < deadline_us) {
        enum arrival arrival = transport->receive(transport, mad, 20);
        struct query *query =
            arrival == ARRIVED_REPLY || arrival == ARRIVED_TIMEOUT ? match(pipeline, mad) : NULL;

        pipeline->broken = arrival == ARRIVED_ERROR;
        if (query) {
            release_slot(pipeline, query);
            free(query);
        }
    }
}

void pipeline_drain(struct pipeline *pipeline)
{
    struct query *query;

    wait_for_flights(pipeline);
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if ((query = pipeline->slots[i])) {
            release_slot(pipeline, query);
            free(query);
        }
    }
    while ((query = next_query(pipeline))) {
        offer_turn(pipeline, query->endpoint);
        free(query);
    }
}
