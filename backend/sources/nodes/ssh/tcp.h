/* Connects to the first of a host's addresses that answers, on the loop. Each gets a limited time. */
#pragma once

#include <netdb.h>
#include <uv.h>

struct tcp;

/* Gives a non-blocking socket, which the callee owns, or a negative errno. */
typedef void tcp_done(void *context, int fd);

/* The addresses must last until `done`, which never runs inside this call. It is gone after that or a cancel.
 */
struct tcp *tcp_connect(uv_loop_t *loop, const struct addrinfo *addresses, uint64_t each_ms, tcp_done *done,
                        void *context);
void tcp_cancel(struct tcp *tcp);
