/* One non-blocking libssh2 session on a connected socket: key exchange, host key, login, and then the bytes
 * of STREAM_COMMAND. Callbacks never run inside a call to it. */
#pragma once

#include "sources/nodes/ssh/batch.h"
#include "sources/nodes/ssh/route.h"
#include "sources/nodes/ssh/stream.h"

struct ssh_session;

/* Takes over the socket and the route, even if it fails. The settings must outlive the session. */
struct ssh_session *session_open(uv_loop_t *loop, struct batch *batch, int fd,
                                 const struct settings *settings, struct route *route,
                                 const struct stream_events *events);
void session_write(struct ssh_session *session, const void *bytes, size_t length);
/* Whether the server has sent anything. */
bool session_heard(const struct ssh_session *session);
bool session_admitted(const struct ssh_session *session);
/* Needed after on_end too, and allowed inside any callback. */
void session_close(struct ssh_session *session);
