#include "widgets/filter_terms.h"

#include "base/hostlist.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    vec_each (struct term *, term, &filter->terms) {
        vec_free(&term->columns);
        map_free(&term->hosts, NULL);
        free(term->text);
    }
    vec_free_all(&filter->terms);
    buf_free(&filter->scratch);
    buf_free(&filter->word);
    free(filter);
}

/* A host is the start of "node07 mlx5_0", "leaf02/4" and "node07.example.org". */
static bool names_host(struct filter *filter, const struct term *term, const char *text)
{
    buf_truncate(&filter->word, 0);
    buf_add(&filter->word, text, strcspn(text, " /"));
    if (map_get(&term->hosts, buf_text(&filter->word)))
        return true;

    size_t short_length = strcspn(buf_text(&filter->word), ".");
    if (short_length == filter->word.length)
        return false;
    buf_truncate(&filter->word, short_length);
    return map_get(&term->hosts, buf_text(&filter->word)) != NULL;
}

/* For the short texts of a table this is several times quicker than strcasestr. */
static bool contains(const char *text, const char *part)
{
    enum {
        CASE_BIT = 'a' ^ 'A'
    };

    for (int first = *part | CASE_BIT; *text; text++)
        if ((*text | CASE_BIT) == first && strncasecmp(text, part, strlen(part)) == 0)
            return true;
    return false;
}

bool filter_text_passes(struct filter *filter, const struct term *term, const char *text)
{
    switch (term->test) {
    case TEST_IS:
        return strcasecmp(text, term->text) == 0;
    case TEST_PATTERN:
        return fnmatch(term->text, text, FNM_CASEFOLD) == 0;
    case TEST_HOSTS:
        return names_host(filter, term, text);
    default:
        return contains(text, term->text);
    }
}

static bool any_host_passes(struct filter *filter, const struct term *term, const char *hostlist)
{
    struct vec names = {0};
    struct error ignored;
    bool passes = false;

    hostlist_expand(hostlist, &names, &ignored);
    for (size_t i = 0; i < names.count && !passes; i++)
        passes = filter_text_passes(filter, term, names.items[i]);
    vec_free_all(&names);
    return passes;
}

static bool any_name_passes(struct filter *filter, const struct term *term, const char *list)
{
    char *copy = mem_strdup(list), *rest = copy;
    bool passes = false;

    for (const char *name; !passes && (name = strsep(&rest, ","));)
        passes = filter_text_passes(filter, term, name);
    free(copy);
    return passes;
}

static bool column_passes(struct filter *filter, const struct term *term, const struct column *column,
                          const struct item *item)
{
    double number;

    if (term->test == TEST_NUMBER || term->test == TEST_MOMENT) {
        bool known = term->test == TEST_MOMENT ? column_field(column, item) &&
                                                     row_real(item->row, column_field(column, item), &number)
                                               : column_number(column, item, &number);

        return known && (term->passes & (number < term->number                  ? PASS_BELOW
                                         : number > term->number + term->leeway ? PASS_ABOVE
                                                                                : PASS_EQUAL));
    }
    const char *text = column_text(column, item, &filter->scratch);
    if (!text)
        return false;
    if (filter_text_passes(filter, term, text))
        return true;
    if (column->is_list)
        return any_name_passes(filter, term, text);
    return column->field && field_table[column->field].type == TYPE_HOSTS && strpbrk(text, "[,") &&
           any_host_passes(filter, term, text);
}

bool filter_matches(struct filter *filter, const struct item *item)
{
    vec_each (const struct term *, term, &filter->terms) {
        bool passes = false;

        for (size_t i = 0; i < term->columns.count && !passes; i++)
            passes = column_passes(filter, term, term->columns.items[i], item);
        if (passes == term->negated)
            return false;
    }
    return true;
}

/* A node that does not answer may have any fault, unless its agent was left out on purpose. */
static bool is_judged(const struct row *row)
{
    const struct row *agents = model_find(row_model(row), KIND_SOURCE, KEY(.text = {"nodes"}));

    if (row_kind(row) != KIND_NODE)
        return !row_is_stale(row);
    return row_is(row, NODE_SEVERITY, SEVERITY_CRITICAL) ||
           (!row_is_stale(row) &&
            (row_is(row, NODE_REACH, REACH_OK) || row_is(agents, SOURCE_STATUS, STATUS_OFF)));
}

/* A text that is not there, such as the reason of a node in service, is known to be empty while its row is
 * fresh. */
static bool is_sure(struct filter *filter, const struct column *column, const struct item *item)
{
    const struct row *row = column->via ? column->via(item->row) : item->row;
    bool stored = column->field && schema_is_stored(column->field);
    double number;

    if (!row || (column->level && !is_judged(row)) || (!stored && row_is_stale(row)))
        return false;
    if (column->field == NODE_BATCH_REASON)
        return row_known(row, NODE_BATCH_STATE) || row_state(row, NODE_BATCH_STATE) == VALUE_UNSUPPORTED;
    if (stored && row_state(row, column->field) != VALUE_UNKNOWN)
        return row_state(row, column->field) != VALUE_STALE;
    if (column_is_text(column))
        return column_text(column, item, &filter->scratch) ||
               (column->optional && row_kind(row) != KIND_NODE && !row_is_stale(row));
    return !stored && column_number(column, item, &number);
}

/* A word is sure to be there if one column that is sure has it, and to be absent only from a row that is
 * fresh. */
bool filter_is_sure(struct filter *filter, const struct item *item)
{
    vec_each (const struct term *, term, &filter->terms) {
        bool sure = term->negated && !term->named_column && is_judged(item->row) && !row_is_stale(item->row);

        vec_each (const struct column *, column, &term->columns)
            sure = sure ||
                   ((term->named_column || (!term->negated && column_passes(filter, term, column, item))) &&
                    is_sure(filter, column, item));
        if (!sure)
            return false;
    }
    return true;
}

static bool is_plain_word(const struct term *term)
{
    return term->test == TEST_CONTAINS && !term->negated && !term->named_column;
}

bool filter_narrows(const struct filter *filter, const struct filter *wider)
{
    if (filter->terms.count < wider->terms.count)
        return false;
    vec_each (const struct term *, old, &wider->terms) {
        const struct term *term = filter->terms.items[old_at];

        if (!is_plain_word(old) || !is_plain_word(term) || !contains(term->text, old->text))
            return false;
    }
    return true;
}
