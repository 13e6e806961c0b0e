#include "reports/summaries.h"

#include "base/text.h"
#include "model/counters.h"
#include "record/unpacker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct summaries *summaries_new(struct frame_index *frames)
{
    struct summaries *summaries = mem_new(1, sizeof(*summaries));
    summaries->frames = frames;
    summaries->unpacker = unpacker_of_summaries(frames);
    return summaries;
}

void summaries_free(struct summaries *summaries)
{
    unpacker_free(summaries->unpacker);
    free(summaries);
}

static void bind_columns(struct summaries *summaries, const struct sample_tables *sample)
{
    memset(summaries->tables, 0, sizeof(summaries->tables));
    memset(summaries->columns, 0, sizeof(summaries->columns));
    for (size_t i = 0; sample && i < sample->tables.count; i++) {
        const struct sample_table *table = sample->tables.items[i];
        enum kind kind = schema_find_kind(table->name);
        if (!(kind_table[kind].summary || (kind == KIND_PORT && table->rows)) || summaries->tables[kind])
            continue;
        summaries->tables[kind] = table;
        vec_each (const struct sample_column *, column, &table->columns) {
            enum field field = schema_find_field(kind, column->name);
            if (field && schema_is_text(field) == sample_column_is_text(column))
                summaries->columns[field] = column;
        }
    }
}

bool summaries_load(struct summaries *summaries, struct place place, int direction)
{
    const struct sample_tables *sample = unpacker_load(summaries->unpacker, &place, direction);

    summaries->continues = sample && summaries->tables[KIND_CLUSTER] && !frame_is_key(&place.frame) &&
                           place.segment == summaries->place.segment &&
                           place.frame.offset == frame_end_offset(&summaries->place.frame);
    summaries->place = place;
    if (!summaries->continues)
        bind_columns(summaries, sample);
    return sample != NULL;
}

size_t summaries_rows(const struct summaries *summaries, enum kind kind)
{
    return summaries->tables[kind] ? summaries->tables[kind]->rows : 0;
}

bool summaries_has(const struct summaries *summaries, enum field field, size_t row)
{
    return summaries->columns[field] && row < summaries_rows(summaries, field_table[field].kind) &&
           state_has_value(summaries->columns[field]->states[row]);
}

/* Whatever a file claims, sums of times and amounts must not overflow. */
int64_t summaries_int(const struct summaries *summaries, enum field field, size_t row)
{
    int64_t value =
        summaries_has(summaries, field, row) ? (int64_t)summaries->columns[field]->values[row].number : 0;
    return field_table[field].type == TYPE_GUID ? value : value % TIME_LIMIT_MS;
}

struct shared_text *summaries_text(const struct summaries *summaries, enum field field, size_t row)
{
    return summaries_has(summaries, field, row) ? summaries->columns[field]->values[row].text : NULL;
}

const char *summaries_string(const struct summaries *summaries, enum field field, size_t row)
{
    const struct shared_text *text = summaries_text(summaries, field, row);
    return text ? text->plain : "";
}

double summaries_real(const struct summaries *summaries, enum field field, size_t row)
{
    double value = NAN;
    if (summaries_has(summaries, field, row) && summaries->columns[field]->states[row] == VALUE_KNOWN)
        memcpy(&value, &summaries->columns[field]->values[row], sizeof(value));
    return isfinite(value) ? value : NAN;
}

size_t summaries_search(const struct summaries *summaries, enum field key, const char *text)
{
    size_t low = 0, high = summaries_rows(summaries, field_table[key].kind);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (text_compare_natural(summaries_string(summaries, key, middle), text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int compare_port(const struct summaries *summaries, size_t row, uint64_t guid, uint64_t port)
{
    return key_compare(KEY(.number = {(uint64_t)summaries_int(summaries, PORT_GUID, row),
                                      (uint64_t)summaries_int(summaries, PORT_NUMBER, row)}),
                       KEY(.number = {guid, port}));
}

int64_t summaries_port_gain(const struct summaries *summaries, uint64_t guid, uint64_t port,
                            uint32_t counters)
{
    size_t low = 0, high = summaries_rows(summaries, KIND_PORT);
    int64_t sum = 0;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_port(summaries, middle, guid, port) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (!summaries_has(summaries, PORT_ERROR_CLOCK, low) || compare_port(summaries, low, guid, port) != 0 ||
        summaries->columns[PORT_ERROR_CLOCK]->states[low] & STATE_NOT_READ)
        return 0;
    for (; counters; counters &= counters - 1)
        sum += summaries_int(summaries, counter_field((unsigned)__builtin_ctz(counters)) + 1, low);
    return sum;
}

int64_t summaries_patience_ms(const struct summaries *summaries)
{
    enum {
        SLACK_MS = 5000,
        LONGEST_DELAY_SECONDS = 86400
    };
    return SLACK_MS + (summaries->place.frame.marks & MARK_THINNED ? THINNED_STEP_MS : 0) +
           (int64_t)(2000 *
                     fmin(fmax(summaries_real(summaries, CLUSTER_DELAY, 0), 0), LONGEST_DELAY_SECONDS));
}
