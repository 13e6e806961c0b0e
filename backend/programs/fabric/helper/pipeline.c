#include "programs/fabric/helper/pipeline.h"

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

static void endpoints_append(struct endpoint_list *list, struct endpoint *endpoint)
{
    endpoint->ready = true;
    endpoint->next_ready = NULL;
    *(list->first ? &list->last->next_ready : &list->first) = endpoint;
    list->last = endpoint;
}

static struct endpoint *endpoints_take(struct endpoint_list *list)
{
    struct endpoint *endpoint = list->first;

    if (endpoint) {
        list->first = endpoint->next_ready;
        endpoint->ready = false;
    }
    return endpoint;
}

/* Endpoints take turns, so that a slow or dead one holds up only itself. */
static void offer_turn(struct pipeline *pipeline, struct endpoint *endpoint)
{
    if (endpoint && !endpoint->ready && endpoint->waiting.first &&
        endpoint->in_flight < pipeline->settings->per_device)
        endpoints_append(&pipeline->ready, endpoint);
}

static unsigned next_wait_ms(const struct pipeline *pipeline, const struct query *query)
{
    const struct pace *pace = query->endpoint ? &query->endpoint->pace : query->pace;
    unsigned first_ms = query->timeout_ms ? query->timeout_ms : pipeline->settings->timeout_ms;
    unsigned longest_ms = first_ms > PATIENT_TIMEOUT_MS ? first_ms : PATIENT_TIMEOUT_MS;

    if (pace && 2 * pace->slow_ms > first_ms)
        first_ms = 2 * pace->slow_ms;

    uint64_t wait_ms = (uint64_t)first_ms << query->misses;

    return wait_ms > longest_ms || (query->misses && query->tries == 1) ? longest_ms : (unsigned)wait_ms;
}

bool pipeline_is_patient(const struct pipeline *pipeline, const struct query *query)
{
    return next_wait_ms(pipeline, query) > 2 * pipeline->settings->timeout_ms;
}

bool pipeline_has_patience(const struct pipeline *pipeline)
{
    return !pipeline->patient_smps.first && !pipeline->patient_smps_in_flight;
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
    if (copy->endpoint)
        copy->pace = &copy->endpoint->pace;
    list_append(list_for(pipeline, copy), copy);
    offer_turn(pipeline, copy->endpoint);
}

static unsigned class_of(const struct query *query)
{
    return query->endpoint ? IB_PERFORMANCE_CLASS : query->lid ? IB_SMI_CLASS : IB_SMI_DIRECT_CLASS;
}

