/* bench_console [NODES]: the time from a key to its finished frame at 200x60, on a generated cluster
 * with 6.25 ports to a node. It times each key alone, and together with a new sample, when the view must be
 * listed and sorted afresh. */
#include "console/keys.h"
#include "support/fat_tree.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    ROUNDS = 5
};

struct step {
    const char *name;
    /* Untimed keys that lead up to it, the timed key, and keys that undo both. */
    const char *before, *timed, *after;
};

static const struct step steps[] = {
    {"Problems: open", "", "1", ""},
    {"Problems: map of traffic", "1mm", "m", "m"},
    {"Ports: open", "", "2", ""},
    {"Ports: down", "2", "j", ""},
    {"Ports: sort by peer", "2", "<", ">"},
    {"Ports: sort by traffic", "2>", ">", "<<"},
    {"Ports: a filter's first letter", "2/", "z", "\033"},
    {"Ports: a later letter", "2/leaf12", "3", "\033"},
    {"Ports: filter by rate", "2/tx>10", "G", "\033"},
    {"Ports: detail", "2", "\r", "\033"},
    {"Nodes: sort by MHz", "3>>>", ">", "<<<<"},
    {"Nodes: filter by hostlist", "3/node[100-900", "]", "\033"},
    {"CPUs: filter by MHz", "4/mhz<200", "0", "\033"},
    {"Topology: open", "", "7", ""},
};

/* CPU time, so that a busy machine does not count. */
static double cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double press_and_draw(struct console *console, const char *keys)
{
    double start_ms = cpu_ms();

    for (; *keys; keys++) {
        struct canvas *canvas = canvas_new(200, 60);

        keys_receive(console, &(struct press){.key = *keys}, 1);
        console_draw(console, canvas);
        free(canvas);
    }
    return cpu_ms() - start_ms;
}

static int compare_times(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median_ms(struct console *console, const struct step *step, bool after_sample)
{
    double times[ROUNDS];

    for (size_t round = 0; round < ROUNDS; round++) {
        press_and_draw(console, step->before);
        if (after_sample)
            console_model_changed(console);
        times[round] = press_and_draw(console, step->timed);
        press_and_draw(console, step->after);
    }
    qsort(times, ROUNDS, sizeof(*times), compare_times);
    return times[ROUNDS / 2];
}

int main(int argc, char **argv)
{
    struct error error;
    struct player *player =
        player_open(fat_tree_record(argc > 1 ? strtoull(argv[1], NULL, 10) : 20000), &error);

    if (!player) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    setlocale(LC_CTYPE, "C.UTF-8");
    struct config *config = config_new();
    struct console *console = console_new(uv_default_loop(), config, NULL, NULL, player);

    printf("%zu nodes, %zu ports; median CPU ms of %d\n%-32s %8s %15s\n",
           model_count(player_model(player), KIND_NODE), model_count(player_model(player), KIND_PORT), ROUNDS,
           "", "key", "sample and key");
    for (const struct step *step = steps; step < steps + COUNT_OF(steps); step++) {
        double alone = median_ms(console, step, false);

        printf("%-32s %8.1f %15.1f\n", step->name, alone, median_ms(console, step, true));
    }
    console_end(console);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    console_free(console);
    config_free(config);
    return 0;
}
