/* Thinning, and reports on a long and eventful recording, with the real rules on a generated cluster. */
#include "support/film.h"
#include "support/generated.h"
#include "support/unit.h"

#include "base/file.h"
#include "base/text.h"
#include "model/phrase.h"
#include "model/update.h"
#include "record/cut.h"
#include "record/folder.h"
#include "record/player.h"
#include "record/thin.h"
#include "reports/document.h"
#include "reports/report.h"
#include "rules/rules.h"
#include "sources/history/history.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    HOSTS = 18,
    FILES = 3,
    SAMPLES_A_FILE = 480,
    HOUR = 3600,
};

static const int64_t start_ms = 1800000000000;

typedef void happening(struct model *model, uint64_t sample, int64_t now_ms);

static void set_reach(struct model *model, uint64_t number, enum reach reach)
{
    char *name = mem_printf("node%05u", (unsigned)number);

    update_int(update_row(model, KIND_NODE, KEY(.text = {name})), NODE_REACH, reach);
    free(name);
}

/* A node is away for one sample, a job runs for two, and someone acts. */
static void brief_things(struct model *model, uint64_t sample, int64_t now_ms)
{
    set_reach(model, 5, sample == 107 || sample == 511 ? REACH_TIMEOUT : REACH_OK);
    if (sample == 106) {
        struct row *job = update_row(model, KIND_JOB, KEY(.text = {"77"}));

        update_text(job, JOB_STATE, "running");
        update_text(job, JOB_NODES, "node[00004-00005]");
        update_int(job, JOB_STARTED, now_ms);
    } else if (sample == 108) {
        struct row *job = model_first(model, KIND_JOB);
        struct row *ended =
            update_row(model, KIND_ENDED, KEY(.text = {"77"}, .number = {row_uint(job, JOB_STARTED)}));

        update_text(ended, ENDED_NODES, row_text(job, JOB_NODES));
        update_text(ended, ENDED_STATE, "failed");
        update_int(ended, ENDED_TIME, now_ms);
        update_int(ended, ENDED_NOTICED, now_ms);
        update_remove(job);
    } else if (sample == 203) {
        update_text(update_event(model, EVENT_ACTION, SEVERITY_WATCH, "node00005",
                                 "drain " P_HOST " by " P_USER ": started", "node00005", "ann"),
                    EVENT_USER, "ann");
    }
}

static void every_node_keeps_failing(struct model *model, uint64_t sample, int64_t now_ms UNUSED)
{
    for (uint64_t number = 0; number < HOSTS; number++)
        set_reach(model, number, sample % (HOSTS / 2) == number / 2 ? REACH_TIMEOUT : REACH_OK);
}

/* The files are 20, 10 and 0 hours old. Fills in their paths. */
static const char *record(const char *name, happening *happen, struct vec *paths)
{
    const char *folder = unit_path(name);
    struct error error;
    struct config *config = config_new();
    struct model *model = generated_cluster(HOSTS);
    struct rules *rules = rules_new(config, 0, &error);
    struct history *history = history_new(config);
    struct film film = {0};

    assert_int_equal(mkdir(folder, 0700), 0);
    update_real(model_cluster(model), CLUSTER_DELAY, GENERATED_DELAY_MS / 1e3);
    update_source(model, "fabric", STATUS_OK, NULL, NULL);
    update_source(model, "nodes", STATUS_OK, NULL, NULL);
    for (uint64_t sample = 1; sample <= (uint64_t)FILES * SAMPLES_A_FILE; sample++) {
        int64_t elapsed_ms = (int64_t)sample * GENERATED_DELAY_MS;

        update_clock(model, start_ms + elapsed_ms, elapsed_ms);
        generated_sample(model, sample);
        happen(model, sample, start_ms + elapsed_ms);
        history_observe(history, model);
        rules_run(rules, model, history);
        film_add(&film, model, start_ms + elapsed_ms, elapsed_ms);
        if (sample % SAMPLES_A_FILE)
            continue;

        char *path = folder_file_path(folder, paths->count + 1, start_ms + elapsed_ms);
        struct timespec then = {.tv_sec = time(NULL) - (time_t)(FILES - 1 - paths->count) * 10 * HOUR};

        assert_true(file_replace(path, film.bytes.data, film.bytes.length, 0640, &error));
        assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
        buf_truncate(&film.bytes, FILE_HEADER_SIZE);
        vec_push(paths, path);
    }
    film_free(&film);
    history_free(history);
    rules_free(rules);
    model_free(model);
    config_free(config);
    return folder;
}

static json_t *report_on(const char *path, const char *job)
{
    struct error error = {""};
    json_t *report = report_make(&(struct report_request){.job = job}, path, NULL, &(struct vec){0}, &error);

    assert_string_equal(error.text, "");
    return report;
}

static void assert_same(const json_t *before, const json_t *after, const char *key)
{
    char *was = json_dumps(json_object_get(before, key), JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    char *is = json_dumps(json_object_get(after, key), JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));

    assert_non_null(was);
    assert_string_equal(is, was);
    free(was);
    free(is);
}

static int64_t size_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_size : -1;
}

