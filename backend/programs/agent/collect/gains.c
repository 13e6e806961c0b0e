#include "programs/agent/collect/gains.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    /* A window is marked in this many steps. */
    STEPS = 6,
    MARK_LIMIT = STEPS + 2,
};

/* Oldest first. Times are milliseconds since 1970, which a later run can compare with its own. */
struct gain_marks {
    size_t count;
    struct {
        int64_t ms, value;
    } list[MARK_LIMIT];
};

static struct gain_marks *recall(const char *memo)
{
    struct gain_marks *marks = mem_new(1, sizeof(*marks));
    for (char *at = (char *)memo; leading_number(at) >= 0 && marks->count < MARK_LIMIT; at += *at == ' ') {
        marks->list[marks->count].ms = strtoll(at, &at, 10);
        at += *at == ':';
        marks->list[marks->count++].value = leading_number(at) < 0 ? INT64_MAX : strtoll(at, &at, 10);
    }
    return marks;
}

static void leave_memo(const struct gain_marks *marks, const char *key, struct buf *out)
{
    struct buf text = {0};
    for (size_t i = 0; i < marks->count; i++) {
        buf_separate(&text, " ");
        buf_printf(&text, "%lld:%lld", (long long)marks->list[i].ms, (long long)marks->list[i].value);
    }
    report_memo(out, key, text.data);
    buf_free(&text);
}

struct recent_gain gains_take(struct map *gains, struct collect_context *context, const char *key,
                              int64_t value, double window_seconds)
{
    struct gain_marks *marks = map_get(gains, key);
    struct timespec clock;
    if (value < 0)
        return (struct recent_gain){0};
    if (!marks)
        map_put(gains, key, marks = recall(map_get(&context->memos, key)));
    clock_gettime(CLOCK_REALTIME, &clock);
    int64_t now_ms = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    int64_t window_ms = (int64_t)(window_seconds * 1000);
    /* It was cleared or has wrapped, or the clock stepped back. */
    if (marks->count &&
        (value < marks->list[marks->count - 1].value || now_ms < marks->list[marks->count - 1].ms))
        marks->count = 0;
    while (marks->count == MARK_LIMIT || (marks->count > 1 && now_ms - marks->list[1].ms >= window_ms))
        memmove(marks->list, marks->list + 1, --marks->count * sizeof(*marks->list));
    if (!marks->count || now_ms - marks->list[marks->count - 1].ms >= window_ms / STEPS) {
        marks->list[marks->count].ms = now_ms;
        marks->list[marks->count++].value = value;
        if (context->settings.once)
            leave_memo(marks, key, &context->out);
    }
    return (struct recent_gain){value - marks->list[0].value, (double)(now_ms - marks->list[0].ms) / 1000};
}
