#include "record/anonymize.h"

#include "base/hostlist.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "model/phrase.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define REMOVED "(removed)"
/* From the locally administered range, which no vendor's device has. */
#define FIRST_GUID UINT64_C(0x0200000000000000)

enum {
    MARK_COUNT = MARK_END - MARK_HOST
};

struct anonymizer {
    /* For each kind of name, from the name to its number, in a size_t. */
    struct map numbers[MARK_COUNT];
    /* The last sample as given and as returned: a cell that has not changed is not worked out again. */
    struct sample_tables given, result;
};

struct anonymizer *anonymizer_new(void)
{
    return mem_new(1, sizeof(struct anonymizer));
}

void anonymizer_free(struct anonymizer *anonymizer)
{
    if (!anonymizer)
        return;
    for (size_t i = 0; i < MARK_COUNT; i++)
        map_free(&anonymizer->numbers[i], free);
    sample_tables_free(&anonymizer->given);
    sample_tables_free(&anonymizer->result);
    free(anonymizer);
}

static size_t number_of(struct anonymizer *anonymizer, enum phrase_mark mark, const char *name)
{
    struct map *numbers = &anonymizer->numbers[mark - MARK_HOST];
    size_t *number = map_get(numbers, name);

    if (!number) {
        number = mem_new(1, sizeof(*number));
        *number = numbers->count + 1;
        map_put(numbers, name, number);
    }
    return *number;
}

static uint64_t replace_guid(struct anonymizer *anonymizer, uint64_t guid)
{
    return guid ? FIRST_GUID + number_of(anonymizer, MARK_GUID, units_guid(guid).text) : 0;
}

/* A host keeps its number with or without its domain, and hosts that differ only there stay apart. */
static void add_host(struct anonymizer *anonymizer, const char *name, struct buf *out)
{
    size_t length = isdigit((unsigned char)*name) ? strlen(name) : strcspn(name, ".");
    char *short_name = mem_strndup(name, length);

    buf_printf(out, "anon-host%zu", number_of(anonymizer, MARK_HOST, short_name));
    if (name[length])
        buf_printf(out, ".domain%zu", number_of(anonymizer, MARK_HOSTS, name + length));
    free(short_name);
}

static void add_hosts(struct anonymizer *anonymizer, const char *list, struct buf *out)
{
    struct vec names = {0}, replaced = {0};
    struct error error;

    if (hostlist_expand(list, &names, &error)) {
        vec_each (const char *, name, &names) {
            struct buf host = {0};

            add_host(anonymizer, name, &host);
            vec_push(&replaced, buf_take(&host));
        }
        char *folded = hostlist_fold(&replaced);

        buf_puts(out, folded);
        free(folded);
    } else {
        add_host(anonymizer, list, out);
    }
    vec_free_all(&names);
    vec_free_all(&replaced);
}

static bool is_hca_name(const char *word)
{
    static const char *const stems[] = {"mlx5_", "mlx4_", "mthca", "hfi1_", "qib", "HCA-"};

    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        const char *number = text_starts_with(word, stems[i]) ? word + strlen(stems[i]) : "";

        if (*number && !number[strspn(number, "0123456789")])
            return true;
    }
    return false;
}

/* "node22 mlx5_0" stays a host and its HCA, so that the link can still be told from the node. */
static void add_device(struct anonymizer *anonymizer, const char *name, struct buf *out)
{
    const char *space = strchr(name, ' ');

    if (!space || !is_hca_name(space + 1)) {
        buf_printf(out, "anon-device%zu", number_of(anonymizer, MARK_DEVICE, name));
        return;
    }
    char *host = mem_strndup(name, (size_t)(space - name));

    add_host(anonymizer, host, out);
    buf_puts(out, space);
    free(host);
}

static void add_replaced(struct anonymizer *anonymizer, enum phrase_mark mark, const char *text,
                         struct buf *out)
{
    static const char *const stems[MARK_END] = {
        [MARK_USER] = "user", [MARK_NAME] = "name", [MARK_ADDRESS] = "address"};
    uint64_t guid;

    if (!*text)
        return;
    if (mark == MARK_HOST)
        add_host(anonymizer, text, out);
    else if (mark == MARK_HOSTS)
        add_hosts(anonymizer, text, out);
    else if (mark == MARK_DEVICE)
        add_device(anonymizer, text, out);
    else if (mark == MARK_GUID && text_to_uint(text, 16, &guid))
        buf_puts(out, units_guid(replace_guid(anonymizer, guid)).text);
    else if (stems[mark])
        buf_printf(out, "anon-%s%zu", stems[mark], number_of(anonymizer, mark, text));
    else
        buf_puts(out, REMOVED);
}

