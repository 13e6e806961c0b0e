#include "programs/agent/collect/dimms.h"

#include "base/text.h"
#include "programs/agent/collect/gains.h"

#include <stdlib.h>

#define EDAC_FOLDER "sys/devices/system/edac/mc"

enum {
    DAY_SECONDS = 86400
};

struct edac_counts {
    int64_t corrected, uncorrected;
};

void dimms_resend(struct dimms *dimms)
{
    report_free(&dimms->report);
    report_free(&dimms->node_report);
}

void dimms_free(struct dimms *dimms)
{
    dimms_resend(dimms);
    map_free(&dimms->gains, free);
}

/* Counters that are younger than a day have gained all that they show within it. */
static int64_t count_last_day(struct dimms *dimms, struct collect_context *context, const char *name,
                              int64_t corrected, int64_t age_seconds)
{
    struct recent_gain gain = gains_take(&dimms->gains, context, name, corrected, DAY_SECONDS);
    if (age_seconds >= 0 && age_seconds <= DAY_SECONDS)
        return corrected;
    return gain.seconds > DAY_SECONDS ? (int64_t)((double)gain.amount / gain.seconds * DAY_SECONDS)
                                      : gain.amount;
}

static void report_dimm(struct dimms *dimms, struct collect_context *context, const char *name,
                        struct edac_counts counts, int64_t age_seconds)
{
    int64_t recent = count_last_day(dimms, context, name, counts.corrected, age_seconds);
    if ((counts.corrected <= 0 && counts.uncorrected <= 0) ||
        dimms->report.rows.count >= wire_kinds[KIND_DIMM].row_limit / 2)
        return;
    report_row(&dimms->report, KIND_DIMM);
    report_key(&dimms->report, DIMM_NAME, name);
    report_text(&dimms->report, DIMM_LABEL, tree_value(&context->tree, EDAC_FOLDER "/%s/dimm_label", name));
    report_int(&dimms->report, DIMM_UNCORRECTED, counts.uncorrected);
    report_int(&dimms->report, DIMM_CORRECTED, counts.corrected);
    report_int(&dimms->report, DIMM_RECENT, recent);
}

static int64_t read_count(struct tree *tree, const char *folder, const char *file)
{
    int64_t count = tree_number(tree, EDAC_FOLDER "/%s/%s", folder, file);
    return count > UINT32_MAX ? UINT32_MAX : count;
}

static int64_t at_least(int64_t value, int64_t least)
{
    return value > least ? value : least;
}

/* False if it shows no counter. */
static bool survey_controller(struct dimms *dimms, struct collect_context *context, const char *controller)
{
    struct tree *tree = &context->tree;
    struct edac_counts rest = {read_count(tree, controller, "ce_count"),
                               read_count(tree, controller, "ue_count")};
    int64_t age_seconds = read_count(tree, controller, "seconds_since_reset");
    bool counts = rest.uncorrected >= 0;
    struct vec entries = {0};
    tree_list(tree, &entries, EDAC_FOLDER "/%s", controller);
    vec_each (const char *, entry, &entries) {
        if (!text_starts_with(entry, "dimm") && !text_starts_with(entry, "rank"))
            continue;
        char *name = mem_printf("%s/%s", controller, entry);
        struct edac_counts own = {read_count(tree, name, "dimm_ce_count"),
                                  read_count(tree, name, "dimm_ue_count")};
        report_dimm(dimms, context, name, own, age_seconds);
        counts |= own.uncorrected >= 0;
        rest.corrected -= at_least(own.corrected, 0);
        rest.uncorrected -= at_least(own.uncorrected, 0);
        free(name);
    }
    vec_free_all(&entries);
    rest.corrected = at_least(rest.corrected, at_least(read_count(tree, controller, "ce_noinfo_count"), 0));
    rest.uncorrected =
        at_least(rest.uncorrected, at_least(read_count(tree, controller, "ue_noinfo_count"), 0));
    report_dimm(dimms, context, controller, rest, age_seconds);
    return counts;
}

void dimms_survey(struct dimms *dimms, struct collect_context *context)
{
    struct vec controllers = {0};
    bool counts = false;
    tree_list(&context->tree, &controllers, EDAC_FOLDER);
    vec_each (const char *, controller, &controllers)
        if (text_starts_with(controller, "mc"))
            counts |= survey_controller(dimms, context, controller);
    vec_free_all(&controllers);
    report_end(&dimms->report, KIND_DIMM, &context->out);

    int64_t kilobytes = label_number(tree_value(&context->tree, "proc/meminfo"), "HardwareCorrupted");
    report_row(&dimms->node_report, KIND_NODE);
    report_int(&dimms->node_report, NODE_MEMORY_POISONED, kilobytes < INT32_MAX ? kilobytes * 1024 : -1);
    report_unchecked(&dimms->node_report, "memory-errors",
                     counts ? NULL : "the kernel shows no memory controller, so only its log is read");
    report_end(&dimms->node_report, KIND_NONE, &context->out);
}
