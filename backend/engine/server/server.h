/* Serves a run at a Unix socket: its samples to everyone who may see them, and its actions to admins. */
#pragma once

#include "record/recorder.h"
#include "sources/source.h"

struct server;

/* Takes the path, unless another server has it. It blocks. */
struct server *server_new(struct live *live, const char *path, struct error *error);
/* Before the loop runs. The recorder keeps a ring, and outlives the server; `path` is its file or folder, or
 * NULL. */
void server_set_recorder(struct server *server, struct recorder *recorder, const char *path);
/* Passes on the sample that has just been recorded. It is `full` once the sources have settled, and have
 * rates. */
void server_take(struct server *server, bool full);
/* For a frame that has reached the recorder's ring after that. */
void server_send_frames(struct server *server);
/* Hangs up on everyone. Both take NULL; free it once the loop has run out. */
void server_stop(struct server *server);
void server_free(struct server *server);