static void encode(const struct query *query, uint8_t mad[MAD_BYTES])
{
    ib_dr_path_t path = {.cnt = query->route.hops};
    uint8_t data[IB_SMP_DATA_SIZE] = {0};
    ib_rpc_t rpc = {
        .mgtclass = (int)class_of(query),
        .method = query->set ? IB_MAD_METHOD_SET : IB_MAD_METHOD_GET,
        .attr = {.id = query->attribute, .mod = query->endpoint ? 0 : query->select},
        .dataoffs = IB_SMP_DATA_OFFS,
        .datasz = sizeof data,
        .mkey = query->m_keys[query->misses % 2],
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
    query->patient = pipeline_is_patient(pipeline, query);
    *(query->endpoint ? &pipeline->patient_in_flight : &pipeline->patient_smps_in_flight) += query->patient;
    if (query->tally)
        ++*query->tally;
    query->sent_us = pipeline->now_us;
    query->wait_ms = next_wait_ms(pipeline, query);

    encode(query, mad);
    if (!pipeline->transport->send(pipeline->transport, query->endpoint ? &query->endpoint->address : &smp,
                                   mad, query->wait_ms))
        pipeline->broken = true;
}

static struct query *next_smp(struct pipeline *pipeline)
{
    struct query *query;

    if (pipeline->smps_in_flight >= SMP_LIMIT)
        return NULL;
    while ((query = list_take(pipeline->urgent_smps.first ? &pipeline->urgent_smps : &pipeline->smps))) {
        if (!pipeline_is_patient(pipeline, query))
            return query;
        (query->urgent || query->misses ? list_prepend : list_append)(&pipeline->patient_smps, query);
    }
    return pipeline->all_patient || !pipeline->patient_smps_in_flight ? list_take(&pipeline->patient_smps)
                                                                      : NULL;
}

static struct query *next_counter_query(struct pipeline *pipeline)
{
    bool has_patience = pipeline->patient_in_flight < pipeline->settings->in_flight / 2;
    struct endpoint *endpoint;

    while ((endpoint = endpoints_take(has_patience && pipeline->patient_ready.first ? &pipeline->patient_ready
                                                                                    : &pipeline->ready))) {
        if (!endpoint->waiting.first)
            continue;
        if (has_patience || !pipeline_is_patient(pipeline, endpoint->waiting.first))
            return list_take(&endpoint->waiting);
        endpoints_append(&pipeline->patient_ready, endpoint);
    }
    return NULL;
}

static void finish(struct query *query, enum answer answer, uint8_t *data)
{
    query->done(query, answer, data);
    free(query);
}

static bool is_wanted(const struct query *query)
{
    return (!query->misses || !query->pace || !query->pace->unanswering) &&
           (!query->is_wanted || query->is_wanted(query));
}

static void fill(struct pipeline *pipeline)
{
    struct query *query;

    while (!pipeline->broken && pipeline->in_flight < pipeline->settings->in_flight &&
           ((query = next_smp(pipeline)) || (query = next_counter_query(pipeline)))) {
        struct endpoint *endpoint = query->endpoint;

        if (is_wanted(query))
            send_query(pipeline, query);
        else
            finish(query, ANSWER_NONE, NULL);
        offer_turn(pipeline, endpoint);
    }
}

static void release_slot(struct pipeline *pipeline, const struct query *query)
{
    pipeline->slots[query->tid % SLOT_COUNT] = NULL;
    pipeline->in_flight--;
    --*(query->endpoint ? &query->endpoint->in_flight : &pipeline->smps_in_flight);
    *(query->endpoint ? &pipeline->patient_in_flight : &pipeline->patient_smps_in_flight) -= query->patient;
    offer_turn(pipeline, query->endpoint);
}

static void send_again(struct pipeline *pipeline, struct query *query)
{
    list_prepend(list_for(pipeline, query), query);
    offer_turn(pipeline, query->endpoint);
}

/* Ends the query unless it has another try. */
static bool survives_miss(struct query *query)
{
    query->misses++;
    if (--query->tries && is_wanted(query))
        return true;
    finish(query, ANSWER_NONE, NULL);
    return false;
}

static void retry(struct pipeline *pipeline, struct query *query)
{
    if (survives_miss(query))
        send_again(pipeline, query);
}

static void time_out(struct pipeline *pipeline, struct query *query)
{
    release_slot(pipeline, query);
    if (query->pace && query->tries == 1 && query->wait_ms >= PATIENT_TIMEOUT_MS)
        *query->pace = (struct pace){.unanswering = true};
    retry(pipeline, query);
}

/* It keeps its place meanwhile, so that the device's other queries wait too. */
static void pause_query(struct pipeline *pipeline, struct query *query)
{
    struct query next = *query;

    next.misses++;
    next.tries--;
    query->resume_us = pipeline->now_us + next_wait_ms(pipeline, &next) * UINT64_C(1000);
}

/* A quick device's late answer, as after a stall of this process, teaches nothing. */
static void learn_pace(const struct pipeline *pipeline, const struct query *query)
{
    uint64_t took_ms = (pipeline->now_us - query->sent_us) / 1000;
    unsigned quick_ms = pipeline->settings->timeout_ms;
    bool slow = query->wait_ms > quick_ms && took_ms > quick_ms / 2 && took_ms <= query->wait_ms;

    if (query->pace)
        *query->pace = (struct pace){.slow_ms = slow ? (unsigned)took_ms : 0};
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

    learn_pace(pipeline, query);
    if (status & IB_MAD_STS_BUSY && query->tries > 1) {
        pause_query(pipeline, query);
        return;
    }
    release_slot(pipeline, query);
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

    return query && query->tid == tid && !query->resume_us &&
                   mad_get_field(mad, 0, IB_MAD_MGMTCLASS_F) == class_of(query)
               ? query
               : NULL;
}

static void expire(struct pipeline *pipeline)
{
    if (pipeline->now_us < pipeline->next_expiry_check_us)
        return;
    pipeline->next_expiry_check_us = pipeline->now_us + EXPIRY_CHECK_US;
    for (size_t i = 0; i < SLOT_COUNT && !pipeline->broken; i++) {
        struct query *query = pipeline->slots[i];

        if (query && query->resume_us && pipeline->now_us >= query->resume_us) {
            query->resume_us = 0;
            release_slot(pipeline, query);
            retry(pipeline, query);
        } else if (query && !query->resume_us &&
                   pipeline->now_us >= query->sent_us + query->wait_ms * UINT64_C(1000) + OVERDUE_US) {
            /* ibsim hands SMInfo to the manager's process, and reports no timeout if that has stopped. */
            if (query->attribute != IB_ATTR_SMINFO && ++pipeline->lost_in_a_row >= LOST_LIMIT)
                pipeline->broken = true;
            time_out(pipeline, query);
        }
    }
}

bool pipeline_idle(const struct pipeline *pipeline)
{
    return !pipeline->in_flight && !pipeline->ready.first && !pipeline->patient_ready.first &&
           !pipeline->smps.first && !pipeline->urgent_smps.first && !pipeline->patient_smps.first;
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
        if (query && arrival == ARRIVED_REPLY && mad_get_field(mad, 0, IB_MAD_RESPONSE_F))
            take_reply(pipeline, query, mad);
        else if (query)
            time_out(pipeline, query);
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
    while ((query = next_smp(pipeline)) || (query = next_counter_query(pipeline))) {
        offer_turn(pipeline, query->endpoint);
        free(query);
    }
}
