/* Which of a job's incidents can have hurt it, and the sentence that says so. Being there is not enough: an
 * incident is a cause only on the evidence that its rule's row asks for. */
#include "reports/job.h"

#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "model/findings.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* Fewer errors than this, in a job's whole life, cost it nothing. */
    HARMFUL_ERRORS = 50,
    /* The traffic before a fault is the mean of this long. */
    BEFORE_MS = 1800000,
    /* A rule takes a while to see a fault that an application has already met. */
    RULE_LAG_MS = 60000,
};

/* The likeliest first. */
enum blame {
    BLAME_HARDWARE,
    /* Hardware too, but as a rule the result of another fault. */
    BLAME_FOLLOWER,
    BLAME_CONFIGURATION,
    BLAME_NOTHING,
};

enum proof {
    PROOF_NONE,
    /* If it was there before the job: that the job has several nodes; that it used a GPU. */
    PROOF_FABRIC,
    PROOF_GPU,
    /* That the scheduler too says that a node failed. */
    PROOF_NODE_FAILURE,
};

/* Among those that begin together, the earlier row is the likelier first cause. */
static const struct blame_rule {
    const char *rule;
    enum blame blame;
    enum severity least;
    enum proof needs;
} blame_rules[] = {
    {"memory-errors", BLAME_HARDWARE, SEVERITY_CRITICAL, PROOF_NONE},
    {"pcie", BLAME_HARDWARE, SEVERITY_CRITICAL, PROOF_NONE},
    {"gpu-fault", BLAME_HARDWARE, SEVERITY_CRITICAL, PROOF_GPU},
    {"gpu-missing", BLAME_HARDWARE, SEVERITY_CRITICAL, PROOF_GPU},
    {"symbol-errors", BLAME_HARDWARE, SEVERITY_WATCH, PROOF_NONE},
    {"link-errors", BLAME_HARDWARE, SEVERITY_WATCH, PROOF_NONE},
    {"link-flapping", BLAME_HARDWARE, SEVERITY_WATCH, PROOF_NONE},
    {"link-down", BLAME_HARDWARE, SEVERITY_WATCH, PROOF_FABRIC},
    {"link-degraded", BLAME_HARDWARE, SEVERITY_WARNING, PROOF_FABRIC},
    {"roce-errors", BLAME_HARDWARE, SEVERITY_WARNING, PROOF_FABRIC},
    {"kernel-fault", BLAME_HARDWARE, SEVERITY_CRITICAL, PROOF_NONE},
    {"mount", BLAME_HARDWARE, SEVERITY_CRITICAL, PROOF_NONE},
    {"gpu-slow", BLAME_HARDWARE, SEVERITY_WATCH, PROOF_GPU},
    {"socket-slow", BLAME_HARDWARE, SEVERITY_WATCH, PROOF_NONE},
    {"node-unreachable", BLAME_FOLLOWER, SEVERITY_WATCH, PROOF_NODE_FAILURE},
    {"binding", BLAME_CONFIGURATION, SEVERITY_WATCH, PROOF_NONE},
    {"governor", BLAME_CONFIGURATION, SEVERITY_WARNING, PROOF_NONE},
    {"driver-mismatch", BLAME_CONFIGURATION, SEVERITY_WARNING, PROOF_FABRIC},
    {"limits", BLAME_CONFIGURATION, SEVERITY_CRITICAL, PROOF_FABRIC},
    {NULL, BLAME_NOTHING, SEVERITY_OK, PROOF_NONE},
};

struct suspect {
    struct incident *incident;
    const struct blame_rule *rule;
    enum blame blame;
    /* When it was at work. */
    int64_t from_ms, until_ms;
    /* The job's traffic before that and during it, if it fell; else 0. */
    double traffic_before, traffic_during;
};

static double mean_traffic(const struct job_study *study, int64_t from_ms, int64_t until_ms)
{
    const struct traffic_reading *readings = (const void *)study->traffic.data;
    double sum = 0, count = 0;

    for (size_t i = 0; i < study->traffic.length / sizeof(*readings); i++) {
        bool within = readings[i].time_ms > from_ms && readings[i].time_ms <= until_ms;
        sum += within ? readings[i].bytes_per_second : 0;
        count += within;
    }
    return count > 0 ? sum / count : NAN;
}

static void measure_fall(const struct job_study *study, struct suspect *suspect)
{
    enum {
        LEAST_BYTES_PER_SECOND = 10000000
    };
    double before = mean_traffic(study, suspect->from_ms - BEFORE_MS, suspect->from_ms);
    double during = mean_traffic(study, suspect->from_ms, suspect->until_ms);

    if (before > LEAST_BYTES_PER_SECOND && during < 0.7 * before) {
        suspect->traffic_before = before;
        suspect->traffic_during = during;
    }
}

