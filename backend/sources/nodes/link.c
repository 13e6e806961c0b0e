#include "sources/nodes/link.h"

#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "model/sysfs_ports.h"
#include "sources/nodes/decoder.h"
#include "sources/nodes/memos.h"
#include "sources/nodes/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* An agent may send this much at once, and earns more as time passes. */
    BURST_BYTES = 4 << 20,
    BYTES_PER_SECOND = 1 << 20,
    BYTES_PER_INTERVAL = 64 << 10,
    /* What a line or a walked row counts as, beyond its bytes. */
    LINE_COST = 8,
    ROW_COST = 8,
    CANCEL_SECONDS = 10,
    /* Two hosts' clocks drift apart by a few hundredths of a second in this time. */
    BEAT_RENEWAL_SECONDS = 300,
    /* An agent that talks for this long, and ten intervals, without ending a sample is broken. */
    SAMPLE_PATIENCE_SECONDS = 30,
    /* A snapshot calls a worker hung after this long. */
    SNAPSHOT_PATIENCE_SECONDS = 15,
    CLOCK_SECONDS = 120,
};

struct agent_request {
    struct agent_link *link;
    int64_t id;
    struct agent_request_options options;
    /* Its line, while it waits for its turn. */
    struct buf unsent;
    /* Zero for none. */
    double deadline;
    bool cancelled;
};

struct agent_link {
    struct live *live;
    char *node;
    agent_send *send;
    void *context;
    struct decoder decoder;
    struct agent_options options;
    struct buf pending;
    /* Of struct agent_request, oldest first. */
    struct vec requests;
    int64_t last_id;
    double allowance_bytes, received_at, unsampled_since;
    /* The moment that the agent was last told to sample at. */
    double beat_at;
    double clock_asked_at;
    bool ready, closing;
    /* A sample has come since it was known which of the node's ports the sweep leaves out. */
    bool sampled_since_sweep;
    /* During agent_link_receive. */
    struct error *error;
    int64_t now_ms;
};

static double loop_seconds(const struct agent_link *link)
{
    return (double)uv_now(link->live->loop) / 1000;
}

static void send_and_free(struct agent_link *link, struct buf *lines)
{
    link->send(link->context, lines->data, lines->length);
    buf_free(lines);
}

static void send_settings(struct agent_link *link)
{
    struct buf line = {0};
    agent_settings_add(&line, link->live->config, link->node, &link->options);
    send_and_free(link, &line);
}

struct agent_link *agent_link_new(struct live *live, const struct check_list *checks, const char *node,
                                  struct map *memos, agent_send *send, void *context)
{
    struct agent_link *link = mem_new(1, sizeof(*link));
    *link = (struct agent_link){.live = live,
                                .node = mem_strdup(node),
                                .send = send,
                                .context = context,
                                .allowance_bytes = BURST_BYTES};
    link->decoder =
        (struct decoder){.model = live->model, .node = link->node, memos, .began_ms = wall_clock_ms()};
    link->options = (struct agent_options){
        .snapshot = live->mode == LIVE_SNAPSHOT,
        .cores = live->mode == LIVE_SNAPSHOT,
        .patience_seconds = live->mode == LIVE_SNAPSHOT ? SNAPSHOT_PATIENCE_SECONDS : 0,
        .nodes = model_count(live->model, KIND_NODE),
        .all_counters = live->mode == LIVE_SNAPSHOT || !sysfs_has_sweep(live->model),
        .remote = !row_is(model_node(live->model, node), NODE_LOCAL, 1),
    };
    link->received_at = loop_seconds(link);
    struct buf lines = {0};
    check_list_add_lines(checks, node, &lines);
    if (memos)
        memos_add_lines(memos, &lines);
    agent_settings_add(&lines, live->config, node, &link->options);
    send_and_free(link, &lines);
    return link;
}

/* An agent refuses more than its limit, so only the oldest requests are with it. */
static void send_waiting_requests(struct agent_link *link)
{
    for (size_t i = 0; i < link->requests.count && i < PROTOCOL_REQUEST_LIMIT; i++) {
        struct agent_request *request = link->requests.items[i];
        if (request->unsent.length == 0 || request->cancelled)
            continue;
        if (request->options.timeout_seconds > 0)
            request->deadline = loop_seconds(link) + request->options.timeout_seconds;
        send_and_free(link, &request->unsent);
    }
}

static void finish(struct agent_link *link, size_t index, bool ok, const char *text)
{
    struct agent_request *request = vec_remove_at(&link->requests, index);
    struct buf clean = {0};
    text_add_clean(&clean, text, text_cut_length(text, PROTOCOL_VALUE_LIMIT));
    request->cancelled = true;
    request->options.on_done(request->options.context, ok, buf_text(&clean));
    buf_free(&clean);
    buf_free(&request->unsent);
    free(request);
}

