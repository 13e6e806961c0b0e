#include "sources/history/history.h"

#include "base/state_file.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum {
    WEEK_SECONDS = 7 * 86400,
    /* A port that has not been read for this many of the longest windows is forgotten. */
    FORGET_AFTER_WINDOWS = 8,
    /* A reading that is dated later than this comes from a clock that was wrong. */
    CLOCK_SKEW_MS = 60000,
    LEAP_MS = 86400000,
};

/* A mark holds for one boot, and few nodes stay up for longer than this. */
static const int64_t REPAIR_LIFE_MS = INT64_C(1000) * 86400 * 730;

static const struct state_format format = {.magic = "FTOPHIST", .version = HISTORY_VERSION};

static struct history *new_like(const struct history *other)
{
    struct history *history = mem_new(1, sizeof *history);

    *history = (struct history){.path = mem_strdup(other->path),
                                .keep_ms = other->keep_ms,
                                .now_ms = other->now_ms,
                                .seen_ms = other->seen_ms,
                                .leap = other->leap,
                                .run = other->run};
    return history;
}

struct history *history_new(const struct config *config)
{
    const double windows[] = {
        config->symbol_critical_window, config->symbol_warning_window, config->symbol_long_warning_window,
        config->symbol_watch_window,    config->link_error_window,     config->flap_window,
        config->discard_window,         config->flap_warning_window};
    struct history *history = mem_new(1, sizeof *history);
    double longest = WEEK_SECONDS;

    for (size_t i = 0; i < COUNT_OF(windows); i++)
        longest = fmax(longest, windows[i]);
    history->path = config_state_path(config, "history");
    history->keep_ms = (int64_t)(longest * 1000);
    history->run = (uv_hrtime() << 22 ^ (uint64_t)getpid()) | UINT64_C(1) << 63;
    return history;
}

static void acknowledgement_free(struct acknowledgement *acknowledgement)
{
    free(acknowledgement->rule);
    free(acknowledgement->subject);
    free(acknowledgement->user);
    free(acknowledgement->places);
    free(acknowledgement->note);
    free(acknowledgement);
}

void history_free(struct history *history)
{
    if (!history)
        return;
    vec_each (struct port_history *, past, &history->ports)
        port_history_free(past);
    vec_each (struct acknowledgement *, acknowledgement, &history->acknowledgements)
        acknowledgement_free(acknowledgement);
    vec_free(&history->troubled);
    free(history->observations);
    vec_free(&history->ports);
    vec_free(&history->acknowledgements);
    guid_table_free(&history->index);
    free(history->path);
    free(history);
}

void history_add_port(struct history *history, struct port_history *past)
{
    vec_push(&history->ports, past);
    guid_table_add(&history->index, past->guid, past->number, past);
}

const struct vec *history_troubled(const struct history *history)
{
    static const struct vec none;

    return history ? &history->troubled : &none;
}

struct acknowledgement *history_acknowledgement(const struct history *history, const char *rule,
                                                const char *subject)
{
    if (history)
        vec_each (struct acknowledgement *, acknowledgement, &history->acknowledgements)
            if (text_equal(acknowledgement->rule, rule) && text_equal(acknowledgement->subject, subject))
                return acknowledgement;
    return NULL;
}

static bool leap_holds(const struct history *history)
{
    return history->leap.to_ms && history->now_ms < history->leap.to_ms + history->keep_ms;
}

void history_set_time(struct history *history, int64_t now_ms)
{
    history->now_ms = now_ms;
    if (now_ms < history->leap.to_ms - LEAP_MS && now_ms >= history->leap.from_ms) {
        /* The leap was a wrong clock's. What was dated by it has happened by now. */
        vec_each (struct port_history *, past, &history->ports)
            port_history_redate(past, now_ms);
        history->leap = (struct leap){0};
    } else if (history->seen_ms && now_ms - history->seen_ms > LEAP_MS) {
        history->leap = (struct leap){leap_holds(history) ? history->leap.from_ms : history->seen_ms, now_ms};
    }
    history->seen_ms = now_ms;
}

/* The time from which ages are counted, when something is to be dropped for its age. */
static int64_t trusted_ms(const struct history *history)
{
    return leap_holds(history) && history->leap.from_ms < history->now_ms ? history->leap.from_ms
                                                                          : history->now_ms;
}

