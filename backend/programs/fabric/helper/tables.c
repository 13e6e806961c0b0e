/* Reads blocks of the switches' linear forwarding tables. While a sweep runs it leaves that one of the two
 * places for SMPs, and the sweep's own go first. */
#include "programs/fabric/helper/helper.h"

#include "base/frame.h"

#include <infiniband/mad.h>

enum {
    /* A GUID and a block's number. */
    REQUEST_BYTES = 12,
    ANSWER_BYTES_AT_ONCE = 65536,
    TOP_LIFE_US = 2 * SECOND_US,
    TABLE_TRIES = 3,
};

bool tables_take_request(struct helper *helper, struct cursor *payload, struct error *error)
{
    struct table_reads *tables = &helper->tables;

    if (payload->left % REQUEST_BYTES || tables->requests.length + payload->left > FABRIC_MESSAGE_LIMIT)
        return error_set(error, "a bad request for forwarding tables, or too many");
    buf_add(&tables->requests, payload->at, payload->left);
    tables->ever_asked = true;
    return true;
}

/* `ports` is NULL if it could not be read. */
static void add_answer(struct helper *helper, uint64_t guid, uint32_t block, const uint8_t *ports, int top)
{
    struct buf *out = &helper->tables.answers;

    buf_add_u64(out, guid);
    buf_add_u32(out, block);
    buf_add_u8(out, ports != NULL);
    for (int i = 0; ports && i < TABLE_BLOCK_LIDS; i++)
        buf_add_u8(out, (int)block * TABLE_BLOCK_LIDS + i <= top ? ports[i] : TABLE_NO_ROUTE);
}

/* The subnet manager gives every host's port the same. */
static uint8_t subnet_lmc(const struct helper *helper)
{
    vec_each (struct fabric_device *, device, &helper->topology.devices)
        device_each_port(port, device) if (device->type == DEVICE_IS_HCA &&
                                           port->facts.state == LINK_ACTIVE &&
                                           port_state(port)->abilities.lmc) return port_state(port)
            ->abilities.lmc;
    return 0;
}

static void send_answers(struct helper *helper)
{
    struct buf *answers = &helper->tables.answers;
    size_t start = frame_begin(&helper->out, FABRIC_TABLES);

    buf_add_u8(&helper->out, subnet_lmc(helper));
    buf_add(&helper->out, answers->data, answers->length);
    frame_end(&helper->out, start);
    buf_truncate(answers, 0);
}

static void on_block(const struct query *query, enum answer answer UNUSED, uint8_t *data)
{
    struct helper *helper = query->context;
    struct device_state *state = device_state(query->port->device);

    add_answer(helper, query->port->device->guid, query->select, data, state->table_top);
    helper->tables.in_flight--;
    tables_step(helper);
}

static void ask(struct helper *helper, struct fabric_port *holder, uint32_t block);

/* SwitchInfo takes no modifier, so the block's number comes back in the query's `note`. */
static void on_switch_info(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct device_state *state = device_state(query->port->device);

    state->table_top = answer == ANSWER_OK ? (int)mad_get_field(data, 0, IB_SW_LINEAR_FDB_TOP_F) : -1;
    state->table_top_until_us = helper->pipeline.now_us + TOP_LIFE_US;
    helper->tables.in_flight--;
    ask(helper, query->port, query->note);
    tables_step(helper);
}

static void ask(struct helper *helper, struct fabric_port *holder, uint32_t block)
{
    static const uint8_t none[TABLE_BLOCK_LIDS];
    const struct device_state *state = device_state(holder->device);
    bool knows_top = helper->pipeline.now_us < state->table_top_until_us;
    struct query query = {.attribute = knows_top ? IB_ATTR_LINEARFORWTBL : IB_ATTR_SWITCH_INFO,
                          .select = knows_top ? block : 0,
                          .note = block,
                          .tries = TABLE_TRIES,
                          .done = knows_top ? on_block : on_switch_info,
                          .context = helper,
                          .port = holder};

    if (!route_to(&helper->topology, holder, &query.route) || (knows_top && state->table_top < 0)) {
        add_answer(helper, holder->device->guid, block, NULL, 0);
    } else if (knows_top && (int)block * TABLE_BLOCK_LIDS > state->table_top) {
        add_answer(helper, holder->device->guid, block, none, state->table_top);
    } else {
        address_smp(helper, &query, holder, false);
        helper->tables.in_flight++;
        pipeline_add(&helper->pipeline, &query);
    }
}

void tables_step(struct helper *helper)
{
    struct table_reads *tables = &helper->tables;
    unsigned limit = helper->sweep.wanted || helper->sweep.running ? 1 : SMP_LIMIT;

    while (tables->started < tables->requests.length && tables->in_flight < limit) {
        struct cursor in = cursor_over(tables->requests.data + tables->started, REQUEST_BYTES);
        uint64_t guid = cursor_u64(&in);
        uint32_t block = cursor_u32(&in);
        struct fabric_port *holder = topology_port(&helper->topology, guid, 0);

        tables->started += REQUEST_BYTES;
        link_check_reroute(helper);
        if (holder && holder->device->type == DEVICE_IS_SWITCH && block < TABLE_BLOCKS)
            ask(helper, holder, block);
        else
            add_answer(helper, guid, block, NULL, 0);
    }
    if (tables->started == tables->requests.length) {
        buf_truncate(&tables->requests, 0);
        tables->started = 0;
    }
    if (tables->answers.length > (tables->in_flight ? ANSWER_BYTES_AT_ONCE : 0))
        send_answers(helper);
}
