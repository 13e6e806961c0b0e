#include "engine/alerts/news.h"

#include "base/text.h"
#include "base/units.h"
#include "export/json.h"
#include "model/findings.h"
#include "model/metrics/scheduler.h"
#include "model/subnets.h"

#include <stdlib.h>
#include <string.h>

#define SOURCE_RULE "source"

enum {
    /* A finding has closed once it has been away for twice `after`, and at least this long. */
    LEAST_CLOSING_MS = 15000,
    /* For so long a return is remembered. Each makes the next closing take four times as long, up to this. */
    RETURN_MS = 3600000,
    /* A message waits at least this long for what comes with it, and at most `after` or the second. */
    GATHER_MS = 1000,
    LONGEST_GATHER_MS = 6000,
    /* A finding takes the place of another if it begins within this time of the other's end. */
    HANDOVER_MS = 20000,
    /* Some rules need this long before they find again what the last run told. */
    START_MS = 30000,
};

/* A host or a link of a story; or the story itself, under an empty name. */
struct story_place {
    enum severity told;
    int64_t seen_ms;
};

/* One finding, or one source that fails, through all its changes and returns. */
struct story {
    char *rule;
    struct map places;
    /* As it was last told; NULL if it never was. */
    json_t *told;
    int64_t began_ms, seen_ms;
    /* For how long it has had something to tell, and when it last had. */
    int64_t news_ms, news_seen_ms;
    unsigned returns;
    /* Its closing has been told; or another story goes on in its place, so that it needs none. */
    bool closed, handed_over;
    /* In this sample. The row is NULL if it is away. */
    const struct row *row;
    enum severity severity;
    bool has_news;
};

static void story_free(void *value)
{
    struct story *story = value;

    map_free(&story->places, free);
    json_decref(story->told);
    free(story->rule);
    free(story);
}

void news_free(struct news *news)
{
    map_free(&news->stories, story_free);
}

static struct story_place *place_of(struct story *story, const char *name)
{
    if (!map_get(&story->places, name))
        map_put(&story->places, name, mem_new(1, sizeof(struct story_place)));
    return map_get(&story->places, name);
}

static struct story *add_story(struct news *news, const char *key, const char *rule, int64_t now_ms)
{
    struct story *story = mem_new(1, sizeof(*story));

    *story = (struct story){mem_strdup(rule), .began_ms = now_ms, .seen_ms = now_ms};
    map_put(&news->stories, key, story);
    return story;
}

static int64_t closing_ms(const struct news *news, const struct story *story)
{
    int64_t first_ms = 2 * news->after_ms > LEAST_CLOSING_MS ? 2 * news->after_ms : LEAST_CLOSING_MS;
    int64_t later_ms = first_ms << 2 * (story->returns < 5 ? story->returns : 5);

    return later_ms < RETURN_MS ? later_ms : first_ms > RETURN_MS ? first_ms : RETURN_MS;
}

/* Someone has taken it out of service, so that it can be worked on. The health check's own drain is news. */
static bool is_under_repair(const struct row *node, bool of_link)
{
    return (row_is(node, NODE_BATCH_STATE, BATCH_DRAINED) ||
            (of_link && row_is(node, NODE_BATCH_STATE, BATCH_DRAINING))) &&
           !strstr(row_string(node, NODE_BATCH_REASON), "fabtop-check:");
}

static bool is_expected(const struct row *finding)
{
    struct vec hosts = {0};
    bool of_link =
        row_known(finding, FINDING_GUID) || row_known(row_first_child(finding, KIND_MEMBER), MEMBER_GUID);

    finding_hosts(finding, &hosts);
    bool expected = hosts.count > 0;
    vec_each (const char *, host, &hosts)
        expected = expected && is_under_repair(model_node(row_model(finding), host), of_link);
    vec_free_all(&hosts);
    return expected || row_known(finding, FINDING_ACKED_UNTIL);
}

