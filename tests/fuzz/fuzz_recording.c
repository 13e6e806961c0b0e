/* A whole file, through the player. Checksums keep mutations out of the payloads; fuzz_payload covers those.
 */
#include "support/fuzz.h"

#include "base/file.h"
#include "record/player.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOVES = 40
};

static void play(struct player *player)
{
    struct player_span span = player_span(player);
    struct player_mark parts[7];

    player_timeline(player, parts, COUNT_OF(parts));
    player_seek_time(player, span.first_time_ms / 2 + span.last_time_ms / 2);
    player_seek(player, span.first_ms);
    for (int move = 0; move < MOVES; move++)
        (move % 5 ? player_step : player_step_event)(player, move < MOVES / 2 ? 1 : -1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    char *path = mem_printf("/proc/self/fd/%d", fd);
    struct error error;

    if (fd < 0 || !file_write_all(fd, data, size))
        abort();
    struct player *player = player_open(path, &error);

    if (fuzz_decoded(player != NULL))
        play(player);
    player_free(player);
    free(path);
    close(fd);
    return 0;
}