static bool ended_in(const struct job_study *study, const char *states)
{
    vec_each (const struct job_run *, run, &study->runs)
        if (list_has_word(states, run->state))
            return true;
    return false;
}

static bool has_evidence(const struct job_study *study, const struct suspect *suspect)
{
    const struct incident *incident = suspect->incident;
    bool is_link = incident->relation != RELATION_NODE;
    bool is_down = text_equal(incident->rule, "link-down") || text_equal(incident->rule, "link-flapping");

    if (incident->severity < suspect->rule->least ||
        (incident->counters && incident->gained < (is_down ? 1 : HARMFUL_ERRORS)))
        return false;
    /* Routes go round a link that was down already. */
    if (is_link && incident->relation != RELATION_HOST_LINK && is_down && incident->older &&
        !incident->gained)
        return false;
    switch (suspect->rule->needs) {
    case PROOF_FABRIC:
        return !incident->older || study->nodes.count > 1;
    case PROOF_GPU:
        return !incident->older || study->used_gpus || ended_in(study, "failed");
    case PROOF_NODE_FAILURE:
        return ended_in(study, "node_fail");
    default:
        return true;
    }
}

/* The rule for slow sockets has looked for the cause, and names it in its next step. */
static bool is_slow_by_setting(const struct incident *incident)
{
    const char *step = incident_text(incident, INCIDENT_NEXT_STEP);
    return text_equal(incident->rule, "socket-slow") &&
           (strstr(step, "governor") || strstr(step, "limits it"));
}

static struct suspect examine(const struct job_study *study, struct incident *incident)
{
    struct suspect suspect = {incident, blame_rules, BLAME_NOTHING,
                              incident->gained  ? incident->gained_from_ms
                              : incident->older ? incident->first_ms
                                                : incident->opened_ms,
                              .until_ms = incident->gained ? incident->gained_until_ms : incident->last_ms};

    while (suspect.rule->rule && !text_equal(suspect.rule->rule, incident->rule))
        suspect.rule++;
    if (!suspect.rule->rule || !has_evidence(study, &suspect))
        return suspect;
    measure_fall(study, &suspect);
    if (incident->relation != RELATION_POSSIBLE_ROUTE || suspect.traffic_before > 0)
        suspect.blame = is_slow_by_setting(incident) ? BLAME_CONFIGURATION : suspect.rule->blame;
    return suspect;
}

static int compare_suspects(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    int64_t order = (int64_t)a->blame - (int64_t)b->blame;

    if (!order && a->blame == BLAME_NOTHING)
        order = (int64_t)b->incident->severity - (int64_t)a->incident->severity;
    order = order ? order : a->from_ms - b->from_ms;
    order = order ? order : a->rule - b->rule;
    order = order ? order : b->incident->gained - a->incident->gained;
    return (order > 0) - (order < 0);
}

size_t job_rank_incidents(struct job_study *study)
{
    struct vec *incidents = &study->scan.incidents;
    struct suspect *suspects = mem_new(incidents->count, sizeof(*suspects));
    size_t causes = 0;

    vec_each (struct incident *, incident, incidents)
        suspects[incident_at] = examine(study, incident);
    qsort(suspects, incidents->count, sizeof(*suspects), compare_suspects);
    for (size_t i = 0; i < incidents->count; i++) {
        incidents->items[i] = suspects[i].incident;
        causes += suspects[i].blame != BLAME_NOTHING;
    }
    free(suspects);
    return causes;
}

static struct label clock_of(const struct job_study *study, int64_t unix_ms)
{
    return units_local_time(unix_ms, study->life_ms > FRAME_INDEX_DAY_MS ? "%m-%d %H:%M"
                                     : study->life_ms > 1200000          ? "%H:%M"
                                                                         : "%H:%M:%S");
}

