/* Quiets hosts, switches or links ahead of planned work, and ends that. A target's `frozen_text` is its
 * place. */
#include "actions/fabric/quiet.h"

#include "actions/targets.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "model/findings.h"
#include "model/phrase.h"
#include "model/subject.h"
#include "rules/rules.h"
#include "sources/history/history.h"
#include "sources/history/source.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The model's text holds them all. */
    LINKS_LIMIT = 2000
};

static bool is_switch(const struct row *row)
{
    return row_kind(row) == KIND_DEVICE && row_is(row, DEVICE_TYPE, DEVICE_IS_SWITCH);
}

/* A link or a switch, by the row itself or by a finding on it. */
static const struct row *fabric_row_of(const struct row *row)
{
    if (row_kind(row) != KIND_FINDING)
        return row_kind(row) == KIND_PORT || is_switch(row) ? row : NULL;
    uint64_t guid = row_uint(row, FINDING_GUID), port = row_uint(row, FINDING_PORT);
    const struct row *found = port ? model_port(row_model(row), guid, port)
                                   : model_find(row_model(row), KIND_DEVICE, KEY(.number = {guid}));
    return found ? fabric_row_of(found) : NULL;
}

static bool applies(const struct action *action UNUSED, const struct live *live UNUSED, const struct row *row)
{
    return row_kind(row) != KIND_SESSION && (fabric_row_of(row) || targets_has_nodes(row));
}

/* `taken` has the places so far. */
static void add_place(struct plan *plan, const struct row *row, struct map *taken)
{
    const uint64_t *key = row_key(row)->number;
    const char *host = row_kind(row) == KIND_NODE ? row_text(row, NODE_NAME) : NULL;
    struct label link = link_place(key[0], key[1]);
    struct plan_target *target;

    if (map_put(taken, host ? host : link.text, plan))
        return;
    if (host)
        target = plan_add_target(plan, row, host, P_HOST, host);
    else if (is_switch(row))
        target =
            plan_add_target(plan, row, NULL, P_DEVICE " and its links", row_string(row, DEVICE_SHORT_NAME));
    else
        target = plan_add_target(plan, row, NULL, P_DEVICE "/%u", row_string(row, PORT_SHORT_NAME),
                                 (unsigned)key[1]);
    target->frozen_text = mem_strdup(host ? host : link.text);
}

static void add_places(struct plan *plan, const struct vec *rows, size_t *links)
{
    struct vec others = {0}, nodes = {0};
    struct map taken = {0};

    vec_each (const struct row *, row, rows) {
        if (fabric_row_of(row))
            add_place(plan, fabric_row_of(row), &taken);
        else if (row_kind(row) != KIND_SILENCE)
            vec_push(&others, (void *)row);
    }
    *links = plan->targets.count;
    targets_nodes(&others, &nodes, &(struct error){0});
    vec_each (const struct row *, node, &nodes)
        add_place(plan, node, &taken);
    vec_free(&others);
    vec_free(&nodes);
    map_free(&taken, NULL);
}

static bool plan_silence(struct plan *plan, const struct vec *rows, struct error *error)
{
    size_t links;

    add_places(plan, rows, &links);
    quiet_add_inputs(plan, "4h");
    plan_add_input(plan, "rules", "Rules", "all");
    plan_find_input(plan, "rules")->optional = true;
    if (links > LINKS_LIMIT)
        return error_set(error, "one silence may have %d links; name their switches or hosts", LINKS_LIMIT);
    return plan->targets.count || error_set(error, "there is no host, switch or link here");
}

/* With commas between; empty for all. */
static bool read_rules(const struct plan *plan, struct buf *rules, struct error *error)
{
    char *typed = mem_strdup(plan_input(plan, "rules")), *rest = typed;
    struct vec names = {0};
    bool good = true;

    for (const struct rule *const *rule = rule_table; *rule; rule++)
        vec_push(&names, (void *)(*rule)->name);
    for (const char *word;
         good && !text_equal(plan_input(plan, "rules"), "all") && (word = strsep(&rest, WORD_SEPARATORS));) {
        if (!*word || list_has_word(rules->data, word))
            continue;
        good = vec_has_text(&names, word) ||
               error_set(error, "unknown rule '%s'; the nearest is '%s'", word, text_nearest(word, &names));
        buf_separate(rules, ",");
        buf_puts(rules, word);
    }
    vec_free(&names);
    free(typed);
    return good;
}

static bool describe_silence(struct plan *plan, struct error *error)
{
    struct buf rules = {0};
    int64_t until_ms;
    bool good = quiet_read_end(plan, &until_ms, error) && read_rules(plan, &rules, error);

    if (good) {
        char *end = quiet_describe_end(until_ms);

        plan_add_command(plan, "Note it in fabtop's history; nothing on the cluster changes");
        plan->meaning =
            mem_printf("%s%s there, new and worse ones too, is quiet and alerts nobody %s",
                       rules.length ? "Each finding of " : "Every finding", buf_text(&rules), end);
        free(end);
    }
    buf_free(&rules);
    return good;
}

