#include "views/view.h"

const struct view *const view_table[VIEW_COUNT] = {
    &problems_view, &ports_view,    &nodes_view,  &cpus_view, &sessions_view,
    &jobs_view,     &topology_view, &events_view, &gpus_view,
};

bool view_shows(const struct view *view, const struct model *model)
{
    return !view->needs || model_count(model, view->needs);
}

void view_explain_source(const struct model *model, const char *name, const char *text, struct buf *out)
{
    const struct row *source = model_find(model, KIND_SOURCE, KEY(.text = {name}));

    if (row_text(source, SOURCE_PROBLEM)) {
        source_add_trouble(source, out);
    } else if (!source || row_is(source, SOURCE_STATUS, STATUS_OFF)) {
        buf_printf(out, "The %s source is off.", name);
    } else if (row_is(source, SOURCE_STATUS, STATUS_STARTING)) {
        buf_printf(out, "Waiting for the %s…", name);
    } else {
        buf_puts(out, text);
    }
}
