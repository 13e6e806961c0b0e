#include "support/film.h"

#include "model/phrase.h"
#include "model/storage.h"
#include "model/update.h"
#include "support/unit.h"

#include <inttypes.h>
#include <stdlib.h>

struct frame film_add(struct film *film, struct model *model, int64_t unix_ms, int64_t elapsed_ms)
{
    struct frame frame;
    struct error error;

    if (!film->packer) {
        film->packer = packer_new();
        format_write_file_header(&film->bytes);
    }
    size_t offset = film->bytes.length;

    update_clock(model, unix_ms, elapsed_ms);
    update_commit(model);
    if (!packer_add_model(film->packer, model, false, &frame, &film->bytes, &error))
        abort();
    frame.offset = offset;
    return frame;
}

void film_free(struct film *film)
{
    packer_free(film->packer);
    buf_free(&film->bytes);
    *film = (struct film){0};
}

static const char *random_text(uint64_t *seed)
{
    static const char *const texts[] = {
        "node1", "node2", "node10", "", "h\xc3\xa9llo \"q\" \\", "esc\033[2J", "\020node1\030 is slow"};

    return texts[unit_random(seed) % COUNT_OF(texts)];
}

static uint64_t random_number(uint64_t *seed)
{
    uint64_t bits = unit_random(seed);

    return bits % 16 == 0 ? UINT64_MAX : bits >> (unit_random(seed) % 64);
}

static struct row *random_row(struct model *model, enum kind kind, uint64_t *seed)
{
    struct key key = {0};
    size_t texts = 0, numbers = 0;

    for (const enum field *field = schema_fields(kind); field_table[*field].key; field++) {
        if (schema_is_text(*field))
            key.text[texts++] = random_text(seed);
        else
            key.number[numbers++] = unit_random(seed) % 3;
    }
    return update_row(model, kind, &key);
}

static void shuffle_field(struct row *row, enum field field, uint64_t *seed)
{
    if (unit_random(seed) % 5 == 0)
        update_state(row, field, (enum value_state)(unit_random(seed) % 4));
    else if (schema_is_text(field))
        update_text(row, field, random_text(seed));
    else if (field_table[field].type == TYPE_COUNTER)
        update_counter(row, field, row_uint(row, field) + random_number(seed), UINT64_MAX);
    else
        update_uint(row, field, random_number(seed));
}

void film_shuffle(struct model *model, uint64_t *seed)
{
    for (int change = 0; change < 12; change++) {
        enum kind kind = (enum kind)(KIND_CLUSTER + 1 + unit_random(seed) % (KIND_COUNT - KIND_CLUSTER - 1));
        struct row *row = kind == KIND_EVENT ? NULL : random_row(model, kind, seed);

        for (const enum field *field = schema_fields(kind); row && *field; field++) {
            const struct field_spec *spec = &field_table[*field];

            if (!spec->key && schema_is_stored(*field) && spec->type != TYPE_DELTA && unit_random(seed) % 2)
                shuffle_field(row, *field, seed);
        }
        if (unit_random(seed) % 4 == 0)
            (unit_random(seed) % 4 ? update_remove : update_stale)(row);
    }
}

char *film_dump(const struct model *model)
{
    struct buf out = {0};

    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        model_each (row, model, kind) {
            buf_printf(&out, "\n%s", kind_table[kind].id);
            for (const enum field *field = schema_stored_fields(kind); *field; field++) {
                uint8_t state = storage_of(row, *field)->states[row->index];

                if (!state)
                    continue;
                buf_printf(&out, " %s:%u=", field_table[*field].name, state);
                if (schema_is_text(*field))
                    buf_puts(&out, row_phrase(row, *field));
                else
                    buf_printf(&out, "%" PRIu64, row_uint(row, *field));
            }
        }
    }
    return buf_take(&out);
}
