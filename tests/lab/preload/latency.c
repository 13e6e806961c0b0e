/* Gives ibsim's MADs the timing of a real fabric. Each reply is held for FABTOP_LAB_LATENCY_US, and the
 * report of a lost MAD until its sender's timeout has run in full. Replies wait side by side, not in turn.
 *
 * It goes after libumad2sim in LD_PRELOAD. That library has one thread that polls and reads the simulator's
 * socket, and its calls end up here. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <infiniband/umad.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum {
    HELD_LIMIT = 4096,
    TRANSACTION_SLOTS = 1 << 16,
    /* The low half of the transaction id, within a MAD. */
    TRANSACTION_OFFSET = 12,
    NS_PER_SECOND = 1000000000,
};

/* As ibsim sends it. */
struct packet {
    uint32_t addresses[4], status;
    uint64_t length;
    unsigned char mad[256];
};

static _Atomic int64_t timeouts_ns[TRANSACTION_SLOTS];

/* The receiving thread's own. */
static _Thread_local int simulator_fd = -1;
static int64_t latency_ns, due_ns[HELD_LIMIT];
static struct packet held[HELD_LIMIT];
static size_t held_count;

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static _Atomic int64_t *timeout_of(const unsigned char *mad)
{
    uint32_t id;

    memcpy(&id, mad + TRANSACTION_OFFSET, sizeof id);
    return &timeouts_ns[ntohl(id) % TRANSACTION_SLOTS];
}

static bool adopt_if_simulator(int fd)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address;
    const char *microseconds = getenv("FABTOP_LAB_LATENCY_US");

    if (syscall(SYS_getsockname, fd, &address, &size) != 0 || address.sun_family != AF_UNIX ||
        !memmem(address.sun_path, sizeof address.sun_path, ":in", strlen(":in")))
        return false;
    simulator_fd = fd;
    latency_ns = microseconds ? strtol(microseconds, NULL, 10) * 1000 : 0;
    /* The default slack would add 50 microseconds to each wait. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    return true;
}

static void hold_arrivals(void)
{
    while (held_count < HELD_LIMIT &&
           recv(simulator_fd, &held[held_count], sizeof *held, MSG_DONTWAIT) == sizeof *held) {
        const struct packet *packet = &held[held_count];

        due_ns[held_count++] = packet->status != 0 ? *timeout_of(packet->mad) : now_ns() + latency_ns;
    }
}

static size_t earliest(void)
{
    size_t first = 0;

    for (size_t at = 1; at < held_count; at++)
        if (due_ns[at] < due_ns[first])
            first = at;
    return first;
}

static void wait_until_one_is_due(void)
{
    struct pollfd input = {.fd = simulator_fd, .events = POLLIN};

    for (;;) {
        int64_t left_ns = held_count > 0 ? due_ns[earliest()] - now_ns() : NS_PER_SECOND;
        struct timespec wait = {left_ns / NS_PER_SECOND, left_ns % NS_PER_SECOND};

        if (left_ns <= 0)
            return;
        if (ppoll(&input, 1, &wait, NULL) > 0)
            hold_arrivals();
    }
}

/* Named apart from libc's declarations, which may be inline, and in glibc 2.36 call poll's array write-only.
 */
int latency_poll(struct pollfd *fds, nfds_t count, int timeout_ms) __asm__("poll");
ssize_t latency_read(int fd, void *buffer, size_t size) __asm__("read");

int latency_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    struct timespec wait = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};

    if (count != 1 || timeout_ms >= 0 || (fds->fd != simulator_fd && !adopt_if_simulator(fds->fd)))
        return ppoll(fds, count, timeout_ms < 0 ? NULL : &wait, NULL);
    wait_until_one_is_due();
    fds->revents = POLLIN;
    return 1;
}

ssize_t latency_read(int fd, void *buffer, size_t size)
{
    if (fd != simulator_fd || held_count == 0 || size < sizeof *held)
        return syscall(SYS_read, fd, buffer, size);

    size_t first = earliest();
    memcpy(buffer, &held[first], sizeof *held);
    held[first] = held[--held_count];
    due_ns[first] = due_ns[held_count];
    return sizeof *held;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    static int (*next)(int, int, void *, int, int, int);

    if (!next) {
        void *symbol = dlsym(RTLD_NEXT, "umad_send");

        memcpy(&next, &symbol, sizeof next);
    }
    /* The kernel would send it again `retries` times before it gave up. */
    *timeout_of(((struct ib_user_mad *)umad)->data) =
        now_ns() + (int64_t)timeout_ms * (retries + 1) * 1000000;
    return next(portid, agentid, umad, length, timeout_ms, retries);
}