void agent_link_free(struct agent_link *link)
{
    if (!link)
        return;
    link->closing = true;
    while (link->requests.count)
        finish(link, 0, false, "the connection ended before the agent answered");
    struct row *node = model_node(link->live->model, link->node);
    if (node)
        update_stale(node);
    vec_free(&link->requests);
    buf_free(&link->pending);
    free(link->options.swept);
    free(link->node);
    free(link);
}

static void take_reply(struct agent_link *link, const struct message *message)
{
    int64_t id = message_int(message, "id", 0);
    for (size_t i = 0; i < link->requests.count; i++) {
        const struct agent_request *request = link->requests.items[i];
        if (request->id != id)
            continue;
        const char *text = message_get(message, "text");
        if (text_equal(message->type, "done"))
            finish(link, i, message_int(message, "ok", 0) == 1, text ? text : "");
        else if (request->options.on_progress)
            request->options.on_progress(request->options.context, message);
        return;
    }
}

static bool spend(struct agent_link *link, size_t bytes)
{
    link->allowance_bytes -= (double)bytes;
    return link->allowance_bytes >= 0 || error_set(link->error, "the agent sends too much");
}

static bool take_line(void *context, char *line)
{
    struct agent_link *link = context;
    struct message message;
    /* What a login script left running may print too, and need not end its line. */
    char *hello = link->decoder.greeted ? NULL : strstr(line, "hello version=");
    if (!message_parse(hello ? hello : line, &message) ||
        (!link->decoder.greeted && !hello && !decoder_knows(&message)))
        return spend(link, LINE_COST);
    if (text_equal(message.type, "progress") || text_equal(message.type, "done"))
        take_reply(link, &message);
    else if (!decoder_take(&link->decoder, &message, link->now_ms, link->error))
        return false;
    size_t work = link->decoder.work;
    link->decoder.work = 0;
    return spend(link, LINE_COST + ROW_COST * work);
}

static void earn(struct agent_link *link, double now)
{
    double rate = BYTES_PER_SECOND + BYTES_PER_INTERVAL / link->live->config->delay;
    link->allowance_bytes += (now - link->received_at) * rate;
    if (link->allowance_bytes > BURST_BYTES)
        link->allowance_bytes = BURST_BYTES;
    link->received_at = now;
}

/* The heartbeat is the timer: a link that falls silent is freed, which ends its requests too. */
static void expire_requests(struct agent_link *link, double now)
{
    for (size_t i = 0; i < link->requests.count;) {
        struct agent_request *request = link->requests.items[i++];
        if (request->deadline == 0 || now < request->deadline)
            continue;
        bool was_cancelled = request->cancelled;
        agent_request_cancel(request);
        finish(link, i - 1, false, was_cancelled ? "cancelled" : "the agent did not answer in time");
        i = 0;
    }
}

/* A report that falls near the moment of a sample lands now before it and now after it, so that some samples
 * get two and some none. Each agent is therefore given a moment of its own, after the sweep and before the
 * next tick. */
static void keep_agent_in_step(struct agent_link *link, double now)
{
    const struct live *live = link->live;
    if (live->mode != LIVE_WATCH || !live->next_tick_ms || !link->ready || link->decoder.kind == AGENT_IS_SH)
        return;
    double delay = live->config->delay,
           share = 0.45 + 0.35 * (double)(map_hash_text(0, link->node) % 100) / 100;
    double beat_at = (double)live->next_tick_ms / 1000 + share * delay;
    if (link->beat_at != 0 && beat_at - link->beat_at < BEAT_RENEWAL_SECONDS &&
        fabs(remainder(beat_at - link->beat_at, delay)) < 0.05 * delay + 0.01)
        return;
    struct buf line = {0};
    link->beat_at = beat_at;
    buf_printf(&line, "beat in_ms=%lld\n", llround(1000 * (beat_at - now)));
    send_and_free(link, &line);
}

/* Whether any InfiniBand port's counters must come from the node. Appends the others to `swept`, if given. */
static bool has_unswept_ports(const struct agent_link *link, struct buf *swept)
{
    const struct row *node = model_node(link->live->model, link->node);
    bool any = false;
    if (!node)
        return false;
    node_each_hca_port (port, node) {
        if (hca_port_layer(port) != LAYER_INFINIBAND)
            continue;
        if (sysfs_port_wanted(port))
            any |= !row_is(port, HCA_PORT_STATE, LINK_DOWN) || sysfs_fabric_port(port);
        else if (swept)
            buf_printf(swept, " %s/%u ", row_string(port, HCA_PORT_HCA),
                       (unsigned)row_uint(port, HCA_PORT_NUMBER));
    }
    return any;
}

/* Each counter file costs a firmware command, so a node reads only what no sweep does. A snapshot has no time
 * to wait and see which those are. */
