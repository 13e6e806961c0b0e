#include "commands/progress.h"

#include "base/text.h"
#include "model/phrase.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool shown;

void progress_clear(void)
{
    if (shown)
        fputs("\r\033[K", stderr);
    shown = false;
}

void progress_show(const char *phrase)
{
    if (!isatty(STDERR_FILENO))
        return;

    char *text = phrase_plain(phrase);

    fprintf(stderr, "\r\033[K%.*s", (int)text_cut_length(text, 78), text);
    shown = true;
    free(text);
}

void progress_show_plan(const struct plan *plan)
{
    vec_each (const struct plan_target *, target, &plan->targets) {
        if (!target->result || target->waits)
            continue;

        char *line = mem_printf("%s: %s", target->label, target->result);

        progress_show(line);
        free(line);
        return;
    }
}
