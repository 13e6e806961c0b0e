/* Samples from other releases, samples that lie about their size, and anonymized samples. */
#include "support/unit.h"

#include "base/units.h"
#include "model/phrase.h"
#include "model/update.h"
#include "record/anonymize.h"
#include "record/codec.h"
#include "record/format.h"

#include <string.h>

static void set_text(struct sample_table *table, size_t column, const char *text)
{
    struct shared_text *made = shared_text_new(text, false);

    sample_column_set(table->columns.items[column], 0, VALUE_KNOWN, (union datum){.text = made});
    shared_text_release(made);
}

/* As a later release might write it: a new table, new columns of new types, and most of today's missing. */
static void make_later_sample(struct sample_tables *sample)
{
    struct sample_table *gpus = sample_tables_add(sample, "GPU"), *nodes = sample_tables_add(sample, "NODE");

    sample_table_add_column(gpus, "serial", 77, true);
    sample_table_add_column(nodes, "rack", 78, false);
    sample_table_add_column(nodes, "name", TYPE_HOST, true);
    sample_table_add_column(nodes, "watts", 20, false);
    sample_table_add_column(nodes, "cpus", TYPE_NUMBER, false);
    sample_table_set_rows(gpus, 1);
    sample_table_set_rows(nodes, 1);
    gpus->ids[0] = nodes->ids[0] = 1;
    set_text(gpus, 0, "secret");
    set_text(nodes, 0, "secret");
    set_text(nodes, 1, "n1");
    sample_column_set(nodes->columns.items[2], 0, VALUE_KNOWN, (union datum){450});
    sample_column_set(nodes->columns.items[3], 0, VALUE_KNOWN, (union datum){12});
}

static void unknown_metrics_are_skipped_and_never_survive_anonymizing(void **state UNUSED)
{
    struct sample_tables later = {0}, written = {0}, read = {0};
    struct model *model = model_new();
    struct anonymizer *anonymizer = anonymizer_new();
    struct buf payload = {0};

    make_later_sample(&later);
    codec_encode(&written, &later, true, &payload);
    assert_true(codec_decode(&read, true, false, payload.data, payload.length,
                             &(struct codec_budget){.allowed = MEMORY_LIMIT}));
    sample_tables_to_model(&read, model);
    assert_true(row_is(model_node(model, "n1"), NODE_CPUS, 12));
    assert_int_equal(row_state(model_node(model, "n1"), NODE_MHZ), VALUE_UNKNOWN);
    assert_non_null(memmem(payload.data, payload.length, "secret", 6));
    buf_truncate(&payload, 0);
    codec_encode(&written, anonymizer_apply(anonymizer, &read, true), true, &payload);
    assert_null(memmem(payload.data, payload.length, "secret", 6));
    anonymizer_free(anonymizer);
    model_free(model);
    sample_tables_free(&later);
    sample_tables_free(&written);
    sample_tables_free(&read);
    buf_free(&payload);
}

static void claimed_sizes_are_refused_before_they_are_allocated(void **state UNUSED)
{
    static const uint64_t claims[][3] = {
        {TABLES_LIMIT + 1, 0, 0}, {1, UINT64_MAX, 0}, {1, 1, UINT64_C(1) << 40}, {1, 1, ROWS_LIMIT}};

    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        struct sample_tables sample = {0};
        struct buf payload = {0};

        buf_add_varint(&payload, claims[i][0]);
        buf_add_string(&payload, "NODE");
        buf_add_varint(&payload, claims[i][1]);
        buf_add_string(&payload, "cpus");
        buf_add(&payload, (uint8_t[]){TYPE_NUMBER, 0, 1, 0, 0}, 5);
        buf_add_varint(&payload, claims[i][2]);
        buf_add_varint(&payload, 0);
        assert_false(codec_decode(&sample, true, false, payload.data, payload.length,
                                  &(struct codec_budget){.allowed = MEMORY_LIMIT}));
        vec_each (const struct sample_table *, table, &sample.tables)
            assert_int_equal(table->rows, 0);
        sample_tables_free(&sample);
        buf_free(&payload);
    }
}

static void fill_site(struct model *model)
{
    struct row *job = update_row(model, KIND_JOB, KEY(.text = {"8812"}));
    struct row *session = update_row(model, KIND_SESSION, KEY(.text = {"node22"}, .number = {300}));

    update_text(update_row(model, KIND_DEVICE, KEY(.number = {0xabc})), DEVICE_NAME, "node22 mlx5_0");
    update_text(update_row(model, KIND_DEVICE, KEY(.number = {0xdef})), DEVICE_NAME,
                "MF0;atlas leaf:SX6036/U1");
    update_text(job, JOB_USER, "carol");
    update_text(job, JOB_NODES, "node[22-23]");
    update_text(session, SESSION_COMMAND, "vi plans");
    update_event(model, EVENT_ACTION, SEVERITY_OK, "node22.site.org",
                 P_USER " at " P_ADDRESS " drained " P_HOST " for " P_GUID ": \027see " P_NAME " now\030.",
                 "carol", "192.0.2.7", "node23", units_guid(0xdef).text, "ticket");
}

static void the_same_name_gets_the_same_stand_in_everywhere(void **state UNUSED)
{
    struct model *site = model_new(), *result = model_new();
    struct anonymizer *anonymizer = anonymizer_new();
    struct sample_tables sample = {0};

    fill_site(site);
    sample_tables_from_model(&sample, site);
    sample_tables_to_model(anonymizer_apply(anonymizer, &sample, true), result);
    /* The event's GUID is met first. */
    const struct row *leaf = model_find(result, KIND_DEVICE, KEY(.number = {0x0200000000000001}));
    const struct row *hca = model_find(result, KIND_DEVICE, KEY(.number = {0x0200000000000002}));
    const struct row *event = model_first(result, KIND_EVENT);
    const struct row *session = row_first_child(model_node(result, "anon-host1"), KIND_SESSION);

    assert_int_equal(row_int(session, SESSION_PID), 300);
    assert_null(row_text(session, SESSION_COMMAND));
    assert_string_equal(row_text(hca, DEVICE_NAME), "anon-host1 mlx5_0");
    assert_string_equal(row_text(leaf, DEVICE_NAME), "anon-device1");
    assert_string_equal(row_text(model_first(result, KIND_JOB), JOB_NODES), "anon-host[1-2]");
    assert_string_equal(row_text(model_first(result, KIND_JOB), JOB_USER), "anon-user1");
    assert_string_equal(row_text(event, EVENT_NODE), "anon-host1.domain1");
    assert_string_equal(row_text(event, EVENT_MESSAGE),
                        "anon-user1 at anon-address1 drained anon-host2 for 0x0200000000000001: (removed).");
    anonymizer_free(anonymizer);
    sample_tables_free(&sample);
    model_free(site);
    model_free(result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_metrics_are_skipped_and_never_survive_anonymizing),
        cmocka_unit_test(claimed_sizes_are_refused_before_they_are_allocated),
        cmocka_unit_test(the_same_name_gets_the_same_stand_in_everywhere),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