void history_acknowledge(struct history *history, const struct acknowledgement *acknowledgement)
{
    struct acknowledgement *copy = mem_new(1, sizeof *copy);

    *copy = *acknowledgement;
    copy->rule = mem_strdup(acknowledgement->rule);
    copy->subject = mem_strdup(acknowledgement->subject);
    copy->user = mem_strdup(acknowledgement->user);
    copy->places = mem_strdup(acknowledgement->places);
    copy->note = mem_strdup(acknowledgement->note);
    for (size_t i = 0; i < history->acknowledgements.count; i++) {
        struct acknowledgement *old = history->acknowledgements.items[i];

        if (text_equal(old->rule, copy->rule) && text_equal(old->subject, copy->subject)) {
            bool newer = copy->changed_ms > old->changed_ms ||
                         (copy->changed_ms == old->changed_ms && (copy->places || !old->places));

            history->acknowledgements.items[i] = newer ? copy : old;
            acknowledgement_free(newer ? old : copy);
            return;
        }
    }
    vec_push(&history->acknowledgements, copy);
}

void history_repair_marks(struct history *history, const char *marks, const char *user, int64_t now_ms)
{
    char *copy = mem_strdup(marks), *rest = copy;

    for (char *mark; (mark = strsep(&rest, " "));)
        if (*mark)
            history_acknowledge(history,
                                &(struct acknowledgement){REPAIR_RULE, mark, (char *)user, "", SEVERITY_OK,
                                                          now_ms + REPAIR_LIFE_MS, .changed_ms = now_ms});
    free(copy);
}

static void merge_port_history(struct history *mine, const struct port_history *theirs)
{
    struct port_history *past = guid_table_get(&mine->index, theirs->guid, theirs->number);

    if (!past)
        history_add_port(mine, port_history_copy(theirs));
    else if (!mine->now_ms || theirs->read_ms < mine->now_ms + CLOCK_SKEW_MS)
        port_history_merge(past, theirs);
}

void history_merge(struct history *mine, const struct history *theirs)
{
    if (!mine->seen_ms) {
        mine->seen_ms = theirs->seen_ms;
        mine->leap = theirs->leap;
    }
    vec_each (const struct port_history *, past, &theirs->ports) {
        if (past->read_ms >= trusted_ms(mine) - FORGET_AFTER_WINDOWS * mine->keep_ms)
            merge_port_history(mine, past);
    }
    vec_each (const struct acknowledgement *, acknowledgement, &theirs->acknowledgements) {
        int64_t over_ms = acknowledgement->until_ms > acknowledgement->changed_ms
                              ? acknowledgement->until_ms
                              : acknowledgement->changed_ms;

        if (over_ms >= trusted_ms(mine) - FORGET_AFTER_WINDOWS * mine->keep_ms)
            history_acknowledge(mine, acknowledgement);
    }
    vec_each (struct port_history *, past, &mine->ports)
        port_history_prune(past, trusted_ms(mine) - mine->keep_ms);
}

struct history *history_copy(const struct history *history)
{
    struct history *copy = new_like(history);

    history_merge(copy, history);
    return copy;
}

static enum state_result merge_file(struct history *history, struct error *error)
{
    struct history *saved = mem_new(1, sizeof(*saved));
    struct buf bytes = {0};
    uint32_t version = 0;
    enum state_result result = state_file_read(history->path, &format, &bytes, &version, error);
    struct cursor in = cursor_over(bytes.data, bytes.length);

    if (result == STATE_READ && !history_decode(saved, &in, version)) {
        error_set(error, "%s is damaged", history->path);
        result = STATE_DAMAGED;
    }
    /* What this run could not load at its start may lie before a leap too. */
    if (result == STATE_READ && history->now_ms && !history->leap.to_ms) {
        saved->keep_ms = history->keep_ms;
        history_set_time(saved, history->now_ms);
        history->leap = saved->leap;
    }
    if (result == STATE_READ)
        history_merge(history, saved);
    history_free(saved);
    buf_free(&bytes);
    return result;
}

bool history_load(struct history *history, struct error *error)
{
    return merge_file(history, error) <= STATE_MISSING;
}

static bool save_locked(struct history *history, struct error *error)
{
    enum state_result result = merge_file(history, error);

    if (result == STATE_FAILED)
        return false;
    if (result == STATE_DAMAGED) {
        char *aside = mem_printf("%s.damaged", history->path);

        rename(history->path, aside);
        free(aside);
    }

    /* A copy leaves out what is too old. */
    struct history *recent = history_copy(history);
    struct buf bytes = {0};

    history_encode(recent, &bytes);
    history_free(recent);

    bool good = state_file_write(history->path, &format, &bytes, error);

    buf_free(&bytes);
    return good;
}

bool history_save(struct history *history, struct error *error)
{
    if (!history->ports.count && !history->acknowledgements.count && access(history->path, F_OK) != 0)
        return true;

    int lock = state_file_lock(history->path, error);

    if (lock < 0)
        return false;

    bool good = save_locked(history, error);

    close(lock);
    return good;
}
