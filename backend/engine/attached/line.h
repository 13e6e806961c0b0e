/* The bytes between a client and its server: a Unix socket, or an ssh that runs `fabtop relay` on the
 * server's host. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "config/config.h"

#include <uv.h>

struct server_line;

/* Connects without waiting. Sets errno if it fails. */
int line_connect(const char *path, struct error *error);
/* `on_readable` is called from the loop. errno tells why it failed. */
struct server_line *line_open(uv_loop_t *loop, const struct config *config, const char *address,
                              void (*on_readable)(void *context), void *context, struct error *error);
/* No callback comes afterwards. */
void line_close(struct server_line *line);
/* Appends what has come, waiting that long for it. False once the line has ended. */
bool line_read(struct server_line *line, int wait_ms, struct buf *bytes, struct error *error);
/* Waits that long at a time for room. */
bool line_write(struct server_line *line, const struct buf *bytes, int wait_ms, struct error *error);