static void see_places(struct story *story, int64_t now_ms)
{
    struct buf places = {0};

    if (row_kind(story->row) == KIND_FINDING)
        finding_add_places(story->row, &places);
    if (!places.length && row_kind(story->row) == KIND_FINDING && row_known(story->row, FINDING_GUID))
        buf_printf(&places, "%s ",
                   link_place(row_uint(story->row, FINDING_GUID), row_uint(story->row, FINDING_PORT)).text);
    if (!places.length)
        place_of(story, "")->seen_ms = now_ms;
    for (char *rest = places.data, *name; (name = strsep(&rest, " ")) && *name;)
        place_of(story, name)->seen_ms = now_ms;
    buf_free(&places);
}

/* `counts` says whether it would be told, if it is new. */
static void see(struct news *news, const struct row *row, const char *rule, const char *subject,
                enum severity severity, bool counts)
{
    char *key = mem_printf("%s %s", rule, subject);
    struct story *story = map_get(&news->stories, key);
    int64_t now_ms = row_int(model_cluster(row_model(row)), CLUSTER_ELAPSED_MS);

    if (!story && counts)
        story = add_story(news, key, rule, now_ms);
    free(key);
    if (!story)
        return;
    story->returns += story->closed;
    story->began_ms = story->seen_ms < news->sampled_ms ? now_ms : story->began_ms;
    story->closed = story->handed_over = false;
    story->row = row;
    story->severity = severity;
    story->has_news = counts;
    story->seen_ms = now_ms;
    see_places(story, now_ms);
}

static void see_sample(struct news *news, const struct model *model)
{
    map_each (entry, &news->stories) {
        ((struct story *)entry->value)->row = NULL;
        ((struct story *)entry->value)->has_news = false;
    }
    model_each (finding, model, KIND_FINDING) {
        enum severity severity = (enum severity)row_int(finding, FINDING_SEVERITY);

        see(news, finding, row_text(finding, FINDING_RULE), row_string(finding, FINDING_SUBJECT), severity,
            severity >= news->least && !is_expected(finding));
    }
    model_each (source, model, KIND_SOURCE) {
        bool failed = row_is(source, SOURCE_STATUS, STATUS_FAILED);

        if ((failed || row_is(source, SOURCE_STATUS, STATUS_DEGRADED)) &&
            !text_equal(row_text(source, SOURCE_NAME), "alerts"))
            see(news, source, SOURCE_RULE, row_text(source, SOURCE_NAME),
                failed ? SEVERITY_CRITICAL : SEVERITY_WARNING, true);
    }
}

/* Findings fold and unfold under other subjects. Two checks that fail on the same hosts differ in what they
 * expect. */
static void take_over(struct story *story, struct story *old)
{
    const char *expected = json_string_value(json_object_get(old->told, "expected"));

    if (!text_equal(story->rule, old->rule) || llabs(story->began_ms - old->seen_ms) > HANDOVER_MS ||
        row_kind(story->row) != KIND_FINDING)
        return;
    bool alike = text_equal(expected, row_text(story->row, FINDING_EXPECTED)) &&
                 (story->places.count > 1 || old->places.count > 1);
    map_each (entry, &old->places) {
        struct story_place *own = map_get(&story->places, entry->key), *theirs = entry->value;

        if (!own || own->told >= theirs->told || !(alike || strchr(entry->key, '/')))
            continue;
        own->told = theirs->told;
        old->handed_over = true;
        if (!story->told)
            story->told = json_of_row(story->row);
    }
}

static bool has_untold_place(const struct story *story)
{
    map_each (entry, &story->places) {
        const struct story_place *place = entry->value;

        if (place->seen_ms == story->seen_ms && place->told < story->severity)
            return true;
    }
    return false;
}

