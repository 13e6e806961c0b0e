/* The session of a client: its line to the server, the samples that come down it, and coming back after a
 * loss. */
#include "engine/attached/attached.h"

#include "base/frame.h"
#include "base/text.h"
#include "model/phrase.h"
#include "model/update.h"

#include <errno.h>
#include <stdlib.h>

enum {
    ANSWER_MS = 5000,
    /* With the login. */
    SSH_WELCOME_MS = 30000,
    WATCH_MS = 500,
    /* An ssh for each try must not fill the host's log. */
    SSH_RETRY_MS = 5000,
    /* Beyond three intervals with no sample. */
    SILENCE_MS = 2000,
};

static struct attached *attached_of(const struct session *session)
{
    return (struct attached *)session;
}

static uint64_t now_ms(void)
{
    return uv_hrtime() / 1000000;
}

static bool goes_by_ssh(const struct attached *attached)
{
    return text_starts_with(attached->server.address, "ssh:");
}

static void set_problem(struct attached *attached, const char *problem)
{
    free(attached->problem);
    attached->server.problem = attached->problem = problem ? phrase_plain(problem) : NULL;
    attached->outdated = false;
}

static void outdate_model(const struct attached *attached)
{
    static const enum kind kinds[] = {KIND_NODE,    KIND_DEVICE, KIND_SUBNET,
                                      KIND_MANAGER, KIND_JOB,    KIND_QUEUE};
    static const enum field totals[] = {CLUSTER_TRAFFIC, CLUSTER_ERRORS, CLUSTER_SWEEP_SECONDS,
                                        CLUSTER_SM_MASTERS, CLUSTER_SM_NAME};
    struct model *model = attached->base.model;
    struct row *source = update_row(model, KIND_SOURCE, KEY(.text = {"server"}));

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        model_each (row, model, kinds[i])
            update_stale(row);
    model_each (node, model, KIND_NODE) {
        update_state(node, NODE_REACH, VALUE_STALE);
        update_state(node, NODE_BATCH_STATE, VALUE_STALE);
    }
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        update_state(model_cluster(model), totals[i], VALUE_STALE);
    update_int(source, SOURCE_STATUS, STATUS_FAILED);
    update_printf(source, SOURCE_PROBLEM, "all of this is out of date: %s", attached->problem);
    update_text(source, SOURCE_FIX, "It comes back by itself once the server answers");
}

static size_t stop(struct session *session);

static void pass_on_news(uv_timer_t *timer)
{
    struct attached *attached = timer->data;
    struct session *base = &attached->base;
    bool sampled = attached->has_samples && follower_show(attached->follower, base->model);
    bool outdates = attached->problem && (sampled || !attached->outdated);

    attached->has_samples = false;
    if (outdates)
        outdate_model(attached);
    attached->outdated |= outdates;
    attached_notify_plans(attached);
    attached_notify_inquiry(attached);
    if (outdates && !attached->patient)
        stop(base);
    base->full_samples += sampled && attached->full;
    if ((sampled || outdates) && !attached->stopped && base->on_sample)
        base->on_sample(base->sample_context);
    if (attached->has_news && !attached->stopped && base->on_news)
        base->on_news(base->news_context);
    attached->has_news = false;
}

static void schedule_news(struct attached *attached)
{
    if (!attached->stopped)
        uv_timer_start(&attached->news_timer, pass_on_news, 0, 0);
}

static void hang_up(struct attached *attached, const char *why)
{
    if (attached->line)
        line_close(attached->line);
    attached->line = NULL;
    attached->line_number++;
    attached->welcomed = false;
    attached->offers_asked = 0;
    attached->heard_ms = now_ms();
    buf_truncate(&attached->pending, 0);
    set_problem(attached, why);
    attached_abandon_plans(attached);
    schedule_news(attached);
}

static void take_welcome(struct attached *attached, struct cursor *in)
{
    attached->server.client_id = cursor_varint(in);
    attached->server.access = cursor_varint(in) % (ACCESS_ADMIN + 1);
    attached->read_only = cursor_u8(in);
    attached->welcomed = true;
    attached->has_samples = false;
    follower_free(attached->follower);
    attached->follower = follower_new();
}

static void take_samples(struct attached *attached, struct cursor *in)
{
    attached->full = cursor_u8(in);
    char *file = protocol_read_string(in);

    free(attached->recording);
    attached->recording = *file ? phrase_plain(file) : NULL;
    free(file);
    follower_add(attached->follower, in);
    attached->has_samples = true;
    set_problem(attached, NULL);
}