static void run_silence(struct plan *plan)
{
    struct history *history = history_of(plan->live);
    struct acknowledgement silence = {SILENCE_RULE, .user = plan->operator_name,
                                      .changed_ms = wall_clock_ms(),
                                      .note = (char *)plan_input(plan, "note")};
    struct buf rules = {0}, places = {0};
    /* Two in one millisecond are told apart. */
    static int64_t last_id;

    last_id = silence.changed_ms > last_id ? silence.changed_ms : last_id + 1;
    quiet_read_end(plan, &silence.until_ms, &(struct error){0});
    read_rules(plan, &rules, &(struct error){0});
    vec_each (const struct plan_target *, target, &plan->targets)
        buf_printf(&places, "%s ", target->frozen_text);
    silence.subject = mem_printf("%lld %s", (long long)last_id, buf_text(&rules));
    silence.places = places.data;
    if (history)
        history_acknowledge(history, &silence);
    free(silence.subject);
    buf_free(&rules);
    buf_free(&places);
    quiet_save(plan);
}

const struct action silence_action = {
    .name = "silence",
    .title = "Silence it, ahead of planned work",
    .applies = applies,
    .plan = plan_silence,
    .describe = describe_silence,
    .run = run_silence,
    .data = "silenced",
};

static bool is_in_force(const struct acknowledgement *kept)
{
    return text_equal(kept->rule, SILENCE_RULE) && kept->until_ms > wall_clock_ms();
}

/* A link was silenced by one of its ends. */
static bool names_target(const char *place, const struct plan *plan, const struct plan_target *target)
{
    const struct row *port =
        target->row.kind == KIND_PORT ? row_ref_find(&target->row, plan->live->model) : NULL;

    return text_equal(place, target->frozen_text) ||
           (port &&
            text_equal(place,
                       link_place(row_uint(port, PORT_PEER_GUID), row_uint(port, PORT_PEER_PORT)).text));
}

/* Appends the silence's places that the target does not end. Returns whether it ends any. */
static bool list_remainder(const struct acknowledgement *silence, const struct plan *plan,
                           const struct plan_target *target, struct buf *rest)
{
    char *places = mem_strdup(silence->places), *unread = places;
    bool whole = target->row.kind == KIND_SILENCE, ends = false;

    if (whole && strtoull(silence->subject, NULL, 10) == target->row.key.number[0]) {
        unread = NULL;
        ends = true;
    }
    for (const char *place; (place = strsep(&unread, " ")) && *place;) {
        if (!whole && names_target(place, plan, target))
            ends = true;
        else
            buf_printf(rest, "%s ", place);
    }
    free(places);
    return ends;
}

static bool has_silence(const struct plan *plan, const struct plan_target *target)
{
    struct buf rest = {0};
    bool has = false;

    vec_each (const struct acknowledgement *, kept, &history_of(plan->live)->acknowledgements)
        has = has || (is_in_force(kept) && list_remainder(kept, plan, target, &rest));
    buf_free(&rest);
    return has;
}

static bool applies_end(const struct action *action UNUSED, const struct live *live, const struct row *row)
{
    if (row_kind(row) == KIND_SILENCE)
        return true;
    const struct row *link = fabric_row_of(row);
    struct label place = link_place(link ? row_key(link)->number[0] : 0, link ? row_key(link)->number[1] : 0);
    struct plan_target target = {.frozen_text = place.text};

    if (link)
        target.row = (struct row_ref){row_kind(link), *row_key(link)};
    else if (subject_node(row) && row_kind(row) != KIND_SESSION)
        target.frozen_text = (char *)row_text(subject_node(row), NODE_NAME);
    return model_count(live->model, KIND_SILENCE) &&
           has_silence(&(struct plan){.live = (struct live *)live}, &target);
}

static bool plan_end(struct plan *plan, const struct vec *rows, struct error *error)
{
    struct vec silenced = {0};
    size_t links;

    vec_each (const struct row *, row, rows)
        if (applies_end(plan->action, plan->live, row))
            vec_push(&silenced, (void *)row);
    add_places(plan, &silenced, &links);
    vec_each (const struct row *, row, &silenced)
        if (row_kind(row) == KIND_SILENCE)
            plan_add_target(plan, row, NULL, P_USER "'s silence of %s", row_string(row, SILENCE_USER),
                            row_phrase(row, SILENCE_WHERE));
    vec_free(&silenced);
    return plan->targets.count ||
           error_set(error, "no silence was given for this; 'fabtop snapshot --view silences' lists them");
}

static bool describe_end(struct plan *plan, struct error *error UNUSED)
{
    plan_add_command(plan, "Remove the silence from fabtop's history; what it quiets sounds again");
    return true;
}

static void run_end(struct plan *plan)
{
    struct history *history = history_of(plan->live);

    for (size_t i = 0; history && i < history->acknowledgements.count; i++) {
        vec_each (const struct plan_target *, target, &plan->targets) {
            struct acknowledgement changed = *(struct acknowledgement *)history->acknowledgements.items[i];
            struct buf rest = {0};

            if (is_in_force(&changed) && list_remainder(&changed, plan, target, &rest)) {
                changed.places = (char *)buf_text(&rest);
                changed.until_ms = rest.length ? changed.until_ms : 0;
                /* The latest change wins, and it keeps the time at which it was given. */
                changed.changed_ms++;
                history_acknowledge(history, &changed);
            }
            buf_free(&rest);
        }
    }
    quiet_save(plan);
}

const struct action unsilence_action = {
    .name = "unsilence",
    .title = "End the silence",
    .rows = KIND_SILENCE,
    .applies = applies_end,
    .plan = plan_end,
    .describe = describe_end,
    .run = run_end,
    .data = "no longer silenced",
};
