#include "engine/alerts/alerts.h"

#include "base/disk_work.h"
#include "base/file.h"
#include "base/state_file.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/alerts/news.h"
#include "engine/alerts/sender.h"
#include "export/json.h"
#include "model/phrase.h"
#include "model/update.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* The payload is JSON: for each alert's name, `told` from news_save, and its `queue`. */
static const struct state_format format = {.magic = "FTOPALRT", .version = 1};

struct alert {
    struct news news;
    struct alert_sender sender;
};

/* A thread's, which may outlive the rest. */
struct alerts_save {
    struct alerts *alerts;
    char *path;
    struct buf bytes;
    bool saved;
    struct error error;
};

struct alerts {
    struct live *live;
    uv_loop_t *loop;
    /* Of struct alert. */
    struct vec list;
    char *path;
    int lock_fd;
    /* This run has the lock, and has read the state. */
    bool in_charge;
    bool stopped, saving, unsaved;
    char *state_problem;
};

static void save(struct alerts *alerts);

static void write_state(void *context)
{
    struct alerts_save *job = context;

    job->saved = state_file_write(job->path, &format, &job->bytes, &job->error);
}

static void on_saved(void *context)
{
    struct alerts_save *job = context;
    struct alerts *alerts = job->alerts;

    mem_replace(&alerts->state_problem, job->saved ? NULL : job->error.text);
    buf_free(&job->bytes);
    free(job->path);
    free(job);
    alerts->saving = false;
    if (alerts->unsaved)
        save(alerts);
}

static void on_stuck(void *context)
{
    mem_replace(&((struct alerts_save *)context)->alerts->state_problem, "the state folder does not answer");
}

static void save(struct alerts *alerts)
{
    alerts->unsaved = alerts->saving;
    if (alerts->saving || alerts->live->state_hangs)
        return;
    struct alerts_save *job = mem_new(1, sizeof(*job));
    json_t *state = json_object();

    *job = (struct alerts_save){alerts, .path = mem_strdup(alerts->path)};
    vec_each (const struct alert *, alert, &alerts->list)
        json_object_set_new(
            state, alert->sender.section->name,
            json_pack("{so sO?}", "told", news_save(&alert->news), "queue", alert->sender.queue));
    json_add(state, &job->bytes);
    json_decref(state);
    alerts->saving = true;
    disk_work_start(alerts->loop, (struct disk_work){write_state, on_saved, on_stuck, job});
}

/* Without its state it repeats what was told, which is better than silence. */
static void load(struct alerts *alerts)
{
    struct buf bytes = {0};
    struct error error;
    enum state_result result = state_file_read(alerts->path, &format, &bytes, NULL, &error);
    json_t *state = result == STATE_READ ? json_loadb(buf_text(&bytes), bytes.length, 0, NULL) : NULL;

    vec_each (struct alert *, alert, &alerts->list) {
        json_t *own = json_object_get(state, alert->sender.section->name),
               *queue = json_object_get(own, "queue");

        news_load(&alert->news, json_object_get(own, "told"));
        alert->sender.queue = json_is_array(queue) ? json_incref(queue) : NULL;
    }
    json_decref(state);
    buf_free(&bytes);
}

static bool take_charge(struct alerts *alerts)
{
    if (alerts->in_charge)
        return true;
    if (alerts->lock_fd >= 0 && flock(alerts->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    if (!alerts->live->state_hangs)
        load(alerts);
    return alerts->in_charge = true;
}

static void on_tried(void *context)
{
    struct alerts *alerts = context;

    save(alerts);
    vec_each (struct alert *, alert, &alerts->list)
        if (!alerts->stopped)
            alert_sender_try(&alert->sender);
}

static void add_alert(struct alerts *alerts, const struct config_section *section)
{
    struct alert *alert = mem_new(1, sizeof(*alert));
    double after_seconds = 0;

    units_parse_duration(config_section_get(section, "after"), &after_seconds, &(struct error){0});
    *alert = (struct alert){{SEVERITY_WATCH, .after_ms = (int64_t)(1000 * after_seconds)},
                            {alerts->loop, section, on_tried, .context = alerts}};
    while (!text_equal(config_section_get(section, "severity"),
                       schema_choice_name(FINDING_SEVERITY, alert->news.least)))
        alert->news.least++;
    vec_push(&alerts->list, alert);
}

struct alerts *alerts_new(struct live *live)
{
    struct alerts *alerts = mem_new(1, sizeof(*alerts));

    *alerts =
        (struct alerts){live, live->loop, .path = config_state_path(live->config, "alerts"), .lock_fd = -1};
    vec_each (const struct config_section *, section, &live->config->sections)
        if (text_equal(section->kind, "alert"))
            add_alert(alerts, section);
    if (!alerts->list.count) {
        alerts_free(alerts);
        return NULL;
    }
    char *folder = mem_strdup(alerts->path), *lock = mem_printf("%s.lock", alerts->path);
    if (!live->state_hangs && file_make_folders(dirname(folder), 0755, &(struct error){0}))
        alerts->lock_fd = open(lock, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);
    free(folder);
    free(lock);
    take_charge(alerts);
    return alerts;
}

static void report(const struct alerts *alerts)
{
    char *problem = NULL;

    vec_each (const struct alert *, alert, &alerts->list)
        if (!problem && alert->sender.failure)
            problem = mem_printf(P_NAME " fails, so nobody is told: " P_PRIVATE, alert->sender.section->name,
                                 alert->sender.failure);
    const char *fix =
        problem ? "Its messages are kept, and tried again. fabtop doctor --send-test-alert tries the command"
                : "A restart may repeat or lose alerts. Mend the folder, or set state_dir";
    if (!problem && alerts->state_problem)
        problem = mem_printf("what was told cannot be saved: " P_PRIVATE, alerts->state_problem);
    update_source(alerts->live->model, "alerts", problem ? STATUS_DEGRADED : STATUS_OK, problem,
                  problem ? fix : NULL);
    free(problem);
}

void alerts_take(struct alerts *alerts)
{
    struct model *model = alerts->live->model;
    const struct row *cluster = model_cluster(model);

    if (!take_charge(alerts)) {
        update_source(model, "alerts", STATUS_OFF, "another fabtop with this state folder sends them", NULL);
        return;
    }
    vec_each (struct alert *, alert, &alerts->list) {
        json_t *message = alerts->live->settled ? news_take(&alert->news, model) : NULL;

        if (message) {
            alert_sender_add(
                &alert->sender, message, model_time_ms(model),
                row_string(cluster, row_text(cluster, CLUSTER_NAME) ? CLUSTER_NAME : CLUSTER_HOST));
            save(alerts);
        }
        alert_sender_try(&alert->sender);
    }
    report(alerts);
}

void alerts_stop(struct alerts *alerts)
{
    if (alerts && !alerts->stopped && alerts->in_charge)
        save(alerts);
    if (alerts)
        alerts->stopped = true;
}

void alerts_free(struct alerts *alerts)
{
    if (!alerts)
        return;
    vec_each (struct alert *, alert, &alerts->list) {
        news_free(&alert->news);
        alert_sender_free(&alert->sender);
    }
    vec_free_all(&alerts->list);
    if (alerts->lock_fd >= 0)
        close(alerts->lock_fd);
    free(alerts->state_problem);
    free(alerts->path);
    free(alerts);
}
