/* A stand-in for a fabric at work, which ibsim's console is far too slow to play. It goes before libumad2sim
 * in LD_PRELOAD, and rewrites counters in the replies: traffic and PortXmitWait rise on half of the ports,
 * and cards have both kinds of error counter, as ConnectX-7 has.
 *
 * FABTOP_LAB_BUSY names a file with a byte for each LID, 1 for a card. Its first eight bytes, if they are not
 * zero, are the second of CLOCK_MONOTONIC since which every port gains symbol errors. */
#include <dlfcn.h>
#include <endian.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    PERFORMANCE_CLASS = 4,
    CLASS_PORT_INFO = 0x01,
    PORT_COUNTERS = 0x12,
    PORT_COUNTERS_EXTENDED = 0x1d,
    DATA_OFFSET = 64,
    ALL_PORTS = 255,
    SLOTS = 1 << 16,
    ERRORS_A_SECOND = 20,
};

static const struct steering {
    volatile uint64_t errors_since;
    uint8_t is_card[SLOTS];
} * steering;
/* By the low half of the transaction id. */
static uint16_t lids[SLOTS];
static int (*next_send)(int, int, void *, int, int, int), (*next_recv)(int, void *, int *, int);

__attribute__((constructor)) static void start(void)
{
    void *send = dlsym(RTLD_NEXT, "umad_send"), *receive = dlsym(RTLD_NEXT, "umad_recv");
    const char *path = getenv("FABTOP_LAB_BUSY");

    memcpy(&next_send, &send, sizeof send);
    memcpy(&next_recv, &receive, sizeof receive);
    steering =
        mmap(NULL, sizeof *steering, PROT_READ, MAP_SHARED, open(path ? path : "", O_RDONLY | O_CLOEXEC), 0);
}

static void put(uint8_t *at, size_t size, uint64_t value)
{
    for (; size--; value >>= 8)
        at[size] = (uint8_t)value;
}

/* The rate wanders by a tenth, so that no two samples gain the same. */
static uint64_t count_at(double seconds, unsigned seed, double most_a_second)
{
    double rate = most_a_second * (0.2 + (seed * 2654435761U >> 24) / 320.0);
    double phase = seconds / 7 + seed / 13.0;

    phase -= (double)(long)phase;
    return (uint64_t)(rate * (seconds + phase * (1 - phase)));
}

static void edit_reply(uint8_t *mad)
{
    unsigned lid = lids[mad[14] << 8 | mad[15]], attribute = (unsigned)mad[16] << 8 | mad[17];
    uint8_t *data = mad + DATA_OFFSET;
    unsigned port = data[1], seed = lid * 256 + port;
    bool busy = port == ALL_PORTS || (lid + port) % 2;
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);

    double seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    uint64_t waits = busy ? count_at(seconds, seed, 300) % UINT32_MAX : 0;

    if (attribute == CLASS_PORT_INFO) {
        data[2] |= 1 << 4;
        data[7] |= steering->is_card[lid] ? 2 << 5 : 0;
    } else if (attribute == PORT_COUNTERS) {
        put(data + 40, 4, waits);
        if (steering->errors_since)
            put(data + 4, 2, (uint64_t)((seconds - (double)steering->errors_since) * ERRORS_A_SECOND));
    } else if (attribute == PORT_COUNTERS_EXTENDED) {
        for (unsigned i = 0; i < 4; i++)
            put(data + 8 + 8 * (size_t)i, 8, busy ? count_at(seconds, seed + i % 2, i < 2 ? 3e9 : 3e6) : 0);
        /* ibsim leaves the bytes of an earlier reply where the wide error counters are. */
        memset(data + 72, 0, 96);
        put(data + 168, 8, waits);
    }
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    const struct ib_user_mad *packet = umad;

    lids[packet->data[14] << 8 | packet->data[15]] = be16toh(packet->addr.lid);
    return next_send(portid, agentid, umad, length, timeout_ms, retries);
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    struct ib_user_mad *packet = umad;
    int result = next_recv(portid, umad, length, timeout_ms);

    if (result >= 0 && !packet->status && packet->data[1] == PERFORMANCE_CLASS)
        edit_reply(packet->data);
    return result;
}