static void take_answer(struct attached *attached, struct cursor *in)
{
    uint64_t number = cursor_varint(in);

    if (number == attached->awaited) {
        buf_add(&attached->answer, in->at, in->left);
        attached->awaited = 0;
    } else if (number == attached->offers_asked) {
        attached_take_offers(attached, in);
    } else if (number == attached->inquiry_number) {
        buf_add(&attached->report, in->at, in->left);
    }
}

static bool take_message(void *context, uint8_t type, struct cursor *in, struct error *error)
{
    struct attached *attached = context;

    if (type == SERVER_REFUSAL) {
        char *why = protocol_read_string(in);

        error_set(error, "it refuses: %s", why);
        free(why);
        return false;
    }
    if (attached->welcomed == (type == SERVER_WELCOME))
        return error_set(error, "it does not speak as a fabtop server does");
    if (type == SERVER_WELCOME)
        take_welcome(attached, in);
    else if (type == SERVER_SAMPLES)
        take_samples(attached, in);
    else if (type == SERVER_ANSWER)
        take_answer(attached, in);
    else if (type == SERVER_PROGRESS)
        attached_take_progress(attached, in);
    schedule_news(attached);
    return true;
}

/* Whatever a login script prints would be taken for the length of a long message. */
static void receive(struct attached *attached, int wait_ms)
{
    struct buf bytes = {0};
    struct error error;
    bool good = line_read(attached->line, wait_ms, &bytes, &error);

    if (good && !attached->welcomed && !attached->pending.length && bytes.length > 3 &&
        (bytes.data[2] || bytes.data[3]))
        good = error_set(
            &error, "it begins with \"%.40s\", which no fabtop server says. Does a login script print that?",
            bytes.data);
    if (bytes.length)
        attached->heard_ms = now_ms();
    if (!good || (bytes.length && !frame_feed(&attached->pending, bytes.data, bytes.length,
                                              SERVER_MESSAGE_LIMIT, take_message, attached, &error)))
        hang_up(attached, error.text);
    buf_free(&bytes);
}

static void on_readable(void *context)
{
    receive(context, 0);
}

struct buf attached_begin(struct attached *attached, enum client_message type)
{
    struct buf message = {0};

    frame_begin(&message, (uint8_t)type);
    buf_add_varint(&message, ++attached->last_number);
    return message;
}

void attached_tell(struct attached *attached, struct buf *message)
{
    struct error error;

    frame_end(message, 0);
    if (attached->line && !line_write(attached->line, message, ANSWER_MS, &error))
        hang_up(attached, error.text);
    buf_free(message);
}

bool attached_ask(struct attached *attached, struct buf *message, struct cursor *result, struct error *error)
{
    bool asks = attached->welcomed && !attached->problem;

    buf_truncate(&attached->answer, 0);
    attached->awaited = attached->last_number;
    if (asks)
        attached_tell(attached, message);
    buf_free(message);
    for (uint64_t asked_ms = now_ms(); asks && attached->line && attached->awaited;) {
        receive(attached, WATCH_MS);
        if (attached->awaited && attached->line &&
            now_ms() - (attached->pending.length ? attached->heard_ms : asked_ms) > ANSWER_MS)
            hang_up(attached, "it does not answer");
    }
    *result = cursor_over(buf_text(&attached->answer), attached->answer.length);
    if (attached->awaited) {
        attached->awaited = 0;
        return error_set(error, "the server is away: %s",
                         attached->problem ? attached->problem : "it does not answer");
    }
    bool worked = cursor_u8(result);
    cursor_string(result, error->text, sizeof(error->text));
    return worked;
}

static void refocus(struct session *session, const char *before UNUSED)
{
    struct buf message = attached_begin(attached_of(session), CLIENT_FOCUS);

    buf_add_string(&message, session->focus ? session->focus : "");
    attached_tell(attached_of(session), &message);
}

static bool dial(struct attached *attached)
{
    struct buf hello = {0};
    struct error error;

    attached->line = line_open(attached->loop, attached->base.config, attached->server.address, on_readable,
                               attached, &error);
    int cause = errno;
    attached->heard_ms = now_ms();
    if (!attached->line) {
        hang_up(attached, error.text);
        return cause != ENOENT && cause != ECONNREFUSED && cause != ENOTDIR;
    }
    frame_begin(&hello, CLIENT_HELLO);
    buf_add_string(&hello, SERVER_GREETING);
    buf_add_varint(&hello, SERVER_PROTOCOL_VERSION);
    attached_tell(attached, &hello);
    if (attached->base.focus)
        refocus(&attached->base, NULL);
    return true;
}

