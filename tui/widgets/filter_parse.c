#include "widgets/filter_terms.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TERM_LIMIT = 32
};

struct filter_operator {
    const char *sign;
    unsigned passes;
    bool negated;
};

/* The longer signs first. */
static const struct filter_operator comparisons[] = {
    {"<=", PASS_BELOW | PASS_EQUAL, false},
    {">=", PASS_ABOVE | PASS_EQUAL, false},
    {"!=", PASS_EQUAL, true},
    {"==", PASS_EQUAL, false},
    {"<", PASS_BELOW, false},
    {">", PASS_ABOVE, false},
    {"=", PASS_EQUAL, false},
    {"~", 0, false},
};

struct filter_parser {
    struct filter *filter;
    const char *rest;
    const struct column *columns;
    size_t count, searched;
    int64_t now_ms;
    struct error *error;
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

static const struct filter_operator *comparison_at(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (text_starts_with(text, comparisons[i].sign))
            return &comparisons[i];
    return NULL;
}

/* Reads a text in quotes, or up to a space or, for a name, a sign. NULL if a quote is left open. */
static char *read_word(struct filter_parser *parser, bool is_name)
{
    const char *start = parser->rest, *end = start;

    if (*start == '"' || *start == '\'') {
        end = strchr(start + 1, *start);
        if (!end) {
            error_set(parser->error, "a quote is not closed");
            return NULL;
        }
        parser->rest = end + 1;
        return mem_strndup(start + 1, (size_t)(end - start - 1));
    }
    while (*end && *end != ' ' && *end != '\t' && !(is_name && comparison_at(end)))
        end++;
    parser->rest = end;
    return mem_strndup(start, (size_t)(end - start));
}

static const struct column *find_column(const struct filter_parser *parser, const char *name)
{
    struct buf names = {0};

    for (size_t i = 0; i < parser->count; i++)
        if (strcasecmp(parser->columns[i].name, name) == 0)
            return &parser->columns[i];
    for (size_t i = 0; i < parser->count; i++)
        if (strcasecmp(parser->columns[i].title, name) == 0)
            return &parser->columns[i];
    for (size_t i = 0; i < parser->searched; i++) {
        buf_separate(&names, ", ");
        buf_puts(&names, parser->columns[i].name);
    }
    error_set(parser->error, "no column '%s'; this view has %s", name, buf_text(&names));
    buf_free(&names);
    return NULL;
}

/* A number, an optional k, M, G or T, and an optional unit. */
static bool parse_amount(const char *text, const char *const *units, double *value)
{
    static const char prefixes[] = "kmgt";
    char *end;

    *value = strtod(text, &end);
    if (end == text || !isfinite(*value))
        return false;
    const char *prefix = *end ? strchr(prefixes, tolower((unsigned char)*end)) : NULL;
    if (prefix) {
        *value *= pow(1000, (double)(prefix - prefixes + 1));
        end++;
    }
    while (*units && strcmp(end, *units) != 0)
        units++;
    return !*end || *units;
}

static bool parse_choice(const struct column *column, const char *text, double *value, struct error *error)
{
    static const char *const flags[] = {"no", "yes", NULL};
    const char *const *names = column_is_choice(column) ? field_table[column->field].choices : flags;
    struct buf all = {0};
    size_t starts = 0;

    /* As the screen has it. */
    if (strcasecmp(text, "acked") == 0)
        text = "acknowledged";
    for (size_t i = 0; names[i]; i++) {
        if (strncasecmp(names[i], text, strlen(text)) != 0)
            continue;
        *value = field_table[column->field].level ? level_rank((long long)i) : (double)i;
        if (!names[i][strlen(text)])
            return true;
        starts++;
    }
    if (starts == 1)
        return true;
    for (size_t i = 0; names[i]; i++) {
        buf_separate(&all, ", ");
        buf_puts(&all, names[i]);
    }
    error_set(error, "%s is one of %s", column->name, buf_text(&all));
    buf_free(&all);
    return false;
}

static bool parse_number(const struct column *column, const char *text, double *value, struct error *error)
{
    static const char *const bit_units[] = {"b", "b/s", "bps", NULL};
    static const char *const plain_units[] = {"%", "/s", NULL};
    int64_t bytes;

    if (column_is_choice(column) || (column->field && field_table[column->field].type == TYPE_FLAG))
        return parse_choice(column, text, value, error);
    switch (column_unit(column)) {
    case UNIT_SECONDS:
        return units_parse_duration(text, value, error) || error_prefix(error, "%s", column->name);
    case UNIT_BYTES:
        if (!units_parse_size(text, &bytes, error))
            return error_prefix(error, "%s", column->name);
        *value = (double)bytes;
        return true;
    case UNIT_BIT_RATE:
        if (!parse_amount(text, bit_units, value))
            return error_set(error, "%s takes bits a second, such as 10G, not '%s'", column->name, text);
        *value /= 8;
        return true;
    default:
        return parse_amount(text, plain_units, value) ||
               error_set(error, "%s takes a number, not '%s'", column->name, text);
    }
}

/* `plain` is the test for a text that is neither a hostlist nor a pattern. */
static bool choose_text_test(struct term *term, enum test plain, struct error *error)
{
    struct vec names = {0};

    term->test = strpbrk(term->text, "*?") ? TEST_PATTERN : plain;
    if (term->test == TEST_PATTERN || !strpbrk(term->text, "[],"))
        return true;
    bool expanded = hostlist_expand(term->text, &names, error);
    term->test = TEST_HOSTS;
    vec_each (const char *, name, &names)
        map_put(&term->hosts, name, term);
    vec_free_all(&names);
    return expanded;
}

/* =03:08 takes that whole minute, and =03:08:30 that second. */
static bool parse_moment(const struct filter_parser *parser, struct term *term)
{
    int64_t unix_ms;

    if (!units_parse_time(term->text, parser->now_ms, &unix_ms, parser->error))
        return false;
    term->test = TEST_MOMENT;
    term->number = (double)unix_ms;
    if (term->passes & PASS_EQUAL)
        term->leeway = strchr(term->text, ':') == strrchr(term->text, ':') ? 59999 : 999;
    return true;
}

static bool parse_comparison(struct filter_parser *parser, struct term *term,
                             const struct filter_operator *comparison)
{
    if (!*term->text)
        return error_set(parser->error, "put a column's name before %s", comparison->sign);
    const struct column *column = find_column(parser, term->text);
    if (!column)
        return false;
    vec_push(&term->columns, (void *)column);
    term->named_column = true;
    term->negated ^= comparison->negated;
    term->passes = comparison->passes;

    free(term->text);
    parser->rest = skip_spaces(skip_spaces(parser->rest) + strlen(comparison->sign));
    term->text = read_word(parser, false);
    if (!term->text)
        return false;
    if (!*term->text)
        return error_set(parser->error, "put a value after %s%s", column->name, comparison->sign);

    if (!comparison->passes)
        return column_is_text(column) || column_is_choice(column) ||
               error_set(parser->error, "%s is a number: use <, > or =", column->name);
    if (field_table[column->field].type == TYPE_TIME && !column->via && strchr(term->text, ':'))
        return parse_moment(parser, term);
    if (!column_is_text(column)) {
        term->test = TEST_NUMBER;
        return parse_number(column, term->text, &term->number, parser->error);
    }
    if (comparison->passes != PASS_EQUAL)
        return error_set(parser->error, "%s is text: use =, != or ~", column->name);
    return choose_text_test(term, TEST_IS, parser->error);
}

/* A column of choices that the word cannot match need not be read for each row. */
static bool may_match(const struct filter_parser *parser, const struct term *term,
                      const struct column *column)
{
    if (!column_is_choice(column))
        return column_is_text(column);
    for (const char *const *name = field_table[column->field].choices; *name; name++)
        if (filter_text_passes(parser->filter, term, *name))
            return true;
    return false;
}

static bool parse_term(struct filter_parser *parser, struct term *term)
{
    term->negated = *parser->rest == '!' && !comparison_at(parser->rest);
    parser->rest += term->negated;

    bool quoted = *parser->rest == '"' || *parser->rest == '\'';
    term->text = read_word(parser, true);
    if (!term->text)
        return false;
    const struct filter_operator *comparison = comparison_at(skip_spaces(parser->rest));
    if (comparison)
        return parse_comparison(parser, term, comparison);
    if (!*term->text)
        return error_set(parser->error, quoted ? "the quotes are empty" : "put a word after !");

    if (!quoted && !choose_text_test(term, TEST_CONTAINS, parser->error))
        return false;
    for (size_t i = 0; i < parser->searched; i++)
        if (may_match(parser, term, &parser->columns[i]))
            vec_push(&term->columns, (void *)&parser->columns[i]);
    return true;
}

struct filter *filter_new(const char *text, const struct column *columns, size_t count, size_t searched,
                          int64_t now_ms, struct error *error)
{
    struct filter *filter = mem_new(1, sizeof(*filter));
    struct filter_parser parser = {filter, skip_spaces(text), columns, count, searched, now_ms, error};
    bool parsed = true;

    while (parsed && *parser.rest) {
        struct term *term = mem_new(1, sizeof(*term));

        vec_push(&filter->terms, term);
        parsed = filter->terms.count <= TERM_LIMIT ? parse_term(&parser, term)
                                                   : error_set(error, "more than %d terms", TERM_LIMIT);
        parser.rest = skip_spaces(parser.rest);
    }
    if (parsed)
        return filter;
    filter_free(filter);
    return NULL;
}