static void find_news(struct news *news, int64_t now_ms)
{
    struct vec ended = {0};

    map_each (entry, &news->stories) {
        struct story *story = entry->value;

        if (!story->row && story->told && !story->closed && story->seen_ms >= news->sampled_ms - HANDOVER_MS)
            vec_push(&ended, story);
    }
    map_each (entry, &news->stories) {
        struct story *story = entry->value;

        if (story->has_news && has_untold_place(story))
            vec_each (struct story *, old, &ended)
                take_over(story, old);
        story->has_news = story->has_news && has_untold_place(story);
        /* One that comes and goes adds up. */
        if (story->has_news && story->news_seen_ms && story->news_seen_ms == news->sampled_ms)
            story->news_ms += now_ms - news->sampled_ms;
        else if (story->has_news && !story->news_seen_ms)
            news->fresh_ms = now_ms;
        if (story->has_news)
            story->news_seen_ms = now_ms;
        else if (now_ms - story->news_seen_ms > closing_ms(news, story))
            story->news_ms = story->news_seen_ms = 0;
    }
    vec_free(&ended);
}

/* A finding that has gone with the means to see it has not closed. */
static bool is_out_of_sight(const struct story *story, const struct model *model)
{
    bool blind = false;

    /* A subnet that has ports keeps its findings by itself. */
    subnet_each (subnet, model)
        blind |= row_is(subnet_source(subnet), SOURCE_STATUS, STATUS_FAILED) &&
                 (subnet_name(subnet) ? !subnet_local_port(subnet) : !model_count(model, KIND_PORT));
    map_each (entry, &story->places) {
        const struct row *node = model_node(model, entry->key);

        if (strchr(entry->key, '/') ? blind
                                    : row_known(node, NODE_REACH) && !row_is(node, NODE_REACH, REACH_OK))
            return true;
    }
    return false;
}

static bool awaits_closing(const struct story *story, const struct model *model)
{
    return !story->row && story->told && !story->closed && !story->handed_over &&
           !is_out_of_sight(story, model);
}

static bool is_ripe(const struct news *news, const struct story *story, const struct model *model,
                    int64_t now_ms)
{
    return story->has_news
               ? story->news_ms >= news->after_ms
               : now_ms - story->seen_ms >= closing_ms(news, story) && awaits_closing(story, model);
}

/* A power cut shows over some seconds, and so does its end. */
static bool is_time(struct news *news, const struct model *model, int64_t now_ms)
{
    int64_t longest_ms = news->after_ms > LONGEST_GATHER_MS ? news->after_ms : LONGEST_GATHER_MS;
    bool any = false, more_to_come = now_ms - news->fresh_ms < GATHER_MS + 2 * (now_ms - news->sampled_ms);

    map_each (entry, &news->stories) {
        const struct story *story = entry->value;
        bool ripe = is_ripe(news, story, model, now_ms);

        any |= ripe;
        more_to_come |=
            !ripe && (story->has_news || (awaits_closing(story, model) &&
                                          story->seen_ms + closing_ms(news, story) - now_ms < longest_ms));
    }
    news->waiting_ms = !any ? 0 : news->waiting_ms ? news->waiting_ms : now_ms;
    return any && (!more_to_come || now_ms - news->waiting_ms >= longest_ms);
}

static json_t *source_as_finding(const struct story *story)
{
    const struct row *source = story->row;

    return json_pack("{ss ss sn s[] sn ss so so ss s[]}", "rule", SOURCE_RULE, "severity",
                     schema_choice_name(FINDING_SEVERITY, story->severity), "node", "nodes", "port", "where",
                     row_text(source, SOURCE_NAME), "message",
                     json_of_phrase(row_text(source, SOURCE_PROBLEM) ? row_text(source, SOURCE_PROBLEM)
                                                                     : row_text(source, SOURCE_STATUS)),
                     "next_step", json_of_phrase(row_text(source, SOURCE_FIX)), "since",
                     units_time(model_time_ms(row_model(source)) - story->news_ms).text, "job_ids");
}

static void tell_of(struct story *story, json_t *opened)
{
    const char *change = "opened";

    map_each (entry, &story->places) {
        struct story_place *place = entry->value;

        if (place->told && !text_equal(change, "worse"))
            change = place->told < story->severity ? "worse" : "spread";
        if (place->seen_ms == story->seen_ms && place->told < story->severity)
            place->told = story->severity;
    }
    json_decref(story->told);
    story->told = row_kind(story->row) == KIND_FINDING ? json_of_row(story->row) : source_as_finding(story);
    json_array_append_new(opened, json_copy(story->told));
    json_object_set_new(json_array_get(opened, json_array_size(opened) - 1), "change", json_string(change));
    story->news_ms = story->news_seen_ms = 0;
}

