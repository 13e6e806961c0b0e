/* A stand-in for what real devices do and ibsim does not. It goes before libumad2sim in LD_PRELOAD, and is
 * steered by files in the folder FABTOP_LAB_DEVICES:
 *
 *   connectx7-LID     That port has 64-bit error counters too. As on the captured ConnectX-7 cards, they
 * follow the narrow ones, but those of symbol errors and link downs stay at 0. reply-LID-PORT-ATTRIBUTE   The
 * bytes of that performance attribute. ClassPortInfo is port 0, attribute 1. smps              If it is
 * there, each SMP that is sent is added as a line: its method, attribute, modifier, M_Key and data, in hex.
 */
#include <dlfcn.h>
#include <endian.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PERFORMANCE_CLASS = 4,
    CLASS_PORT_INFO = 0x01,
    PORT_COUNTERS = 0x12,
    PORT_COUNTERS_EXTENDED = 0x1d,
    DATA_OFFSET = 64,
    DATA_BYTES = 192,
    SMP_DATA_BYTES = 64,
    WIDE_ERRORS_OFFSET = 72,
    SLOTS = 1 << 16,
};

/* By the low half of the transaction id. */
static uint16_t lids[SLOTS];
/* By LID. */
static uint8_t last_narrow[SLOTS][SMP_DATA_BYTES];

static unsigned two_bytes(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

static int open_file(const char *name, int flags)
{
    char path[512];

    snprintf(path, sizeof path, "%s/%s", getenv("FABTOP_LAB_DEVICES"), name);
    return open(path, flags | O_CLOEXEC);
}

static void add_hex(char *line, const uint8_t *bytes, size_t count, char end)
{
    char *at = line + strlen(line);

    for (size_t i = 0; i < count; i++)
        at += snprintf(at, 3, "%02x", bytes[i]);
    *at = end;
}

static void log_smp(const uint8_t *mad)
{
    int fd = open_file("smps", O_WRONLY | O_APPEND);
    char line[256] = "";

    if (fd < 0)
        return;
    add_hex(line, mad + 3, 1, ' ');
    add_hex(line, mad + 16, 2, ' ');
    add_hex(line, mad + 20, 4, ' ');
    add_hex(line, mad + 24, 8, ' ');
    add_hex(line, mad + DATA_OFFSET, SMP_DATA_BYTES, '\n');
    if (write(fd, line, strlen(line)) < 0)
        abort();
    close(fd);
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    int (*next)(int, int, void *, int, int, int);
    void *symbol = dlsym(RTLD_NEXT, "umad_send");
    const struct ib_user_mad *packet = umad;

    memcpy(&next, &symbol, sizeof next);
    lids[two_bytes(packet->data + 14)] = be16toh(packet->addr.lid);
    if ((packet->data[1] & 0x7f) == 1)
        log_smp(packet->data);
    return next(portid, agentid, umad, length, timeout_ms, retries);
}

/* Returns whether the file is there. */
static bool read_file(const char *name, uint8_t *data, size_t size)
{
    int fd = open_file(name, O_RDONLY);
    bool found = fd >= 0 && read(fd, data, size) >= 0;

    if (fd >= 0)
        close(fd);
    return found;
}

static void widen(const uint8_t *narrow, uint8_t *data)
{
    /* The place and size of each narrow counter, in the order of the wide ones. Those of size 0 stay 0. */
    static const struct {
        uint8_t offset, size;
    } counters[] = {{4, 0},  {6, 1},  {7, 0},  {8, 2},  {10, 2}, {12, 2}, {14, 2},
                    {16, 1}, {17, 1}, {19, 0}, {19, 0}, {22, 2}, {40, 4}};

    memset(data + WIDE_ERRORS_OFFSET, 0, DATA_BYTES - WIDE_ERRORS_OFFSET);
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++)
        memcpy(data + WIDE_ERRORS_OFFSET + 8 * (i + 1) - counters[i].size, narrow + counters[i].offset,
               counters[i].size);
}

static void edit_reply(uint8_t *mad)
{
    unsigned lid = lids[two_bytes(mad + 14)], attribute = two_bytes(mad + 16);
    uint8_t *data = mad + DATA_OFFSET;
    char name[64];

    snprintf(name, sizeof name, "reply-%u-%u-%u", lid, attribute == CLASS_PORT_INFO ? 0 : data[1], attribute);
    if (read_file(name, data, DATA_BYTES))
        return;
    snprintf(name, sizeof name, "connectx7-%u", lid);
    if (!read_file(name, data, 0))
        return;
    if (attribute == CLASS_PORT_INFO)
        data[7] |= 2 << 5;
    else if (attribute == PORT_COUNTERS)
        memcpy(last_narrow[lid], data, SMP_DATA_BYTES);
    else if (attribute == PORT_COUNTERS_EXTENDED)
        widen(last_narrow[lid], data);
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    int (*next)(int, void *, int *, int);
    void *symbol = dlsym(RTLD_NEXT, "umad_recv");
    struct ib_user_mad *packet = umad;

    memcpy(&next, &symbol, sizeof next);

    int result = next(portid, umad, length, timeout_ms);

    if (result >= 0 && !packet->status && packet->data[1] == PERFORMANCE_CLASS)
        edit_reply(packet->data);
    return result;
}
