#include "rules/rollup.h"

#include "base/map.h"
#include "base/words.h"
#include "model/counters.h"
#include "model/findings.h"
#include "model/subject.h"
#include "model/update.h"
#include "rules/silences.h"

#include <stdlib.h>
#include <string.h>

/* What quiets one finding: an acknowledgement that is in force, and the silences. */
struct cover {
    /* NULL if there is none. */
    const struct row *acknowledgement;
    bool everywhere;
    struct map places;
    const struct row *finding;
    const struct silences *silences;
    /* Of those that it rests on, the one that ends first. */
    const struct row *first_to_end;
};

static void raise_level(struct row *row, enum field field, int64_t level)
{
    if (row && level_rank(row_int(row, field)) < level_rank(level))
        update_int(row, field, level);
}

static void raise_link(struct row *port, int64_t level)
{
    raise_level(port, PORT_SEVERITY, level);
    raise_level(port ? port_peer(port) : NULL, PORT_SEVERITY, level);
}

static void raise_ports(struct model *model, uint64_t guid, uint64_t number, int64_t level)
{
    if (number) {
        raise_link(model_port(model, guid, number), level);
        return;
    }
    row_each_child (port, model_find(model, KIND_DEVICE, KEY(.number = {guid})), KIND_PORT)
        raise_link(port, level);
}

static struct cover find_cover(const struct row *finding, const struct history *history)
{
    const struct model *model = row_model(finding);
    const char *rule = row_text(finding, FINDING_RULE), *subject = row_text(finding, FINDING_SUBJECT);
    const struct row *acknowledgement = model_find(model, KIND_ACK, KEY(.text = {rule, subject}));
    struct cover cover = {.acknowledgement = acknowledgement};

    if (row_int(cover.acknowledgement, ACK_UNTIL) <= model_time_ms(model) ||
        row_int(finding, FINDING_SEVERITY) > row_int(cover.acknowledgement, ACK_SEVERITY))
        return (struct cover){0};

    const struct acknowledgement *kept = history_acknowledgement(history, rule, subject);
    char *places = mem_strdup(kept ? kept->places : NULL), *rest = places;

    cover.everywhere = !places;
    for (const char *place; (place = strsep(&rest, " "));)
        map_put(&cover.places, place, (void *)finding);
    free(places);
    return cover;
}

static bool covers(const struct cover *cover, const char *place)
{
    return cover->everywhere || map_get(&cover->places, place);
}

/* A fault that is there after a repair is news. */
static bool was_repaired(const struct cover *cover, uint64_t guid, uint64_t number)
{
    const struct row *port = model_port(row_model(cover->acknowledgement), guid, number);
    int64_t given_ms = row_int(cover->acknowledgement, ACK_SINCE);

    return port && (row_int(port, PORT_REPAIRED_AT) > given_ms ||
                    row_int(port_peer(port), PORT_REPAIRED_AT) > given_ms);
}

static int64_t end_of(const struct row *quiet)
{
    return row_int(quiet, row_kind(quiet) == KIND_ACK ? ACK_UNTIL : SILENCE_UNTIL);
}

/* Whether one place is quiet, by the acknowledgement or by a silence, which may be NULL. */
static bool rest_on(struct cover *cover, bool acknowledged, const struct row *silence)
{
    const struct row *quiet = acknowledged && (!silence || end_of(silence) < end_of(cover->acknowledgement))
                                  ? cover->acknowledgement
                                  : silence;

    if (quiet && (!cover->first_to_end || end_of(quiet) < end_of(cover->first_to_end)))
        cover->first_to_end = quiet;
    return quiet != NULL;
}

static bool raise_place(struct model *model, struct cover *cover, uint64_t guid, uint64_t number, bool listed)
{
    bool quiet = rest_on(cover, cover->acknowledgement && listed && !was_repaired(cover, guid, number),
                         silences_of_link(cover->silences, cover->finding, guid, number));

    raise_ports(model, guid, number, quiet ? LEVEL_ACKNOWLEDGED : row_int(cover->finding, FINDING_SEVERITY));
    return quiet;
}

/* Returns whether all of them are quiet. */
static bool raise_links(struct model *model, const struct row *finding, struct cover *cover, bool *has_links)
{
    bool all = true;

    *has_links = row_known(finding, FINDING_GUID);
    if (*has_links)
        all =
            raise_place(model, cover, row_uint(finding, FINDING_GUID), row_uint(finding, FINDING_PORT), true);
    row_each_child (member, finding, KIND_MEMBER) {
        if (!row_known(member, MEMBER_GUID))
            continue;
        all &= raise_place(model, cover, row_uint(member, MEMBER_GUID), row_uint(member, MEMBER_PORT),
                           covers(cover, member_place(member).text));
        *has_links = true;
    }
    return all;
}