static bool welcome_is_overdue(const struct attached *attached)
{
    return now_ms() - attached->heard_ms > (goes_by_ssh(attached) ? SSH_WELCOME_MS : ANSWER_MS);
}

/* A silent server keeps its line, since it may only be stopped. */
static void watch(uv_timer_t *timer)
{
    struct attached *attached = timer->data;
    double delay = 0;

    /* This process may be the one that was stopped. */
    if (attached->line)
        receive(attached, 0);
    if (!row_real(model_cluster(attached->base.model), CLUSTER_DELAY, &delay))
        delay = (double)SSH_WELCOME_MS / 1000;
    if (!attached->line && attached->patient &&
        (!goes_by_ssh(attached) || now_ms() - attached->heard_ms > SSH_RETRY_MS)) {
        dial(attached);
    } else if (attached->line && !attached->welcomed && welcome_is_overdue(attached)) {
        hang_up(attached, "it does not answer");
    } else if (attached->line && !attached->problem &&
               (double)(now_ms() - attached->heard_ms) >
                   3000 * delay + (attached->patient ? SILENCE_MS : SSH_WELCOME_MS)) {
        set_problem(attached, "it has fallen silent");
        schedule_news(attached);
    }
}

/* Its plans go on in the server. */
static size_t stop(struct session *session)
{
    struct attached *attached = attached_of(session);

    if (attached->stopped)
        return 0;
    attached->stopped = true;
    if (attached->line)
        line_close(attached->line);
    attached->line = NULL;
    attached->welcomed = false;
    uv_close((uv_handle_t *)&attached->timer, NULL);
    uv_close((uv_handle_t *)&attached->news_timer, NULL);
    return 0;
}

static void destroy(struct session *session, struct vec *failures)
{
    struct attached *attached = attached_of(session);

    uv_run(attached->loop, UV_RUN_DEFAULT);
    if (failures && attached->problem && !attached->patient)
        vec_push(failures, mem_printf("the server at %s: %s", attached->server.address, attached->problem));
    follower_free(attached->follower);
    model_free(session->model);
    buf_free(&attached->pending);
    buf_free(&attached->answer);
    buf_free(&attached->report);
    vec_free(&attached->plans);
    map_free(&attached->names, free);
    map_free(&attached->offered, NULL);
    row_ref_set(&attached->offered_row, NULL);
    free(attached->problem);
    free(attached->recording);
}

static const char *recording(const struct session *session)
{
    return attached_of(session)->problem ? NULL : attached_of(session)->recording;
}

static const char *refusal(const struct session *session)
{
    const struct attached *attached = attached_of(session);

    return attached->read_only                       ? "the server is read-only"
           : attached->server.access != ACCESS_ADMIN ? "only the server's admin_group may act"
           : attached->problem                       ? "the server is away"
                                                     : NULL;
}

struct session *session_attach(uv_loop_t *loop, const struct config *config, const char *address,
                               bool patient, bool *absent, struct error *error)
{
    static const struct session_ops ops = {stop,
                                           destroy,
                                           refocus,
                                           recording,
                                           attached_rewind,
                                           refusal,
                                           attached_list_actions,
                                           attached_has_action,
                                           attached_plan,
                                           attached_set_input,
                                           attached_run,
                                           attached_cancel,
                                           attached_release,
                                           attached_inquire};
    struct attached *attached = mem_new(1, sizeof(*attached));

    *attached = (struct attached){{&ops, config, model_new(), .server = &attached->server},
                                  {.address = address},
                                  loop,
                                  .patient = patient};
    uv_timer_init(loop, &attached->timer);
    uv_timer_init(loop, &attached->news_timer);
    attached->timer.data = attached->news_timer.data = attached;
    *absent = !dial(attached);
    while (attached->line && !attached->welcomed && !welcome_is_overdue(attached))
        receive(attached, WATCH_MS);
    if (attached->welcomed) {
        uv_timer_start(&attached->timer, watch, WATCH_MS, WATCH_MS);
        return &attached->base;
    }
    error_set(error, "the server at %s: %s", address,
              attached->problem ? attached->problem : "it does not answer");
    session_free(&attached->base, NULL);
    return NULL;
}