static void describe_cause(const struct job_study *study, const struct suspect *suspect, struct buf *out)
{
    const struct incident *incident = suspect->incident;
    const char *where = incident_text(incident, INCIDENT_WHERE);
    const char *route = incident->relation == RELATION_STATIC_ROUTE     ? ", on the job's route"
                        : incident->relation == RELATION_POSSIBLE_ROUTE ? ", which the job may have used"
                                                                        : "";

    if (!incident->gained)
        buf_printf(out, "%s%s: %s,", where, route, incident_text(incident, INCIDENT_MESSAGE));
    else if (incident->nodes.count == 1)
        buf_printf(out, "%s's cable", incident->nodes.first->key);
    else
        buf_printf(out, "The link %s%s%s", where, route, *route ? "," : "");
    if (incident->gained)
        buf_printf(out, " gained %s %s", units_count((uint64_t)incident->gained).text,
                   finding_counted_noun(incident->rule));
    if (incident->older && !incident->gained)
        buf_puts(out, " from before the job began");
    else
        buf_printf(out, " from %s", clock_of(study, suspect->from_ms).text);
    if (incident->gained || incident->closed_ms)
        buf_printf(out, " to %s", clock_of(study, suspect->until_ms).text);
    if (suspect->traffic_before > 0)
        buf_printf(out, ", while the job's traffic fell from %s to %s",
                   units_bit_rate(suspect->traffic_before).text,
                   units_bit_rate(suspect->traffic_during).text);
    buf_puts(out, ".");
}

static void describe_no_cause(const struct job_study *study, struct job_verdict *verdict)
{
    const struct scan *scan = &study->scan;
    double percent = study->life_ms > 0 ? 100 * (double)scan->watched_ms / (double)study->life_ms : 0;
    size_t nodes = json_array_size(study->graphs), others = scan->incidents.count;
    struct buf *out = &verdict->sentence;

    verdict->word = percent < 50 || 2 * study->nodes_seen < nodes ? "not-watched" : "nothing-found";
    if (!scan->watched_ms) {
        buf_puts(out, "Nothing was watched while the job ran, so nothing can be said about it.");
    } else if (percent < 50) {
        buf_printf(out,
                   "Only %.0f%% of the job's time was watched, which is too little to clear the hardware.",
                   floor(percent));
    } else if (2 * study->nodes_seen < nodes) {
        buf_printf(out,
                   "Only %zu of the job's %zu nodes were watched, which is too few to clear the hardware.",
                   study->nodes_seen, nodes);
    } else {
        buf_printf(out, "No fault that would explain a slow or failed job was found on its %s",
                   !scan->saw_nodes   ? "links (its nodes were not watched)"
                   : scan->saw_fabric ? "nodes, links or routes"
                                      : "nodes (the fabric was not watched)");
        if (percent < 95)
            buf_printf(out, ", in the %.0f%% of its time that was watched", floor(percent));
        if (study->nodes_seen < nodes)
            buf_printf(out, ", on the %zu of its %zu nodes that reported", study->nodes_seen, nodes);
        if (others)
            buf_printf(out, "; %zu incident%s no sign of being the cause", others,
                       others == 1 ? " nearby shows" : "s nearby show");
        buf_puts(out, ".");
    }
}

void job_give_verdict(const struct job_study *study, size_t causes, struct job_verdict *verdict)
{
    const json_t *event = json_array_get(study->events, 0);
    const struct job_run *last = study->runs.items[study->runs.count - 1];
    struct suspect first =
        causes ? examine(study, study->scan.incidents.items[0]) : (struct suspect){.blame = BLAME_NOTHING};
    int64_t own_ms = event ? report_time_ms(json_object_get(event, "time"))
                     : text_equal(last->state, "out_of_memory") ? last->ended_ms
                                                                : 0;
    bool is_hardware = first.blame <= BLAME_FOLLOWER;

    /* A fault that the job had lived with did not make it fail by itself. */
    if (causes && (!own_ms || (is_hardware && first.from_ms <= own_ms + RULE_LAG_MS &&
                               (!first.incident->older || first.incident->gained)))) {
        verdict->word = is_hardware ? "hardware" : "configuration";
        verdict->moment_ms = first.incident->gained ? first.from_ms + (first.until_ms - first.from_ms) / 2
                                                    : first.incident->first_ms;
        verdict->moment_ms =
            verdict->moment_ms > first.incident->first_ms ? verdict->moment_ms : first.incident->first_ms;
        describe_cause(study, &first, &verdict->sentence);
    } else if (own_ms) {
        verdict->word = "application";
        verdict->moment_ms = own_ms;
        buf_printf(&verdict->sentence, "The job itself failed at %s: %s.", clock_of(study, own_ms).text,
                   event ? json_string_value(json_object_get(event, "message"))
                         : "it ran out of the memory that it had asked for");
    } else if (ended_in(study, "node_fail")) {
        verdict->word = "hardware";
        verdict->moment_ms = ((const struct job_run *)study->runs.items[0])->ended_ms;
        buf_puts(
            &verdict->sentence,
            "The scheduler ended the job because one of its nodes failed; what made it fail was not seen.");
    } else {
        verdict->moment_ms = study->scan.samples ? study->scan.last_ms : 0;
        describe_no_cause(study, verdict);
    }
}
