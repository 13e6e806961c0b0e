#include "programs/agent/collect/panes.h"

#include "base/text.h"
#include "programs/agent/collect/login_identity.h"

#include <stdio.h>
#include <strings.h>

enum {
    ANCESTRY_LIMIT = 64
};

static bool is_multiplexer(const struct process *process)
{
    return text_starts_with(process->name, "tmux") || strcasecmp(process->name, "screen") == 0;
}

bool panes_is_client(const struct process *process)
{
    return is_multiplexer(process) && process->terminal && process->group == process->foreground;
}

/* The shell of the pane that the process is in, or NULL. */
static const struct process *pane_of(const struct processes *table, const struct process *process)
{
    for (int depth = 0; process && depth < ANCESTRY_LIMIT; depth++) {
        const struct process *parent = processes_find(table, process->parent);
        if (parent && is_multiplexer(parent) && !parent->terminal)
            return process->terminal ? process : NULL;
        process = parent;
    }
    return NULL;
}

void panes_survey(struct map *by_uid, struct processes *table, struct tree *tree)
{
    for (struct process *process = table->list; process && process < table->list + table->count; process++) {
        const struct process *shell = process->kernel ? NULL : pane_of(table, process);
        struct stat status;
        char uid[24];
        if (!shell || !process_refresh(tree, process))
            continue;
        snprintf(uid, sizeof(uid), "%lld", (long long)process_uid(tree, shell->pid));
        struct panes *panes = map_get(by_uid, uid);
        if (!panes)
            map_put(by_uid, uid, panes = mem_new(1, sizeof(*panes)));
        panes->ticks += process->cpu_ticks + process->child_ticks;
        if (shell == process && login_stat_terminal(tree, shell, &status) &&
            status.st_mtime > panes->output_time)
            panes->output_time = status.st_mtime;
    }
}
