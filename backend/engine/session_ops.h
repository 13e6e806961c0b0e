/* What a kind of session implements: local.c and attached/session.c. Each starts with a struct session, and
 * session.h says what the calls do. */
#pragma once

#include "engine/session.h"

struct session {
    const struct session_ops *ops;
    const struct config *config;
    struct model *model;
    int64_t full_samples;
    const struct session_server *server;
    void (*on_sample)(void *context), (*on_news)(void *context);
    void *sample_context, *news_context;
    /* The node in focus, or NULL. */
    char *focus;
};

struct session_ops {
    size_t (*stop)(struct session *session);
    /* Frees all but the session itself. */
    void (*destroy)(struct session *session, struct vec *failures);
    /* `focus` has changed from this. */
    void (*refocus)(struct session *session, const char *before);
    const char *(*recording)(const struct session *session);
    struct player *(*rewind)(struct session *session, struct error *error);
    /* Optional. */
    const char *(*refusal)(const struct session *session);
    void (*list_actions)(struct session *session, const struct vec *rows, struct vec *offers);
    bool (*has_action)(struct session *session, const char *action, const struct row *row);
    struct plan *(*plan)(struct session *session, const char *action, const struct vec *rows,
                         struct error *error);
    bool (*set_input)(struct plan *plan, const char *name, const char *value, struct error *error);
    bool (*run)(struct plan *plan, plan_changed *on_change, void *context, struct error *error);
    void (*cancel)(struct plan *plan);
    void (*release)(struct plan *plan);
    struct inquiry *(*inquire)(struct session *session, const struct report_request *request,
                               report_done *done, void *context);
};
