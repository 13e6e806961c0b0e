/* A reader skips columns that it does not know, so renaming or retyping a field would silently empty it in
 * every recording that users keep. system/test_formats.py checks the values. */
#include "support/unit.h"

#include "record/unpacker.h"

#include <stdlib.h>

static void check_columns(const struct sample_table *table)
{
    enum kind kind = schema_find_kind(table->name);
    size_t keys = 0;

    if (!kind)
        fail_msg("the table %s is no longer known", table->name);
    vec_each (const struct sample_column *, column, &table->columns) {
        enum field field = schema_find_field(kind, column->name);

        if (!field || !schema_is_stored(field) || field_table[field].key != column->key ||
            (sample_column_is_text(column) ? !schema_is_text(field)
                                           : field_table[field].type != column->type))
            fail_msg("the column %s of %s is no longer read", column->name, table->name);
        keys += column->key;
    }
    if (field_table[schema_fields(kind)[keys]].key)
        fail_msg("the key of %s has grown, so its recorded rows lack a part of it", table->name);
}

static void check_recording(int version)
{
    char *path = mem_printf("%s/tests/recordings/format-%d.ftr", FABTOP_SOURCE, version);
    struct error error;
    struct frame_index *frames = frame_index_open(path, &error);
    struct place place;
    uint32_t samples = 0, key_frames = 0;

    assert_non_null(frames);
    struct unpacker *unpacker = unpacker_new(frames);

    for (bool more = frame_index_first(frames, &place); more; more = frame_index_step(frames, &place, 1)) {
        const struct sample_tables *sample = unpacker_load(unpacker, &place, 1);

        assert_non_null(sample);
        assert_int_equal(place.frame.sequence, ++samples);
        key_frames += frame_is_key(&place.frame);
        vec_each (const struct sample_table *, table, &sample->tables)
            check_columns(table);
    }
    assert_true(key_frames > 1);
    unpacker_free(unpacker);
    frame_index_free(frames);
    free(path);
}

static void every_column_of_every_format_is_still_read(void **state UNUSED)
{
    for (int version = 1; version <= FORMAT_VERSION; version++)
        check_recording(version);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_column_of_every_format_is_still_read)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
