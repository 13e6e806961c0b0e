#include "programs/agent/collect/ethtool.h"

#include "base/text.h"

#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* From linux/ethtool.h, which musl does not bring. */
enum {
    ETHTOOL_CALL = 0x8946,
    GET_STRINGS = 0x1b,
    GET_STATS = 0x1d,
    GET_SET_INFO = 0x37,
    STATS_SET = 1,
    NAME_BYTES = 32,
    /* The kernel writes as many as it has at that moment. Pages that it leaves alone cost nothing. */
    STATS_ROOM = 1 << 16,
};

struct ethtool_answers {
    struct {
        uint32_t command, count;
        uint64_t values[STATS_ROOM];
    } stats;
    struct {
        uint32_t command, set, count;
        char names[STATS_ROOM][NAME_BYTES];
    } strings;
};

typedef void statistic_taker(void *context, const char *name, int64_t value);

static bool ask(int fd, const char *interface, void *question)
{
    struct ifreq request = {.ifr_data = question};
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
    return ioctl(fd, ETHTOOL_CALL, &request) == 0;
}

static bool ask_kernel(int fd, const char *interface, statistic_taker *take, void *context)
{
    struct {
        uint32_t command, reserved;
        uint64_t sets;
        uint32_t count;
    } info = {GET_SET_INFO, 0, 1 << STATS_SET, 0};
    if (!ask(fd, interface, &info) || !info.sets || !info.count || info.count > STATS_ROOM / 2)
        return false;
    struct ethtool_answers *answers =
        mmap(NULL, sizeof(*answers), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (answers == MAP_FAILED)
        return false;
    answers->strings.command = GET_STRINGS;
    answers->strings.set = STATS_SET;
    answers->stats.command = GET_STATS;
    bool good = ask(fd, interface, &answers->strings) && ask(fd, interface, &answers->stats) &&
                answers->strings.count == answers->stats.count;
    for (size_t i = 0; good && i < answers->stats.count; i++) {
        answers->strings.names[i][NAME_BYTES - 1] = '\0';
        if (answers->stats.values[i] <= INT64_MAX)
            take(context, answers->strings.names[i], (int64_t)answers->stats.values[i]);
    }
    munmap(answers, sizeof(*answers));
    return good;
}

static bool read_saved(struct tree *tree, const char *interface, statistic_taker *take, void *context)
{
    char *rest = tree_read(tree, "sos_commands/networking/ethtool_-S_%s", interface);
    bool any = false;
    for (char *line; rest && (line = text_next_line(&rest));) {
        const char *name = text_trim(strsep(&line, ":"));
        int64_t value = line ? leading_number(text_trim(line)) : -1;
        if (value >= 0)
            take(context, name, value);
        any |= value >= 0;
    }
    return any;
}

bool ethtool_read(struct tree *tree, const char *interface, statistic_taker *take, void *context)
{
    if (tree->is_copy)
        return read_saved(tree, interface, take, context);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool good = fd >= 0 && ask_kernel(fd, interface, take, context);
    if (fd >= 0)
        close(fd);
    return good;
}