static uint64_t bytes_sent(const char *path, bool thinned)
{
    struct error error;
    struct player *player = player_open(path, &error);
    uint64_t total = 0;

    assert_int_equal(player_thinned(player), thinned);
    model_each (port, player_model(player), KIND_PORT)
        total += row_uint(port, PORT_XMIT_DATA);
    while (player_step(player, -1))
        assert_false(player_after_gap(player));
    assert_int_equal(model_count(player_model(player), KIND_PORT), 6 * HOSTS);
    player_free(player);
    return total;
}

static void incidents_actions_jobs_and_totals_stay(void **state UNUSED)
{
    struct vec paths = {0};
    const char *folder = record("kept", brief_things, &paths);
    json_t *night = report_on(folder, NULL), *job = report_on(folder, "77");
    uint64_t total = bytes_sent(paths.items[0], false);

    assert_int_equal(json_array_size(json_object_get(night, "actions")), 1);
    assert_int_equal(json_array_size(json_object_get(job, "incidents")), 1);
    for (size_t i = 0; i < 2; i++) {
        int64_t whole = size_of(paths.items[i]);

        assert_in_range(thin_file(paths.items[i]), 1, whole / 10);
        assert_false(thin_is_possible(paths.items[i]));
    }

    json_t *thin_night = report_on(folder, NULL), *thin_job = report_on(folder, "77");

    for (const char *const *key = (const char *const[]){"incidents", "actions", "gaps", NULL}; *key; key++)
        assert_same(night, thin_night, *key);
    for (const char *const *key = (const char *const[]){"incidents", "runs", "verdict", "sentence", NULL};
         *key; key++)
        assert_same(job, thin_job, *key);
    assert_int_equal(bytes_sent(paths.items[0], true), total);

    struct config *config = config_new();
    struct cut_summary summary;
    struct error error;

    assert_true(cut_recording(paths.items[0], unit_path("cut.ftr"), config, &summary, &error));
    assert_int_equal(summary.gaps, 0);
    assert_int_equal(bytes_sent(unit_path("cut.ftr"), true), total);
    config_free(config);
    json_decref(json_pack("[oooo]", night, job, thin_night, thin_job));
    vec_free_all(&paths);
}

static void prune(const char *folder, const struct vec *paths, int64_t max_bytes, const char *news)
{
    struct vec removals = {0};

    assert_true(folder_prune(folder, paths->items[FILES - 1],
                             &(struct folder_caps){max_bytes, 100.0 * HOUR, 12.0 * HOUR}, 0, false,
                             &removals));
    assert_int_equal(removals.count, 1);
    assert_true(text_starts_with(removals.items[0], news));
    vec_free_all(&removals);
}

static void old_files_are_thinned_before_any_is_removed_and_recent_ones_never(void **state UNUSED)
{
    struct vec paths = {0};
    const char *folder = record("pruned", brief_things, &paths);
    int64_t recent = size_of(paths.items[1]);
    struct stat before, after;

    stat(paths.items[0], &before);
    prune(folder, &paths, recent + before.st_size - 1, "thinned fabtop-000001");
    stat(paths.items[0], &after);
    assert_true(after.st_mtime == before.st_mtime && after.st_mode == before.st_mode);
    prune(folder, &paths, recent + 1, "removed fabtop-000001");
    assert_int_equal(size_of(paths.items[1]), recent);
    vec_free_all(&paths);
}

static void a_kill_while_it_writes_loses_nothing(void **state UNUSED)
{
    struct vec paths = {0};
    const char *folder = record("killed", brief_things, &paths);
    int64_t whole = size_of(paths.items[0]);
    pid_t child = fork();
    int status;

    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000});
        signal(SIGXFSZ, SIG_DFL);
        _exit((int)thin_file(paths.items[0]));
    }
    waitpid(child, &status, 0);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(size_of(paths.items[0]), whole);
    bytes_sent(folder, false);
    assert_in_range(thin_file(paths.items[0]), 1, whole / 10);
    vec_free_all(&paths);
}

static void the_released_format_is_left_alone(void **state UNUSED)
{
    assert_false(thin_is_possible(FABTOP_SOURCE "/tests/recordings/format-1.ftr"));
    assert_true(size_of(FABTOP_SOURCE "/tests/recordings/format-1.ftr") > 0);
}

static void no_incident_is_lost_among_thousands_of_events(void **state UNUSED)
{
    struct vec paths = {0};
    json_t *report = report_on(record("storm", every_node_keeps_failing, &paths), NULL), *incident;
    struct document *document = document_new(report);
    struct buf text = {0};
    size_t index, times = 0, lines = 0;

    json_array_foreach (json_object_get(report, "incidents"), index, incident)
        if (text_equal(document_text(incident, "rule"), "node-unreachable"))
            times += 1 + (size_t)json_integer_value(json_object_get(incident, "returns"));
    assert_int_equal(times, 2 * FILES * SAMPLES_A_FILE);
    document_write_text(document, &text);
    for (const char *at = text.data; (at = strchr(at, '\n')); at++)
        lines++;
    assert_in_range(lines, 3, 40);
    buf_free(&text);
    document_free(document);
    json_decref(report);
    vec_free_all(&paths);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(incidents_actions_jobs_and_totals_stay),
        cmocka_unit_test(old_files_are_thinned_before_any_is_removed_and_recent_ones_never),
        cmocka_unit_test(a_kill_while_it_writes_loses_nothing),
        cmocka_unit_test(the_released_format_is_left_alone),
        cmocka_unit_test(no_incident_is_lost_among_thousands_of_events),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
