/* A filter on each view, applied to a few rows. */
#include "support/fuzz.h"

#include "model/update.h"
#include "views/view.h"

#include <assert.h>
#include <stdlib.h>

static const struct model *small_model(void)
{
    static struct model *model;

    if (model)
        return model;
    model = model_new();
    update_int(update_row(model, KIND_SOCKET, KEY(.text = {"node01"})), SOCKET_MHZ_MEAN, 1200);
    update_text(update_row(model, KIND_SESSION, KEY(.text = {"node01"}, .number = {7})), SESSION_USER,
                "carol");
    update_text(update_row(model, KIND_JOB, KEY(.text = {"12"})), JOB_NODES, "node[01-04]");
    update_int(update_row(model, KIND_PORT, KEY(.number = {1, 4})), PORT_STATE, LINK_ACTIVE);
    update_text(update_row(model, KIND_FINDING, KEY(.text = {"zombies"}, .number = {1})), FINDING_WHERE,
                "node01");
    update_event(model, EVENT_STATE, SEVERITY_OK, "node01", "up");
    update_commit(model);
    return model;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    struct table *table = table_new(view_table[data[0] % VIEW_COUNT]->tables[0]);
    char *text = mem_strndup((const char *)data + 1, size - 1);
    struct error error = {""};

    table_update(table, small_model(), false);
    if (!fuzz_decoded(table_set_filter(table, text, &error)))
        assert(error.text[0] && !table->filter);
    assert(table_count(table) <= table->item_count);
    free(text);
    table_free(table);
    return 0;
}
