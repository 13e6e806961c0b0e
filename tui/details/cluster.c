/* The run's sources, a finding, an event, a job and a queue. */
#include "details/detail.h"
#include "views/view.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "model/findings.h"

#include <stdlib.h>

/* A detail is written anew for each frame, so a job of thousands of nodes lists only some. */
enum {
    LINES_LIMIT = 200
};

static const struct column manager_columns[] = {
    {"name", "WHERE", .field = MANAGER_SHORT_NAME},         {"state", "STATE", .field = MANAGER_STATE},
    {"priority", "PRIORITY", .field = MANAGER_PRIORITY},    {"lid", "LID", .field = MANAGER_LID},
    {"guid", "GUID", .field = MANAGER_GUID, .priority = 1}, {0},
};

static const struct column subnet_columns[] = {
    {"name", "SUBNET", .field = SUBNET_NAME},
    {"source", "SOURCE", .field = SUBNET_SOURCE},
    {"master", "MASTER", .field = SUBNET_SM_NAME},
    {"mads", "MADS", .field = SUBNET_SWEEP_MADS, .priority = 1},
    {0},
};

static const enum field run_facts[] = {CLUSTER_HOST,       CLUSTER_SCHEDULER, CLUSTER_SAMPLE,
                                       CLUSTER_TIME,       CLUSTER_JOBS_TIME, CLUSTER_SWEEP_MADS,
                                       CLUSTER_LOCAL_GUID, FIELD_NONE};

static void add_sources(struct page *page, const struct model *model)
{
    page_heading(page, "Sources");
    model_each (source, model, KIND_SOURCE) {
        struct buf text = {0};

        styled_text(&text, source_is_troubled(source) ? ROLE_WARNING : ROLE_TEXT,
                    row_string(source, SOURCE_STATUS));
        if (row_text(source, SOURCE_PROBLEM))
            buf_printf(&text, ": %s", row_string(source, SOURCE_PROBLEM));
        page_labelled(page, row_string(source, SOURCE_NAME), text.data);
        page_labelled(page, "  Fix", row_string(source, SOURCE_FIX));
        buf_free(&text);
    }
}

/* One line for each rule and reason, with its nodes folded. */
static void add_unchecked(struct page *page, const struct model *model)
{
    struct map groups = {0};

    model_each (row, model, KIND_UNCHECKED) {
        char *why = mem_printf("%s: %s", row_string(row, UNCHECKED_RULE), row_string(row, UNCHECKED_REASON));

        vec_push(map_list(&groups, why), (void *)row_string(row, UNCHECKED_NODE));
        free(why);
    }
    if (groups.count)
        page_heading(page, "Checks that could not run");
    map_each (group, &groups) {
        char *hosts = hostlist_fold(group->value);

        buf_printf(&page->text, "%s\n", group->key);
        styled_printf(&page->text, ROLE_DIM, "  on " STYLED_HANG "%s", hosts);
        buf_puts(&page->text, "\n");
        free(hosts);
    }
    map_free_lists(&groups);
}

void detail_of_cluster(struct page *page, const struct row *cluster)
{
    const struct model *model = row_model(cluster);
    struct vec managers = {0}, subnets = {0};
    struct buf facts = {0};

    add_sources(page, model);
    add_unchecked(page, model);
    model_each (subnet, model, KIND_SUBNET)
        vec_push(&subnets, subnet);
    detail_add_table(page, "Subnets", subnet_columns, &subnets);
    model_each (manager, model, KIND_MANAGER)
        vec_push(&managers, manager);
    detail_add_table(page, "Subnet managers", manager_columns, &managers);
    page_heading(page, "This run");
    detail_listed_facts(&facts, cluster, run_facts);
    page_facts(page, &facts);
}

/* Those with findings first. */
static void add_nodes(struct page *page, const struct model *model, const struct vec *names)
{
    struct vec nodes = {0};

    for (int ailing = 1; ailing >= 0; ailing--) {
        for (size_t i = 0; i < names->count && nodes.count < LINES_LIMIT; i++) {
            struct row *node = model_node(model, names->items[i]);

            if (node && (row_int(node, NODE_SEVERITY) > SEVERITY_OK) == ailing)
                vec_push(&nodes, node);
        }
    }
    char *heading =
        nodes.count < names->count ? mem_printf("Nodes, %zu of %zu", nodes.count, names->count) : NULL;
    detail_add_table(page, heading ? heading : "Nodes", nodes_view.tables[0]->columns, &nodes);
    free(heading);
}

