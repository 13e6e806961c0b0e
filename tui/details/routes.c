/* Which jobs cross a link between switches, and which links a job crosses. */
#include "details/detail.h"

#include "base/map.h"
#include "base/text.h"
#include "views/view.h"

enum {
    MOST_LINES = 40
};

static struct row *port_of(const struct row *crossing)
{
    return model_port(row_model(crossing), row_uint(crossing, CROSSING_GUID),
                      row_uint(crossing, CROSSING_PORT));
}

void detail_add_crossing_jobs(struct page *page, const struct row *port)
{
    static const char *const headings[] = {"Other jobs that may cross it, under adaptive routing",
                                           "Jobs whose static routes cross it"};
    const struct model *model = row_model(port);
    struct map listed = {0};

    for (int routed = 1; routed >= 0; routed--) {
        struct vec jobs = {0};
        model_each (crossing, model, KIND_CROSSING) {
            struct row *job = model_find(model, KIND_JOB, KEY(.text = {row_text(crossing, CROSSING_JOB)}));
            const struct row *end = port_of(crossing);
            if (job && end && (end == port || end == port_peer(port)) &&
                row_int(crossing, CROSSING_STATIC) == routed &&
                !map_put(&listed, row_text(job, JOB_ID), job) && jobs.count < MOST_LINES)
                vec_push(&jobs, job);
        }
        detail_add_table(page, headings[routed], jobs_view.tables[0]->columns, &jobs);
    }
    map_free(&listed, NULL);
}

/* Those with findings first. */
void detail_add_job_links(struct page *page, const struct row *job)
{
    struct vec ports = {0};
    size_t count = 0;

    for (int ailing = 1; ailing >= 0; ailing--) {
        model_each (crossing, row_model(job), KIND_CROSSING) {
            struct row *port = text_equal(row_text(crossing, CROSSING_JOB), row_text(job, JOB_ID))
                                   ? port_of(crossing)
                                   : NULL;
            if (port && row_int(crossing, CROSSING_STATIC) &&
                (row_int(port, PORT_SEVERITY) > SEVERITY_OK) == ailing && count++ < MOST_LINES)
                vec_push(&ports, port);
        }
    }

    struct buf heading = {0};
    buf_puts(&heading, "Ports between switches on its static routes");
    if (count > ports.count)
        buf_printf(&heading, ", %zu of %zu", ports.count, count);
    detail_add_table(page, heading.data, ports_view.tables[0]->columns, &ports);
    buf_free(&heading);
}