/* The worst first. */
static json_t *make_message(struct news *news, const struct model *model, int64_t now_ms)
{
    json_t *opened = json_array(), *closed = json_array();

    for (enum severity severity = SEVERITY_CRITICAL; severity > SEVERITY_OK; severity--) {
        map_each (entry, &news->stories) {
            struct story *story = entry->value;

            if (story->has_news && story->severity == severity && is_ripe(news, story, model, now_ms))
                tell_of(story, opened);
        }
    }
    map_each (entry, &news->stories) {
        struct story *story = entry->value;

        if (story->row || !is_ripe(news, story, model, now_ms))
            continue;
        json_array_append(closed, story->told);
        json_decref(story->told);
        story->told = NULL;
        story->closed = true;
        map_free(&story->places, free);
    }
    news->waiting_ms = 0;
    return json_pack("{so so}", "opened", opened, "closed", closed);
}

/* A host that has left a folded finding is news if it joins again. */
static void forget(struct news *news, int64_t now_ms)
{
    map_each (entry, &news->stories) {
        struct story *story = entry->value;
        int64_t closing = closing_ms(news, story), away_ms = now_ms - story->seen_ms;

        if (story->row) {
            map_each (place, &story->places)
                if (now_ms - ((struct story_place *)place->value)->seen_ms > closing)
                    free(map_remove(&story->places, place->key));
        } else if (story->closed || story->returns
                       ? !story->told && away_ms > closing + RETURN_MS
                       : (!story->told || story->handed_over) && away_ms > closing) {
            story_free(map_remove(&news->stories, entry->key));
        }
    }
}

json_t *news_take(struct news *news, const struct model *model)
{
    int64_t now_ms = row_int(model_cluster(model), CLUSTER_ELAPSED_MS);

    /* What the last run told is away only from now on. */
    if (!news->sampled_ms) {
        map_each (entry, &news->stories) {
            struct story *story = entry->value;

            story->seen_ms = now_ms + START_MS - LEAST_CLOSING_MS;
            map_each (place, &story->places)
                ((struct story_place *)place->value)->seen_ms = story->seen_ms;
        }
        news->sampled_ms = now_ms;
    }
    see_sample(news, model);
    find_news(news, now_ms);
    json_t *message = is_time(news, model, now_ms) ? make_message(news, model, now_ms) : NULL;
    forget(news, now_ms);
    news->sampled_ms = now_ms;
    return message;
}

json_t *news_save(const struct news *news)
{
    json_t *saved = json_object();

    map_each (entry, &news->stories) {
        const struct story *story = entry->value;

        if (!story->told || story->handed_over)
            continue;
        json_t *places = json_object();
        map_each (place, &story->places)
            json_object_set_new(places, place->key,
                                json_integer(((const struct story_place *)place->value)->told));
        json_object_set_new(
            saved, entry->key,
            json_pack("{sO so si}", "finding", story->told, "places", places, "returns", story->returns));
    }
    return saved;
}

void news_load(struct news *news, json_t *saved)
{
    const char *key, *name;
    json_t *value, *told;

    json_object_foreach (saved, key, value) {
        json_t *finding = json_object_get(value, "finding");
        const char *rule = json_string_value(json_object_get(finding, "rule"));

        if (!rule || map_get(&news->stories, key))
            continue;
        struct story *story = add_story(news, key, rule, 0);
        story->told = json_incref(finding);
        story->returns = (uint8_t)json_integer_value(json_object_get(value, "returns"));
        json_object_foreach (json_object_get(value, "places"), name, told)
            place_of(story, name)->told = (uint8_t)json_integer_value(told) % (SEVERITY_CRITICAL + 1);
    }
}
