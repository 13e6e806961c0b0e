/* A client's copies of the plans that it has in the server, and of what the server offers for a row. */
#include "engine/attached/attached.h"

#include "actions/action.h"

#include <stdlib.h>

struct attached_plan {
    /* First, so that a plan leads here. */
    struct plan plan;
    struct attached *attached;
    uint64_t number, line_number;
    bool running, changed;
};

static void read_offers(struct attached *attached, struct cursor *in, struct vec *offers)
{
    while (in->left && !in->failed) {
        struct action_offer *offer = mem_new(1, sizeof(*offer));

        offer->name = protocol_read_name(in, &attached->names);
        offer->title = protocol_read_name(in, &attached->names);
        vec_push(offers, offer);
    }
}

void attached_list_actions(struct session *session, const struct vec *rows, struct vec *offers)
{
    struct attached *attached = (struct attached *)session;
    struct buf message = attached_begin(attached, CLIENT_OFFERS);
    struct cursor result;

    protocol_add_rows(&message, rows);
    if (attached_ask(attached, &message, &result, &(struct error){0}))
        read_offers(attached, &result, offers);
}

void attached_take_offers(struct attached *attached, struct cursor *in)
{
    struct vec offers = {0};

    cursor_u8(in);
    free(protocol_read_string(in));
    read_offers(attached, in, &offers);
    map_free(&attached->offered, NULL);
    vec_each (const struct action_offer *, offer, &offers)
        map_put(&attached->offered, offer->name, attached);
    vec_free_all(&offers);
    attached->offers_asked = 0;
    attached->has_news = true;
}

/* A server that is away is left for the plan to find. */
static bool ask_whether_known(struct attached *attached, const char *action)
{
    struct buf message = attached_begin(attached, CLIENT_KNOWS);
    struct cursor result;

    buf_add_string(&message, action);
    return attached_ask(attached, &message, &result, &(struct error){0}) || attached->problem;
}

/* Until the answer comes, a row is taken to offer what the last one of its kind did. */
bool attached_has_action(struct session *session, const char *action, const struct row *row)
{
    struct attached *attached = (struct attached *)session;
    int64_t sample = row_int(model_cluster(session->model), CLUSTER_SAMPLE);

    if (!row)
        return ask_whether_known(attached, action);
    if (attached->offered_row.kind != row_kind(row))
        map_free(&attached->offered, NULL);
    if (attached->welcomed && !attached->offers_asked &&
        (attached->offered_sample != sample || row_ref_find(&attached->offered_row, session->model) != row)) {
        struct buf message = attached_begin(attached, CLIENT_OFFERS);

        protocol_add_rows(&message, &(struct vec){(void *[]){(void *)row}, .count = 1});
        attached->offers_asked = attached->last_number;
        attached->offered_sample = sample;
        row_ref_set(&attached->offered_row, row);
        attached_tell(attached, &message);
    }
    return map_get(&attached->offered, action);
}

/* A plan that cannot be read leaves the old one. */
static bool read_plan(struct attached_plan *own, struct cursor *in)
{
    struct plan fresh = {.on_change = own->plan.on_change, .context = own->plan.context};

    protocol_read_plan(in, &fresh, &own->attached->names);
    plan_free_contents(in->failed ? &fresh : &own->plan);
    if (!in->failed)
        own->plan = fresh;
    return !in->failed;
}

struct plan *attached_plan(struct session *session, const char *action, const struct vec *rows,
                           struct error *error)
{
    struct attached *attached = (struct attached *)session;
    struct buf message = attached_begin(attached, CLIENT_PLAN);
    struct attached_plan *own = mem_new(1, sizeof(*own));
    struct cursor result;

    *own = (struct attached_plan){
        .attached = attached, .number = attached->last_number, .line_number = attached->line_number};
    buf_add_string(&message, action);
    protocol_add_rows(&message, rows);
    if (attached_ask(attached, &message, &result, error) &&
        (read_plan(own, &result) || error_set(error, "the server's plan is malformed"))) {
        vec_push(&attached->plans, own);
        return &own->plan;
    }
    free(own);
    return NULL;
}

/* No later line has a plan of this number, since numbers only rise. */
static struct buf begin(const struct attached_plan *own, enum client_message type)
{
    struct buf message = attached_begin(own->attached, type);

    buf_add_varint(&message, own->number);
    return message;
}

static bool is_current(const struct attached_plan *own, struct error *error)
{
    return own->line_number == own->attached->line_number ||
           error_set(error, "the server was away meanwhile, so nothing was done. Begin again");
}

bool attached_set_input(struct plan *plan, const char *name, const char *value, struct error *error)
{
    struct attached_plan *own = (struct attached_plan *)plan;
    struct cursor result;

    if (!is_current(own, error))
        return false;
    struct buf message = begin(own, CLIENT_INPUT);
    buf_add_string(&message, name);
    buf_add_string(&message, value);
    bool accepted = attached_ask(own->attached, &message, &result, error);
    if (result.left)
        read_plan(own, &result);
    return accepted;
}

bool attached_run(struct plan *plan, plan_changed *on_change, void *context, struct error *error)
{
    struct attached_plan *own = (struct attached_plan *)plan;
    struct cursor result;

    if (!is_current(own, error))
        return false;
    struct buf message = begin(own, CLIENT_RUN);
    plan->on_change = on_change;
    plan->context = context;
    own->running = true;
    /* If the line is lost now, it may have begun: its targets then say so. */
    own->running = attached_ask(own->attached, &message, &result, error) || plan_count(plan, OUTCOME_FAILED);
    return own->running;
}

void attached_cancel(struct plan *plan)
{
    struct attached_plan *own = (struct attached_plan *)plan;
    struct buf message = begin(own, CLIENT_CANCEL);

    attached_tell(own->attached, &message);
}

void attached_release(struct plan *plan)
{
    struct attached_plan *own = (struct attached_plan *)plan;
    struct buf message = begin(own, CLIENT_RELEASE);

    vec_remove(&own->attached->plans, own);
    attached_tell(own->attached, &message);
    plan_free_contents(plan);
    free(own);
}

void attached_take_progress(struct attached *attached, struct cursor *in)
{
    uint64_t number = cursor_varint(in);

    vec_each (struct attached_plan *, own, &attached->plans)
        if (own->number == number)
            own->changed = read_plan(own, in);
}

void attached_abandon_plans(struct attached *attached)
{
    vec_each (struct attached_plan *, own, &attached->plans) {
        vec_each (struct plan_target *, target, &own->plan.targets) {
            if (!own->running || target->outcome != OUTCOME_PENDING)
                continue;
            mem_replace(&target->result,
                        "not known, since the server was lost; it may have been done. The audit log has it");
            target->outcome = OUTCOME_FAILED;
            own->plan.failed_count++;
            own->changed = true;
        }
    }
}

/* A callback may release any plan. */
void attached_notify_plans(struct attached *attached)
{
    for (size_t i = 0; i < attached->plans.count && !attached->stopped;) {
        struct attached_plan *own = attached->plans.items[i++];

        if (own->changed && own->plan.on_change) {
            own->changed = false;
            own->plan.on_change(own->plan.context, &own->plan);
            i = 0;
        }
    }
}
