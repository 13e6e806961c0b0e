#include "engine/server/withhold.h"

#include "base/text.h"
#include "model/update.h"
#include "record/sample_tables.h"

#include <string.h>

#define LOGIN_RULE "stale-session"

static bool tells_of_login(const struct row *event)
{
    const char *rule = row_text(event, EVENT_RULE);

    return text_equal(rule, LOGIN_RULE) || text_equal(rule, "end-login") ||
           strstr(row_string(event, EVENT_MESSAGE), LOGIN_RULE);
}

/* A job shows its worst finding. */
static void remove_finding(struct model *model, struct row *finding)
{
    if (row_known(finding, FINDING_JOBS))
        model_each (job, model, KIND_JOB)
            if (strstr(row_string(job, JOB_FINDING), row_string(finding, FINDING_MESSAGE)))
                update_text(job, JOB_FINDING, NULL);
    update_remove(finding);
}

void withhold_logins(const struct model *model, struct model *copy)
{
    struct sample_tables sample = {0};

    sample_tables_from_model(&sample, model);
    /* The kernel's log has logins too, where they are audited. */
    vec_each (struct sample_table *, table, &sample.tables)
        if (text_equal(table->name, kind_table[KIND_SESSION].id) ||
            text_equal(table->name, kind_table[KIND_KERNEL_LINE].id))
            table->rows = 0;
    sample_tables_to_model(&sample, copy);
    sample_tables_free(&sample);
    model_each (finding, copy, KIND_FINDING)
        if (text_equal(row_text(finding, FINDING_RULE), LOGIN_RULE))
            remove_finding(copy, finding);
    model_each (acknowledgement, copy, KIND_ACK)
        if (text_equal(row_text(acknowledgement, ACK_RULE), LOGIN_RULE))
            update_remove(acknowledgement);
    model_each (event, copy, KIND_EVENT)
        if (tells_of_login(event))
            update_remove(event);
}