static void choose_counters(struct agent_link *link)
{
    const struct model *model = link->live->model;
    if (!sysfs_coverage_known(model))
        return;
    struct buf swept = {0};
    bool all_counters = !sysfs_has_sweep(model) || has_unswept_ports(link, NULL);
    if (all_counters)
        has_unswept_ports(link, &swept);
    if (all_counters != link->options.all_counters || !text_equal(swept.data, link->options.swept)) {
        link->options.all_counters = all_counters;
        mem_replace(&link->options.swept, swept.data);
        send_settings(link);
    }
    buf_free(&swept);
}

/* The first question waits for the first sample, since an agent that is busy with that answers late. */
static void ask_clock(struct agent_link *link, double now)
{
    struct decoder *decoder = &link->decoder;
    if (!link->ready || decoder->lacks_health ||
        (link->clock_asked_at != 0 && now - link->clock_asked_at < CLOCK_SECONDS && !decoder->wants_clock))
        return;
    struct buf line = {0};
    clock_loosen(&decoder->clock, link->clock_asked_at != 0 ? now - link->clock_asked_at : 0);
    link->clock_asked_at = now;
    decoder->wants_clock = false;
    buf_printf(&line, "clock asked=%lld\n", (long long)wall_clock_ms());
    send_and_free(link, &line);
}

static void keep_agent_informed(struct agent_link *link)
{
    choose_counters(link);
    if (link->decoder.wants_resend)
        link->send(link->context, "resend\n", sizeof("resend\n") - 1);
    link->decoder.wants_resend = false;
}

static bool check_progress(struct agent_link *link, double now)
{
    if (link->decoder.sampled)
        link->unsampled_since = 0;
    else if (link->unsampled_since == 0)
        link->unsampled_since = now;
    link->ready |= link->decoder.sampled;
    link->sampled_since_sweep |= link->decoder.sampled && sysfs_coverage_known(link->live->model);
    link->decoder.sampled = false;
    return link->unsampled_since == 0 ||
           now - link->unsampled_since < SAMPLE_PATIENCE_SECONDS + 10 * link->live->config->delay ||
           error_set(link->error, "the agent talks, but sends no samples");
}

bool agent_link_receive(struct agent_link *link, const char *bytes, size_t length, struct error *error)
{
    double now = loop_seconds(link);
    link->error = error;
    link->now_ms = wall_clock_ms();
    earn(link, now);
    if (!spend(link, length))
        return false;
    enum feed_result result = message_feed(&link->pending, bytes, length, take_line, link);
    if (result == FEED_NOT_TEXT)
        return error_set(error, "the agent sent binary data, or a line of more than %d bytes",
                         PROTOCOL_LINE_LIMIT);
    if (result != FEED_OK || !check_progress(link, now))
        return false;
    expire_requests(link, now);
    send_waiting_requests(link);
    keep_agent_informed(link);
    ask_clock(link, now);
    keep_agent_in_step(link, now);
    return true;
}

bool agent_link_ready(const struct agent_link *link)
{
    return link->ready;
}

bool agent_link_settled(const struct agent_link *link)
{
    return link->ready && link->decoder.settled &&
           (link->sampled_since_sweep || !has_unswept_ports(link, NULL));
}

void agent_link_focus(struct agent_link *link, bool focused)
{
    bool cores = focused || link->options.snapshot;
    if (cores == link->options.cores && focused == link->options.kernel_lines)
        return;
    link->options.kernel_lines = focused;
    link->options.cores = cores;
    send_settings(link);
}

const char *agent_link_refusal(const struct agent_link *link)
{
    if (!link || link->closing || !link->ready)
        return "its agent is not answering";
    if (link->live->config->read_only)
        return "fabtop is read-only";
    if (link->decoder.kind == AGENT_IS_SH)
        return "it runs the sh agent, which takes no requests";
    return NULL;
}

struct agent_request *agent_link_request(struct agent_link *link, const struct agent_request_options *options)
{
    if (agent_link_refusal(link))
        return NULL;
    struct agent_request *request = mem_new(1, sizeof(*request));
    *request = (struct agent_request){.link = link, .id = ++link->last_id, .options = *options};
    vec_push(&link->requests, request);
    buf_printf(&request->unsent, "request id=%lld", (long long)request->id);
    message_add(&request->unsent, "name", options->name);
    message_add_pairs(&request->unsent, options->arguments);
    buf_puts(&request->unsent, "\n");
    send_waiting_requests(link);
    return request;
}

void agent_request_cancel(struct agent_request *request)
{
    if (request->cancelled || request->link->closing)
        return;
    request->cancelled = true;
    if (request->unsent.length > 0) {
        request->deadline = loop_seconds(request->link);
        return;
    }
    request->deadline = loop_seconds(request->link) + CANCEL_SECONDS;
    struct buf line = {0};
    buf_printf(&line, "cancel id=%lld\n", (long long)request->id);
    send_and_free(request->link, &line);
}
