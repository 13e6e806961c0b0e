#include "record/pauses.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONG_PAUSE_SECONDS = 86400,
    FILE_LIMIT = 1 << 20,
};

struct pause {
    int64_t from, to;
};

static void keep(pause_list *pauses, struct buf *text, struct pause pause)
{
    buf_add(pauses, &pause, sizeof(pause));
    buf_printf(text, "%lld %lld\n", (long long)pause.from, (long long)pause.to);
}

void pauses_update(pause_list *pauses, const char *folder, time_t oldest, time_t newest, time_t now)
{
    char *path = mem_printf("%s/.pauses", folder);
    struct buf old = {0}, text = {0};
    struct error ignored;
    struct pause pause;

    file_read_text(path, FILE_LIMIT, &old, &ignored);
    char *copy = mem_strdup(buf_text(&old)), *rest = copy;

    for (char *line; (line = text_next_line(&rest));) {
        if (!text_to_int(strsep(&line, " "), &pause.from) || !line || !text_to_int(line, &pause.to) ||
            pause.from < oldest || pause.to <= pause.from || pause.to > now + LONG_PAUSE_SECONDS)
            continue;
        keep(pauses, &text, pause);
        newest = pause.to > newest ? pause.to : newest;
    }
    if (now - newest > LONG_PAUSE_SECONDS)
        keep(pauses, &text, (struct pause){newest, now});
    /* On a full disk no new file is made either, so the next try finds the same pause. */
    if (!text.length)
        unlink(path);
    else if (!text_equal(text.data, old.data))
        file_replace(path, text.data, text.length, 0644, &ignored);
    free(copy);
    free(path);
    buf_free(&old);
    buf_free(&text);
}

double pauses_age(const pause_list *pauses, time_t then, time_t now)
{
    const struct pause *list = (const void *)pauses->data;
    double age = difftime(now, then);

    for (size_t i = 0; i < pauses->length / sizeof(*list); i++)
        age -= list[i].from >= then ? difftime(list[i].to, list[i].from) : 0;
    return age;
}