void detail_of_finding(struct page *page, const struct row *finding)
{
    struct vec names = {0};
    struct buf since = {0};

    page_heading(page, "Problem: %s", row_string(finding, FINDING_RULE));
    detail_add_finding(page, finding);
    value_add(&since, finding, FINDING_SINCE);
    page_labelled(page, "Since", since.data);
    if (row_first_child(finding, KIND_MEMBER))
        page_heading(page, "Members");
    row_each_child (member, finding, KIND_MEMBER)
        buf_printf(&page->text, "%s\n", row_string(member, MEMBER_WHERE));
    finding_hosts(finding, &names);
    add_nodes(page, row_model(finding), &names);
    vec_free_all(&names);
    buf_free(&since);
}

void detail_of_event(struct page *page, const struct row *event)
{
    struct buf facts = {0};

    page_heading(page, "Event %lld", (long long)row_int(event, EVENT_ID));
    detail_facts(&facts, event, "");
    page_facts(page, &facts);
}

static void add_limit(struct buf *facts, const char *label, const struct row *row, enum field field)
{
    buf_printf(facts, "%s\t", label);
    value_add_limit(facts, row, field);
    buf_puts(facts, "\n");
}

void detail_of_job(struct page *page, const struct row *job)
{
    struct vec findings = {0}, names = {0}, events = {0};
    struct buf facts = {0};
    struct error unused;

    page_heading(page, "Job %s", row_string(job, JOB_ID));
    detail_fact(&facts, "User", job, JOB_USER);
    detail_fact(&facts, "Name", job, JOB_NAME);
    detail_fact(&facts, "Queue", job, JOB_QUEUE);
    detail_fact(&facts, "State", job, JOB_STATE);
    add_limit(&facts, "Used", job, JOB_ELAPSED);
    add_limit(&facts, "Limit", job, JOB_LIMIT);
    detail_fact(&facts, "Traffic", job, JOB_TRAFFIC);
    detail_fact(&facts, "Nodes", job, JOB_NODES);
    if (row_text(job, JOB_FINDING))
        detail_fact(&facts, "Problem", job, JOB_FINDING);
    page_facts(page, &facts);
    detail_find_findings(row_model(job), FINDING_JOB, row_text(job, JOB_ID), &findings);
    detail_add_findings(page, &findings);
    model_each (event, row_model(job), KIND_EVENT)
        if (text_equal(row_text(event, EVENT_JOB), row_text(job, JOB_ID)))
            vec_push(&events, event);
    detail_add_table(page, "Its own events", events_view.tables[0]->columns, &events);
    hostlist_expand(row_string(job, JOB_NODES), &names, &unused);
    add_nodes(page, row_model(job), &names);
    detail_add_job_links(page, job);
    vec_free_all(&names);
}

void detail_of_ended_job(struct page *page, const struct row *job)
{
    struct buf facts = {0};

    page_heading(page, "Job %s has ended", row_string(job, ENDED_ID));
    detail_facts(&facts, job, "");
    page_facts(page, &facts);
}

void detail_of_queue(struct page *page, const struct row *queue)
{
    const char *name = row_string(queue, QUEUE_NAME);
    struct vec findings = {0}, rows = {0};

    vec_push(&rows, (void *)queue);
    detail_add_table(page, "Queue", jobs_view.tables[1]->columns, &rows);
    detail_find_findings(row_model(queue), FINDING_QUEUE, name, &findings);
    detail_add_findings(page, &findings);
    model_each (job, row_model(queue), KIND_JOB)
        if (rows.count < LINES_LIMIT && text_equal(row_text(job, JOB_QUEUE), name))
            vec_push(&rows, job);
    detail_add_table(page, rows.count < LINES_LIMIT ? "Jobs" : "Its first jobs", jobs_view.tables[0]->columns,
                     &rows);
}
