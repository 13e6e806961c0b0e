/* crowd PORT HOST_KEY FOLDER: a stand-in for thousands of nodes, in one process on loopback. It speaks real
 * SSH, lets any key in, and throws away the agent that it is sent. To each login it plays the file
 * FOLDER/NODE, which holds what a real agent said at its start, and then a sample of new readings in every
 * interval. */
#include "base/file.h"
#include "base/text.h"
#include "programs/agent/protocol.h"

#include <arpa/inet.h>
#include <libssh/callbacks.h>
#include <libssh/server.h>
#include <math.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

enum {
    EVENTS_AT_ONCE = 256,
    TURN_MS = 10,
};

struct login {
    ssh_session session;
    ssh_event event;
    ssh_channel channel;
    struct ssh_server_callbacks_struct callbacks;
    struct ssh_channel_callbacks_struct channel_callbacks;
    struct buf heard, reply;
    bool started;
    /* Of the program that is being sent. */
    size_t bytes_due;
    /* The first is 0 until it has its settings. */
    double sample_at, delay;
    unsigned samples;
};

static const char *folder;

static double seconds_of(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void add_sample(struct login *login)
{
    unsigned noise = ++login->samples * 2654435761U >> 20;

    buf_printf(&login->reply, "\nnode mhz_mean=%u load_percent=%u.%u memory_used_bytes=%llu\n",
               2490 + noise % 20, 95 + noise % 5, noise % 10,
               (8ULL << 30) + login->samples * (64ULL << 20) % (32ULL << 30));
    for (unsigned id = 0; id < 2; id++, noise /= 7)
        buf_printf(
            &login->reply, "socket id=%u mhz_min=%u mhz_mean=%u mhz_max=%u load_percent=%u busy_mhz=%u\n", id,
            2460 + noise % 30, 2490 + noise % 20, 2510 + noise % 25, 95 + noise % 5, 2490 + noise % 20);
    buf_printf(&login->reply, "sample time=%lld\n", (long long)time(NULL));
}

static bool obey(void *context, char *line)
{
    struct login *login = context;
    struct message message;
    struct error error;
    double now = seconds_of(CLOCK_MONOTONIC), wall = seconds_of(CLOCK_REALTIME);

    if (!login->started && text_starts_with(line, "start_pushed ")) {
        char *size = strchr(line + strlen("start_pushed "), ' ');

        login->bytes_due = strtoul(size, NULL, 10);
        *size = '\0';
        buf_printf(&login->reply, "\nfabtop-send-program %s\n", line + strlen("start_pushed "));
    } else if (!login->started || !message_parse(line, &message)) {
        return true;
    } else if (text_equal(message.type, "settings") && login->sample_at == 0) {
        char *path = mem_printf("%s/%s", folder, message_get(&message, "node"));
        struct buf start = {0};

        file_read(path, 1 << 20, &start, &error);
        buf_printf(&login->reply, "\nhello version=%d agent=binary health=1 time=%.0f\n%s", PROTOCOL_VERSION,
                   wall, buf_text(&start));
        add_sample(login);
        buf_puts(&login->reply, "settled\n");
        login->delay = message_real(&message, "delay", 2);
        login->sample_at = now + login->delay;
        buf_free(&start);
        free(path);
    } else if (text_equal(message.type, "beat")) {
        login->sample_at =
            now + fmod(message_real(&message, "in_ms", 0) / 1000 + 100 * login->delay, login->delay);
    } else if (text_equal(message.type, "clock")) {
        buf_printf(&login->reply, "\nclock asked=%s time=%.0f ms=%.0f\n", message_get(&message, "asked"),
                   floor(wall), floor(fmod(wall, 1) * 1000));
    }
    return true;
}

static int on_data(ssh_session session UNUSED, ssh_channel channel UNUSED, void *data, uint32_t length,
                   int is_stderr UNUSED, void *context)
{
    struct login *login = context;

    if (!login->bytes_due) {
        message_feed(&login->heard, data, length, obey, login);
    } else if (!(login->bytes_due -= length)) {
        login->started = true;
        buf_puts(&login->reply, "\nfabtop-started\n");
    }
    return (int)length;
}

static int on_command(ssh_session session UNUSED, ssh_channel channel UNUSED, const char *command UNUSED,
                      void *context UNUSED)
{
    return SSH_OK;
}

static int on_key(ssh_session session UNUSED, const char *user UNUSED, ssh_key key UNUSED, char state UNUSED,
                  void *context UNUSED)
{
    return SSH_AUTH_SUCCESS;
}

static ssh_channel on_channel(ssh_session session, void *context)
{
    struct login *login = context;

    login->channel = ssh_channel_new(session);
    login->channel_callbacks = (struct ssh_channel_callbacks_struct){
        .userdata = login, .channel_data_function = on_data, .channel_exec_request_function = on_command};
    ssh_callbacks_init(&login->channel_callbacks);
    ssh_set_channel_callbacks(login->channel, &login->channel_callbacks);
    return login->channel;
}

static struct login *admit(ssh_bind server, int fd)
{
    struct login *login = mem_new(1, sizeof(*login));

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    login->session = ssh_new();
    login->event = ssh_event_new();
    login->callbacks =
        (struct ssh_server_callbacks_struct){.userdata = login,
                                             .auth_pubkey_function = on_key,
                                             .channel_open_request_session_function = on_channel};
    ssh_callbacks_init(&login->callbacks);
    ssh_bind_accept_fd(server, login->session, fd);
    ssh_set_server_callbacks(login->session, &login->callbacks);
    ssh_set_auth_methods(login->session, SSH_AUTH_METHOD_PUBLICKEY);
    ssh_set_blocking(login->session, 0);
    ssh_handle_key_exchange(login->session);
    ssh_event_add_session(login->event, login->session);
    return login;
}

/* Writing may read too, and so bring more to say. A login that has ended stays, without its socket. */
static void attend(struct login *login)
{
    bool good = ssh_event_dopoll(login->event, 0) != SSH_ERROR;

    do {
        struct buf reply = login->reply;

        login->reply = (struct buf){0};
        good =
            good &&
            (!reply.length || ssh_channel_write(login->channel, reply.data, (uint32_t)reply.length) >= 0) &&
            ssh_event_dopoll(login->event, 0) != SSH_ERROR;
        buf_free(&reply);
    } while (good && login->reply.length);
    if (!good || !ssh_is_connected(login->session)) {
        ssh_silent_disconnect(login->session);
        login->sample_at = 0;
    }
}

static _Noreturn void serve(ssh_bind server, int listener)
{
    int poller = epoll_create1(0);
    struct vec logins = {0};
    struct epoll_event events[EVENTS_AT_ONCE];

    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &(struct epoll_event){.events = EPOLLIN});
    for (double turn_at = 0;;) {
        int count = epoll_wait(poller, events, EVENTS_AT_ONCE, TURN_MS);
        double now = seconds_of(CLOCK_MONOTONIC);

        for (int i = 0; i < count; i++) {
            struct login *login = events[i].data.ptr;
            int fd = login ? -1 : accept4(listener, NULL, NULL, SOCK_NONBLOCK);

            if (fd >= 0) {
                vec_push(&logins, login = admit(server, fd));
                epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {login}});
            }
            if (login)
                attend(login);
        }
        if (now < turn_at)
            continue;
        turn_at = now + TURN_MS / 1e3;
        vec_each (struct login *, login, &logins) {
            if (login->sample_at == 0 || now < login->sample_at)
                continue;
            login->sample_at += login->delay;
            add_sample(login);
            attend(login);
        }
    }
}

int main(int argc, char **argv)
{
    ssh_bind server = ssh_bind_new();
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    uint64_t port = 0;
    bool good = argc == 4 && text_to_uint(argv[1], 10, &port);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};

    signal(SIGPIPE, SIG_IGN);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (!good || ssh_bind_options_set(server, SSH_BIND_OPTIONS_PROCESS_CONFIG, &(bool){false}) != SSH_OK ||
        ssh_bind_options_set(server, SSH_BIND_OPTIONS_HOSTKEY, argv[2]) != SSH_OK ||
        bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        perror("usage: crowd PORT HOST_KEY FOLDER");
        return EXIT_FAILURE;
    }
    folder = argv[3];
    serve(server, listener);
}
