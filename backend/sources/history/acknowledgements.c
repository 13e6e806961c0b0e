/* The history's acknowledgements and silences, as rows of the model. */
#include "sources/history/history.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "model/findings.h"
#include "model/metrics/fabric.h"
#include "model/phrase.h"
#include "model/update.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINKS_NAMED = 4
};

/* One from version 1 does not say what it was given for, so it keeps to what it is first seen to quiet. */
static void settle_places(const struct history *history, const struct row *finding)
{
    struct acknowledgement *acknowledgement =
        history_acknowledgement(history, row_text(finding, FINDING_RULE), row_text(finding, FINDING_SUBJECT));
    struct buf places = {0};

    if (!acknowledgement || acknowledgement->places)
        return;
    finding_add_places(finding, &places);
    acknowledgement->places = buf_take(&places);
}

static void add_link_name(const struct model *model, const char *place, struct buf *where)
{
    char *slash;
    uint64_t guid = strtoull(place, &slash, 16);

    buf_separate(where, ", ");
    buf_printf(where, P_DEVICE "%s", device_short_name_of(model, guid), text_equal(slash, "/0") ? "" : slash);
}

static void show_places(struct row *silence, const char *places)
{
    char *copy = mem_strdup(places), *rest = copy;
    struct vec hosts = {0};
    struct buf links = {0}, where = {0};
    size_t link_count = 0;

    for (char *place; (place = strsep(&rest, " "));) {
        if (*place && !strchr(place, '/'))
            vec_push(&hosts, place);
        if (!strchr(place, '/'))
            continue;
        buf_printf(&links, "%s ", place);
        if (link_count++ < MOST_LINKS_NAMED)
            add_link_name(row_model(silence), place, &where);
    }
    if (link_count > MOST_LINKS_NAMED)
        buf_printf(&where, " and %zu more", link_count - MOST_LINKS_NAMED);
    char *folded = hosts.count ? hostlist_fold(&hosts) : NULL;
    if (folded) {
        buf_separate(&where, ", ");
        buf_printf(&where, P_HOSTS, folded);
    }
    update_text(silence, SILENCE_NODES, folded);
    update_text(silence, SILENCE_LINKS, links.data);
    update_text(silence, SILENCE_WHERE, where.data);
    free(folded);
    free(copy);
    buf_free(&links);
    buf_free(&where);
    vec_free(&hosts);
}

static const char *note_of(const struct acknowledgement *kept)
{
    return kept->note && *kept->note ? kept->note : NULL;
}

static void show_silence(const struct acknowledgement *kept, struct model *model)
{
    char *rules;
    struct row *row = update_row(model, KIND_SILENCE, KEY(.number = {strtoull(kept->subject, &rules, 10)}));

    /* A switch's name may come later than its silence. */
    if (!row_is(row, SILENCE_SINCE, kept->changed_ms) || row_known(row, SILENCE_LINKS))
        show_places(row, kept->places);
    update_text(row, SILENCE_RULES, *rules && rules[1] ? rules + 1 : NULL);
    update_int(row, SILENCE_SINCE, kept->changed_ms);
    update_int(row, SILENCE_UNTIL, kept->until_ms);
    update_text(row, SILENCE_USER, kept->user);
    update_text(row, SILENCE_NOTE, note_of(kept));
}

static void show_acknowledgement(const struct acknowledgement *kept, struct model *model)
{
    struct row *row = update_row(model, KIND_ACK, KEY(.text = {kept->rule, kept->subject}));

    update_int(row, ACK_SEVERITY, kept->severity);
    update_int(row, ACK_UNTIL, kept->until_ms);
    update_int(row, ACK_SINCE, kept->changed_ms);
    update_text(row, ACK_USER, kept->user);
    update_text(row, ACK_NOTE, note_of(kept));
}

void history_show_acknowledgements(const struct history *history, struct model *model)
{
    model_each (finding, model, KIND_FINDING)
        if (row_known(finding, FINDING_ACKED_UNTIL))
            settle_places(history, finding);
    update_mark(model, NULL, KIND_ACK);
    update_mark(model, NULL, KIND_SILENCE);
    vec_each (const struct acknowledgement *, kept, &history->acknowledgements)
        if (kept->until_ms > history->now_ms)
            (text_equal(kept->rule, SILENCE_RULE) ? show_silence : show_acknowledgement)(kept, model);
    update_sweep(model, NULL, KIND_ACK);
    update_sweep(model, NULL, KIND_SILENCE);
}
