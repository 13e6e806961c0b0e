/* What the files of this folder share: the session of a client. */
#pragma once

#include "engine/attached/line.h"
#include "engine/server/protocol.h"
#include "engine/session_ops.h"
#include "record/follower.h"

struct attached {
    struct session base;
    struct session_server server;
    uv_loop_t *loop;
    /* NULL while there is none. */
    struct server_line *line;
    /* Rises with each line. What was begun on another is void. */
    uint64_t line_number;
    struct buf pending;
    bool patient, stopped, welcomed, read_only;
    /* Messages only leave news, since they may come during any call. This timer passes it on. */
    uv_timer_t news_timer;
    /* For silence, and for attaching again. */
    uv_timer_t timer;
    uint64_t heard_ms;
    char *problem;
    /* The model shows the problem. */
    bool outdated;

    struct follower *follower;
    bool has_samples, has_news, full;
    char *recording;

    uint64_t last_number;
    /* The answer that is waited for, and once it has come, its bytes. */
    uint64_t awaited;
    struct buf answer;

    /* Of struct attached_plan. */
    struct vec plans;
    /* The texts of offers and plans. */
    struct map names;
    /* The actions of one row, as of a sample; and the question that is on its way, or 0. */
    struct row_ref offered_row;
    struct map offered;
    int64_t offered_sample;
    uint64_t offers_asked;
    /* The one report that it can wait for, the number that it was asked by, and its answer once that has
     * come. */
    struct inquiry inquiry;
    uint64_t inquiry_number;
    struct buf report;
};

/* session.c */
/* Starts a message, with a new number. Add to it, and then pass it to one of the two below. */
struct buf attached_begin(struct attached *attached, enum client_message type);
/* Its answer is not waited for. */
void attached_tell(struct attached *attached, struct buf *message);
/* Waits for the answer, and points `result` at what follows in it, even if it has failed. That is good until
 * the next call. */
bool attached_ask(struct attached *attached, struct buf *message, struct cursor *result, struct error *error);

/* plans.c: the rest of struct session_ops, and what its messages and its end mean for plans. */
void attached_list_actions(struct session *session, const struct vec *rows, struct vec *offers);
bool attached_has_action(struct session *session, const char *action, const struct row *row);
struct plan *attached_plan(struct session *session, const char *action, const struct vec *rows,
                           struct error *error);
bool attached_set_input(struct plan *plan, const char *name, const char *value, struct error *error);
bool attached_run(struct plan *plan, plan_changed *on_change, void *context, struct error *error);
void attached_cancel(struct plan *plan);
void attached_release(struct plan *plan);
void attached_take_offers(struct attached *attached, struct cursor *in);
void attached_take_progress(struct attached *attached, struct cursor *in);
void attached_abandon_plans(struct attached *attached);
/* Calls back for those that have changed. */
void attached_notify_plans(struct attached *attached);

/* player.c */
struct player *attached_rewind(struct session *session, struct error *error);

/* report.c */

struct inquiry *attached_inquire(struct session *session, const struct report_request *request,
                                 report_done *done, void *context);
/* Calls back if the report has come, or the line that it was to come on has ended. */
void attached_notify_inquiry(struct attached *attached);
