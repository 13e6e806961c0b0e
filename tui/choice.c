#include "choice.h"

#include "base/text.h"
#include "command.h"
#include "views/view.h"
#include "widgets/filter.h"

const struct table_spec *choice_table(const struct config *config, const struct table_spec *usual)
{
    for (size_t view = 0; view < VIEW_COUNT; view++)
        for (size_t pane = 0; pane < VIEW_PANES && view_table[view]->tables[pane]; pane++)
            if (text_equal(view_table[view]->tables[pane]->name, config->view))
                return view_table[view]->tables[pane];
    return usual ? usual : problems_view.tables[0];
}

bool choice_check(const struct config *config, const struct table_spec *usual)
{
    struct table *table = table_new(choice_table(config, usual));
    struct model *empty = model_new();
    struct error error;

    table_update(table, empty, true);
    bool good = !config->filter || table_set_filter(table, config->filter, &error);
    /* An unset variable in a script must not choose every row. */
    if (good && config->filter && !table->filter)
        good = error_set(&error, "it has no term");
    if (!good)
        command_fail(EXIT_USAGE, "--filter: %s", error.text);
    table_free(table);
    model_free(empty);
    return good;
}

void choice_rows(const struct config *config, const struct table_spec *usual, const struct model *model,
                 struct vec *rows, size_t *unsure)
{
    struct table *table = table_new(choice_table(config, usual));

    table_update(table, model, true);
    table_set_filter(table, config->filter ? config->filter : "", &(struct error){0});
    for (size_t i = 0; i < table_count(table); i++) {
        const struct item *item = table_at(table, i);

        if (table->spec->kind && row_kind(item->row) != table->spec->kind)
            continue;
        if (unsure && table->filter && !filter_is_sure(table->filter, item))
            ++*unsure;
        else
            vec_push(rows, (void *)item->row);
    }
    table_free(table);
}
