/* What the files of this folder share: the server's state, and each client's. */
#pragma once

#include "engine/server/caller.h"
#include "engine/server/protocol.h"
#include "engine/server/server.h"

struct past;

struct server {
    struct live *live;
    struct access_groups groups;
    uv_pipe_t listener;
    uv_timer_t timer;
    char *path;
    int lock_fd;
    struct recorder *recorder;
    const char *recording;
    /* While support staff are attached: the samples without logins. */
    struct model *support_model;
    struct recorder *support_recorder;
    /* Of struct server_client. */
    struct vec clients;
    uint64_t last_id;
    bool full, stopped;
};

struct held_plan {
    struct server_client *client;
    uint64_t number;
    struct plan *plan;
    /* The client has not been told of its latest progress. */
    bool changed;
};

/* It is freed once it has been dropped, and nothing works for it any more. */
struct server_client {
    struct server *server;
    uv_pipe_t pipe;
    uint64_t id;
    struct caller caller;
    /* Its pipe, and each thread that works for it. */
    size_t holders;
    bool greeted, dropped;
    struct buf pending;
    uint64_t connected_ms, second_began_ms;
    unsigned messages_this_second;
    /* How far into its ring it has been sent. */
    uint64_t offset;
    char *focus;
    /* Of struct held_plan. */
    struct vec plans;
    /* NULL unless it is rewinding. */
    struct past *past;
    /* The report that it waits for, or NULL, and the number that it asked by. */
    struct inquiry *inquiry;
    uint64_t inquiry_number;
};

/* client.c */
void client_accept(struct server *server);
/* Takes the bytes. */
void client_queue(struct server_client *client, struct buf *messages);
/* Starts an answer, which is ended with frame_end. `failure` is NULL if it worked. */
size_t client_begin_answer(struct buf *out, uint64_t number, const char *failure);
/* Sends it what is new, unless it has yet to read what it was sent. */
void client_feed(struct server_client *client);
/* Tells it why, unless that is NULL, and hangs up. */
void client_drop(struct server_client *client, const char *why);
void client_release(struct server_client *client);

/* server.c */
/* The ring that a client of this access is fed from. */
const struct ring *server_ring(struct server *server, enum access access);

/* requests.c */
/* A frame_handler whose context is the client. */
bool requests_take(void *context, uint8_t type, struct cursor *payload, struct error *error);
/* Appends the progress of its plans. */
void requests_add_progress(struct server_client *client, struct buf *out);
/* Gives up its plans, its focus and its past. */
void requests_end(struct server_client *client);

/* past.c */
/* Answers, at once or from a thread. False if the client has one under way. */
bool past_move(struct server_client *client, uint64_t number, enum player_verb verb, int64_t amount,
               size_t parts);
void past_close(struct server_client *client);
