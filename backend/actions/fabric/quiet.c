#include "actions/fabric/quiet.h"

#include "base/text.h"
#include "base/units.h"
#include "model/phrase.h"
#include "sources/history/history.h"
#include "sources/history/source.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_SECONDS = 366 * 86400,
    NOTE_BYTES_LIMIT = 500,
};

static void on_saved(void *context, const char *problem)
{
    struct plan *plan = context;

    vec_each (struct plan_target *, target, &plan->targets) {
        if (target->outcome != OUTCOME_PENDING)
            continue;
        if (problem)
            plan_finish(plan, target, OUTCOME_FAILED, "it holds for this run only: " P_PRIVATE, problem);
        else
            plan_finish(plan, target, OUTCOME_DONE, "%s", (const char *)plan->action->data);
    }
}

void quiet_save(struct plan *plan)
{
    if (!history_of(plan->live))
        on_saved(plan, "fabtop is stopping");
    else if (plan_count(plan, OUTCOME_PENDING))
        history_save_soon(plan->live, on_saved, plan);
}

void quiet_add_note(struct plan *plan)
{
    plan_add_input(plan, "note", "Note", "");
    plan_find_input(plan, "note")->optional = true;
}

bool quiet_check_note(const struct plan *plan, struct error *error)
{
    return strlen(plan_input(plan, "note")) <= NOTE_BYTES_LIMIT ||
           error_set(error, "a note may have %d bytes", NOTE_BYTES_LIMIT);
}

void quiet_add_inputs(struct plan *plan, const char *until)
{
    plan_add_input(plan, "until", "Until", until);
    quiet_add_note(plan);
}

bool quiet_read_end(const struct plan *plan, int64_t *until_ms, struct error *error)
{
    int64_t now_ms = wall_clock_ms();

    if (!quiet_check_note(plan, error) ||
        !units_parse_end(plan_input(plan, "until"), now_ms, until_ms, error))
        return false;
    return (*until_ms - now_ms >= 1000 && (*until_ms - now_ms) / 1000 <= LONGEST_SECONDS) ||
           error_set(error, "give a time from a second to a year ahead, such as 8h or friday");
}

char *quiet_describe_end(int64_t until_ms)
{
    int64_t seconds = (until_ms - wall_clock_ms() + 500) / 1000;

    return mem_printf("for %s, until %s",
                      units_duration_words(seconds < 3600 ? seconds : seconds / 60 * 60).text,
                      units_local_time(until_ms, "%a %Y-%m-%d %H:%M %Z").text);
}
