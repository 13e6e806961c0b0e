/* A whole file, through the player. Checksums keep mutations out of the payloads; fuzz_payload covers those.
 */
#include "support/fuzz.h"

#include "base/file.h"
#include "record/player.h"
#include "reports/document.h"
#include "reports/report.h"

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

static void make_report(const char *path, const char *job)
{
    json_t *report =
        report_make(&(struct report_request){.job = job}, path, NULL, &(struct vec){0}, &(struct error){0});
    struct document *document = report ? document_new(report) : NULL;
    struct buf page = {0};

    if (document)
        document_write_html(document, &page);
    buf_free(&page);
    document_free(document);
    json_decref(report);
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
    make_report(path, NULL);
    make_report(path, "1");
    free(path);
    close(fd);
    return 0;
}
