/* Hands messages to one alert's command, in order, and tries each again until it is taken. */
#pragma once

#include "base/child.h"
#include "config/config.h"

#include <jansson.h>

/* Set the first four members, and zero the rest. */
struct alert_sender {
    uv_loop_t *loop;
    const struct config_section *section;
    /* After each run of the command. */
    void (*on_tried)(void *context);
    void *context;
    /* The messages that have not been taken, or NULL. */
    json_t *queue;
    /* Why the last try failed, or NULL. */
    char *failure;
    bool running;
    unsigned failures;
    uint64_t due_ms;
};

/* Takes the message, and adds its `time` and `cluster`. */
void alert_sender_add(struct alert_sender *sender, json_t *message, int64_t unix_ms, const char *cluster);
/* Starts the command, if it is time for that. */
void alert_sender_try(struct alert_sender *sender);
void alert_sender_free(struct alert_sender *sender);

/* text.c: a message for people. Its first line says it all in short, as a mail's subject. */
void alert_write_text(const json_t *message, struct buf *out);
