#include "sources/nodes/ssh/tcp.h"

#include "base/mem.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

struct tcp {
    const struct addrinfo *next;
    uint64_t each_ms;
    uv_timer_t timer;
    /* NULL between addresses. */
    uv_poll_t *poll;
    int fd, failure;
    tcp_done *done;
    void *context;
};

static void free_poll(uv_handle_t *poll)
{
    free(poll);
}

static void free_tcp(uv_handle_t *timer)
{
    free(timer->data);
}

/* Leaves the socket to the caller. */
static int stop_watching(struct tcp *tcp)
{
    uv_close((uv_handle_t *)tcp->poll, free_poll);
    tcp->poll = NULL;
    return tcp->fd;
}

static void finish(struct tcp *tcp, int result)
{
    uv_close((uv_handle_t *)&tcp->timer, free_tcp);
    tcp->done(tcp->context, result);
}

static int start_connecting(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)
        return fd;
    int failure = errno;
    close(fd);
    return -failure;
}

static void on_timer(uv_timer_t *timer);

static void on_writable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct tcp *tcp = poll->data;
    int fd = stop_watching(tcp);
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &tcp->failure, &(socklen_t){sizeof(int)}) != 0)
        tcp->failure = errno;
    if (tcp->failure == 0) {
        finish(tcp, fd);
        return;
    }
    close(fd);
    uv_timer_start(&tcp->timer, on_timer, 0, 0);
}

static void watch(struct tcp *tcp)
{
    tcp->poll = mem_new(1, sizeof(*tcp->poll));
    if (uv_poll_init(tcp->timer.loop, tcp->poll, tcp->fd) != 0) {
        free(tcp->poll);
        tcp->poll = NULL;
        close(tcp->fd);
        finish(tcp, -ENOMEM);
        return;
    }
    tcp->poll->data = tcp;
    uv_poll_start(tcp->poll, UV_WRITABLE, on_writable);
    uv_timer_start(&tcp->timer, on_timer, tcp->each_ms, 0);
}

/* Moves on to the next address. */
static void on_timer(uv_timer_t *timer)
{
    struct tcp *tcp = timer->data;
    if (tcp->poll) {
        close(stop_watching(tcp));
        tcp->failure = ETIMEDOUT;
    }
    while (tcp->next) {
        tcp->fd = start_connecting(tcp->next);
        tcp->next = tcp->next->ai_next;
        if (tcp->fd >= 0) {
            watch(tcp);
            return;
        }
        tcp->failure = -tcp->fd;
    }
    finish(tcp, -tcp->failure);
}

struct tcp *tcp_connect(uv_loop_t *loop, const struct addrinfo *addresses, uint64_t each_ms, tcp_done *done,
                        void *context)
{
    struct tcp *tcp = mem_new(1, sizeof(*tcp));
    *tcp = (struct tcp){
        .next = addresses, .each_ms = each_ms, .failure = EHOSTUNREACH, .done = done, .context = context};
    uv_timer_init(loop, &tcp->timer);
    tcp->timer.data = tcp;
    uv_timer_start(&tcp->timer, on_timer, 0, 0);
    return tcp;
}

void tcp_cancel(struct tcp *tcp)
{
    if (tcp->poll)
        close(stop_watching(tcp));
    uv_close((uv_handle_t *)&tcp->timer, free_tcp);
}