/* The length of an argument, up to the mark that ends it. Phrases inside it are part of it. */
static size_t argument_length(const char *argument)
{
    size_t length = 0;

    for (size_t depth = 1; argument[length]; length++) {
        if (argument[length] == MARK_END && --depth == 0)
            break;
        depth += argument[length] >= MARK_HOST && argument[length] < MARK_END;
    }
    return length;
}

static void add_phrase(struct anonymizer *anonymizer, const char *phrase, struct buf *out)
{
    while (*phrase) {
        size_t literal = strcspn(phrase, phrase_marks);
        char mark = phrase[literal];

        buf_add(out, phrase, literal);
        phrase += literal + (mark != '\0');
        if (!mark || mark == MARK_END)
            continue;
        char *argument = mem_strndup(phrase, argument_length(phrase));

        buf_add_u8(out, (uint8_t)mark);
        add_replaced(anonymizer, (enum phrase_mark)mark, argument, out);
        buf_add_u8(out, MARK_END);
        phrase += strlen(argument);
        free(argument);
    }
}

/* A type that this release does not know could hold anything, and is treated as private. */
static struct shared_text *replace_text(struct anonymizer *anonymizer, const struct sample_column *column,
                                        struct shared_text *text)
{
    static const enum phrase_mark marks[] = {
        [TYPE_HOST] = MARK_HOST,     [TYPE_HOSTS] = MARK_HOSTS, [TYPE_USER] = MARK_USER,
        [TYPE_DEVICE] = MARK_DEVICE, [TYPE_NAME] = MARK_NAME,   [TYPE_ADDRESS] = MARK_ADDRESS};
    struct buf out = {0};

    if (column->type == TYPE_TEXT)
        return shared_text_hold(text);
    if (column->type == TYPE_PHRASE)
        add_phrase(anonymizer, text->marked, &out);
    else if (column->type < COUNT_OF(marks))
        add_replaced(anonymizer, marks[column->type], text->plain, &out);
    else if (column->key)
        buf_printf(&out, "anon-item%zu", number_of(anonymizer, MARK_PRIVATE, text->plain));
    else
        return NULL;
    text = shared_text_new(buf_text(&out), column->type == TYPE_PHRASE);
    buf_free(&out);
    return text;
}

static void replace_value(struct anonymizer *anonymizer, const struct sample_column *source, size_t row,
                          struct sample_column *result)
{
    union datum value = source->values[row];
    uint8_t state = source->states[row];

    if (sample_column_is_text(source) && value.text) {
        value.text = replace_text(anonymizer, source, value.text);
        sample_column_set(result, row, value.text ? state : VALUE_UNKNOWN, value);
        shared_text_release(value.text);
    } else if (source->type == TYPE_GUID) {
        sample_column_set(result, row, state, (union datum){replace_guid(anonymizer, value.number)});
    } else if (sample_column_is_text(source) || source->type <= TYPE_DELTA) {
        sample_column_set(result, row, state, value);
    }
}

static void replace_table(struct anonymizer *anonymizer, size_t index, const struct sample_table *table)
{
    struct sample_table *given = anonymizer->given.tables.items[index],
                        *result = anonymizer->result.tables.items[index];

    sample_table_set_rows(given, table->rows);
    sample_table_set_rows(result, table->rows);
    for (size_t row = 0; row < table->rows; row++)
        result->ids[row] = table->ids[row];
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct sample_column *source = table->columns.items[i];
        struct sample_column *last = given->columns.items[i];

        for (size_t row = 0; row < table->rows; row++) {
            if (last->states[row] == source->states[row] &&
                last->values[row].number == source->values[row].number)
                continue;
            sample_column_set(last, row, source->states[row], source->values[row]);
            replace_value(anonymizer, source, row, result->columns.items[i]);
        }
    }
}

const struct sample_tables *anonymizer_apply(struct anonymizer *anonymizer,
                                             const struct sample_tables *sample, bool new_columns)
{
    if (new_columns) {
        sample_tables_copy_schema(&anonymizer->given, sample);
        sample_tables_copy_schema(&anonymizer->result, sample);
    }
    for (size_t i = 0; i < sample->tables.count; i++)
        replace_table(anonymizer, i, sample->tables.items[i]);
    return &anonymizer->result;
}
