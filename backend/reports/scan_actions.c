/* From the events of actions to what was done. Each is the phrase "ACTION TARGET by USER: NEWS". */
#include "reports/scan.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "export/json.h"
#include "model/phrase.h"

#include <stdlib.h>
#include <string.h>

static json_t *hosts_in(const char *phrase)
{
    json_t *hosts = json_array();

    for (const char *at = phrase; (at = strpbrk(at, (const char[]){MARK_HOST, MARK_HOSTS, 0})); at++) {
        char *list = mem_strndup(at + 1, strcspn(at + 1, phrase_marks));
        struct vec names = {0};
        hostlist_expand(list, &names, &(struct error){0});
        vec_each (const char *, name, &names)
            json_array_append_new(hosts, json_string(name));
        vec_free_all(&names);
        free(list);
    }
    return hosts;
}

/* A failure on one target is not undone by success on the next. */
static void note_outcome(json_t *actions, json_t *name, const char *operator_name, const char *news)
{
    for (size_t i = json_array_size(actions); i-- > 0;) {
        json_t *action = json_array_get(actions, i);
        if (!json_equal(json_object_get(action, "action"), name) ||
            !text_equal(json_string_value(json_object_get(action, "operator")), operator_name))
            continue;
        if (!text_equal(json_string_value(json_object_get(action, "outcome")), "failed"))
            json_object_set_new(action, "outcome",
                                json_string(text_starts_with(news, "done") || strstr(news, " done, 0 failed")
                                                ? "done"
                                                : "failed"));
        return;
    }
}

void scan_action(struct scan *scan, const struct summaries *summaries, size_t event)
{
    const struct shared_text *message = summaries_text(summaries, EVENT_MESSAGE, event);

    if (summaries_int(summaries, EVENT_TYPE, event) != EVENT_ACTION || !message ||
        (scan->hides_logins && (text_equal(summaries_string(summaries, EVENT_RULE, event), "end-login") ||
                                strstr(message->plain, "stale-session"))))
        return;

    char *copy = mem_strdup(message->marked), *target = copy, *name = strsep(&target, " ");
    char *by = target ? strstr(target, (const char[]){' ', 'b', 'y', ' ', MARK_USER, 0}) : NULL,
         *news = by ? strstr(by, ": ") : NULL;
    const char *operator_name = summaries_string(summaries, EVENT_USER, event),
               *noted = "started, with the note ";
    json_t *action = json_of_phrase(name);

    if (news && text_starts_with(news += strlen(": "), "started")) {
        *by = '\0';
        json_array_append_new(
            scan->actions,
            json_pack("{sO so ss so so so sn}", "action", action, "target", json_of_phrase(target),
                      "operator", operator_name, "time", report_time(summaries->place.frame.time_ms), "nodes",
                      hosts_in(target), "note",
                      json_of_phrase(text_starts_with(news, noted) ? news + strlen(noted) : NULL),
                      "outcome"));
    } else if (news) {
        note_outcome(scan->actions, action, operator_name, news);
    }
    json_decref(action);
    free(copy);
}
