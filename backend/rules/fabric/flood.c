#include "rules/fabric/flood.h"

#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "rules/fabric/links.h"

enum {
    MOST_OF_A_LEVEL = 200,
    MOST_OF_A_RULE = 1000,
};

void flood_begin(struct flood *flood, const struct judge *judge, const struct rule *rule)
{
    *flood = (struct flood){.judge = judge};
    model_each (finding, judge->model, KIND_FINDING) {
        uint64_t guid = row_uint(finding, FINDING_GUID);
        unsigned number = (unsigned)row_uint(finding, FINDING_PORT);

        if (!guid || !text_equal(row_text(finding, FINDING_RULE), rule->name))
            continue;
        flood->counts[row_int(finding, FINDING_SEVERITY)]++;
        flood->total++;
        if (!guid_table_get(&flood->open, guid, number))
            guid_table_add(&flood->open, guid, number, finding);
    }
}

bool flood_has_finding(const struct flood *flood, const struct row *port)
{
    return guid_table_get(&flood->open, row_key(port)->number[0], (unsigned)row_key(port)->number[1]);
}

bool flood_takes(struct flood *flood, const struct row *port, enum severity severity)
{
    struct vec *ports = &flood->ports[severity];

    if (flood_has_finding(flood, port))
        return false;
    if (link_exempt(flood->judge, port))
        return true;
    if (flood->counts[severity] < MOST_OF_A_LEVEL && flood->total < MOST_OF_A_RULE) {
        flood->counts[severity]++;
        flood->total++;
        return false;
    }
    if (!ports->count || ports->items[ports->count - 1] != port)
        vec_push(ports, (void *)port);
    return true;
}

static void report_level(const struct judge *judge, const struct vec *ports, enum severity severity,
                         const char *what)
{
    struct vec hosts = {0};

    links_list_hosts(ports, &hosts);
    judge_report(
        judge,
        &(struct finding){
            .subject = judge_printf(judge, "flood %s", schema_choice_name(FINDING_SEVERITY, severity)),
            .severity = severity,
            .nodes = &hosts,
            .unlisted = ports,
            .where = ports->count == 1
                         ? link_label(judge, ports->items[0])
                         : judge_printf(judge, "%s and others", port_label(judge, ports->items[0])),
            .message = judge_printf(judge, "%s on %s more port%s", what, units_count(ports->count).text,
                                    ports->count == 1 ? "" : "s"),
            .seen = "too many to list; each has its level in the Ports view",
            .next_step = "So many at once points to a common cause, such as power, cooling or firmware.",
        });
    vec_free(&hosts);
}

void flood_end(struct flood *flood, const char *what)
{
    for (enum severity severity = SEVERITY_WATCH; severity <= SEVERITY_CRITICAL; severity++) {
        if (flood->ports[severity].count)
            report_level(flood->judge, &flood->ports[severity], severity, what);
        vec_free(&flood->ports[severity]);
    }
    guid_table_free(&flood->open);
}