static void raise_gpus(const struct row *node, const struct row *finding, int64_t level)
{
    if (node && row_known(finding, FINDING_GPUS))
        row_each_child (gpu, node, KIND_GPU)
            if (list_has_word(row_text(finding, FINDING_GPUS), row_text(gpu, GPU_ADDRESS)))
                raise_level(gpu, GPU_SEVERITY, level);
}

/* `quiet` is NULL if the finding is not. */
static void show_quiet(struct row *finding, const struct row *quiet)
{
    bool silence = quiet && row_kind(quiet) == KIND_SILENCE;

    if (quiet)
        update_int(finding, FINDING_ACKED_UNTIL, end_of(quiet));
    else
        update_state(finding, FINDING_ACKED_UNTIL, VALUE_UNKNOWN);
    update_text(finding, FINDING_ACKED_BY, row_text(quiet, silence ? SILENCE_USER : ACK_USER));
    update_text(finding, FINDING_NOTE, row_text(quiet, silence ? SILENCE_NOTE : ACK_NOTE));
}

static void roll_up_finding(struct model *model, struct row *finding, const struct history *history,
                            const struct silences *silences)
{
    struct cover cover = find_cover(finding, history);
    struct vec hosts = {0};

    cover.finding = finding;
    cover.silences = silences;
    bool has_links, links_quiet = raise_links(model, finding, &cover, &has_links), all = links_quiet;
    finding_hosts(finding, &hosts);
    vec_each (const char *, host, &hosts) {
        bool quiet = (has_links && links_quiet) || rest_on(&cover, !has_links && covers(&cover, host),
                                                           silences_of_host(silences, finding, host));
        int64_t level = quiet ? LEVEL_ACKNOWLEDGED : row_int(finding, FINDING_SEVERITY);

        raise_level(model_node(model, host), NODE_SEVERITY, level);
        raise_gpus(model_node(model, host), finding, level);
        all = all && quiet;
    }
    if (!has_links && !hosts.count)
        all = rest_on(&cover, cover.acknowledgement != NULL, NULL);
    show_quiet(finding, all ? cover.first_to_end : NULL);
    vec_free_all(&hosts);
    map_free(&cover.places, NULL);
}

static uint64_t port_gain(const struct row *port, uint32_t counters)
{
    uint64_t sum = 0, delta;
    for (; port && counters; counters &= counters - 1)
        sum += row_delta(port, counter_field((unsigned)__builtin_ctz(counters)), &delta) ? delta : 0;
    return sum;
}

/* A finding outlasts its errors by days, so only this tells a report when they came. */
static void count_errors(struct row *finding)
{
    uint32_t counters = finding_counters(row_text(finding, FINDING_RULE));
    if (!counters)
        return;

    uint64_t total = row_uint(finding, FINDING_ERRORS) + port_gain(finding_port(finding), counters);
    row_each_child (member, finding, KIND_MEMBER)
        total += port_gain(
            model_port(row_model(member), row_uint(member, MEMBER_GUID), row_uint(member, MEMBER_PORT)),
            counters);
    update_uint(finding, FINDING_ERRORS, total);
}

static void roll_up_unlisted(struct model *model)
{
    struct row *finding = NULL;
    uint32_t counters = 0;

    model_each (port, model, KIND_PORT) {
        if (!row_known(port, PORT_FOLDED_IN))
            continue;
        if (row_uint(port, PORT_FOLDED_IN) != row_uint(finding, FINDING_ID)) {
            finding = finding_folding(port);
            counters = finding_counters(row_text(finding, FINDING_RULE));
        }
        raise_link(port, row_known(finding, FINDING_ACKED_UNTIL) ? LEVEL_ACKNOWLEDGED
                                                                 : row_int(finding, FINDING_SEVERITY));
        if (counters)
            update_uint(finding, FINDING_ERRORS,
                        row_uint(finding, FINDING_ERRORS) + port_gain(port, counters));
    }
}

void rollup_findings(struct model *model, const struct history *history, bool has_unlisted)
{
    model_each (node, model, KIND_NODE)
        update_int(node, NODE_SEVERITY, SEVERITY_OK);
    model_each (port, model, KIND_PORT)
        update_int(port, PORT_SEVERITY, SEVERITY_OK);
    model_each (gpu, model, KIND_GPU)
        update_int(gpu, GPU_SEVERITY, SEVERITY_OK);
    struct silences silences = {0};

    silences_read(&silences, model);
    model_each (finding, model, KIND_FINDING) {
        roll_up_finding(model, finding, history, &silences);
        count_errors(finding);
    }
    if (has_unlisted)
        roll_up_unlisted(model);
    silences_free(&silences);
}
