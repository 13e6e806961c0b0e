/* Recordings give back exactly what went in, and never anything else. */
#include "support/unit.h"

#include "base/units.h"
#include "model/update.h"
#include "record/cut.h"
#include "record/player.h"
#include "record/ring.h"
#include "record/unpacker.h"
#include "support/film.h"
#include "support/short_film.h"

#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES = 75
};
static const int64_t start_ms = 1798000000000;

/* A recording, with what the model held at each sample. */
struct take {
    struct film film;
    struct frame frames[SAMPLES];
    char *dumps[SAMPLES];
};

/* From sample 40 on the wall clock is `step_ms` ahead. Samples 10 and 50 have an event, 70 an action. */
static void take_make(struct take *take, uint64_t seed, int64_t step_ms)
{
    struct model *model = model_new();

    *take = (struct take){0};
    for (int i = 0; i < SAMPLES; i++) {
        film_shuffle(model, &seed);
        if (i == 10 || i == 50 || i == 70)
            update_event(model, i == 70 ? EVENT_ACTION : EVENT_OPENED,
                         i == 10 ? SEVERITY_WATCH : SEVERITY_CRITICAL, NULL, "event %d", i);
        take->frames[i] =
            film_add(&take->film, model, start_ms + 2000 * i + (i >= 40 ? step_ms : 0), 2000 * i);
        take->dumps[i] = film_dump(model);
    }
    model_free(model);
}

static void take_free(struct take *take)
{
    for (int i = 0; i < SAMPLES; i++)
        free(take->dumps[i]);
    film_free(&take->film);
}

static struct player *open_bytes(const void *bytes, size_t length, struct error *error)
{
    return player_open(unit_file("take.ftr", bytes, length), error);
}

static struct player *take_open(const struct take *take)
{
    struct error error;
    struct player *player = open_bytes(take->film.bytes.data, take->film.bytes.length, &error);

    assert_non_null(player);
    return player;
}

/* The index of the current sample, after checking that it is the very one that was recorded. */
static int shown(const struct take *take, const struct player *player)
{
    int index = (int)row_int(model_cluster(player_model(player)), CLUSTER_SAMPLE) - 1;
    char *dump = film_dump(player_model(player));

    assert_in_range(index, 0, SAMPLES - 1);
    assert_string_equal(dump, take->dumps[index]);
    free(dump);
    return index;
}

static void every_sample_comes_back_in_any_order(void **state UNUSED)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        struct take take;
        uint64_t dice = seed;

        take_make(&take, seed << 32, 0);
        struct player *player = take_open(&take);

        for (int i = SAMPLES - 1; i >= 0; i--) {
            assert_int_equal(shown(&take, player), i);
            assert_int_equal(player_step(player, -1), i > 0);
        }
        for (int i = 0; i < SAMPLES; i++) {
            assert_int_equal(shown(&take, player), i);
            assert_false(player_after_gap(player));
            assert_int_equal(player_step(player, 1), i < SAMPLES - 1);
        }
        for (int tries = 0; tries < 30; tries++) {
            int64_t position_ms = (int64_t)(unit_random(&dice) % (2000 * SAMPLES));

            assert_true(player_seek(player, position_ms));
            assert_int_equal(shown(&take, player), position_ms / 2000);
        }
        assert_false(player_seek_time(player, start_ms - 1));
        player_free(player);
        take_free(&take);
    }
}

/* The recorder passes over columns that nothing has written to. A counter that stands still after a gain is
 * such a column, and yet differs from what a reader predicts. */
static void counters_that_rest_come_back_as_they_were(void **state UNUSED)
{
    struct model *model = model_new();
    struct take take = {0};
    uint64_t seed = 5;

    for (int i = 0; i < SAMPLES; i++) {
        struct row *port = update_row(model, KIND_PORT, KEY(.number = {9 - (uint64_t)i / 20, 1}));
        uint64_t dice = unit_random(&seed) % 4;

        if (dice < 2)
            update_counter(port, PORT_RCV_ERRORS, row_uint(port, PORT_RCV_ERRORS) + 7 * dice, UINT64_MAX);
        film_add(&take.film, model, start_ms + 2000 * i, 2000 * i);
        take.dumps[i] = film_dump(model);
    }
    struct player *player = take_open(&take);

    for (int i = SAMPLES - 1; i >= 0; i--) {
        assert_int_equal(shown(&take, player), i);
        player_step(player, -1);
    }
    player_free(player);
    take_free(&take);
    model_free(model);
}

/* The packer must refuse it before it reads a row, for the table has none. */
static void refuse_sample(struct film *film, size_t rows, int columns)
{
    struct sample_tables sample = {0};
    struct sample_table *table = sample_tables_add(&sample, "large");
    struct error error;
    size_t length = film->bytes.length;

    while (columns--)
        sample_table_add_column(table, "number", TYPE_COUNTER, false);
    table->rows = rows;
    assert_false(packer_add(film->packer, &sample, false, &(struct frame){0}, &film->bytes, &error));
    assert_string_equal(error.text, "a sample is past the limit of 2000000 rows or 64000000 values");
    assert_int_equal(film->bytes.length, length);
    table->rows = 0;
    sample_tables_free(&sample);
}

static void a_sample_past_the_limits_leaves_a_gap_and_costs_no_other(void **state UNUSED)
{
    struct model *model = model_new();
    struct take take = {0};
    uint64_t seed = 3;

    for (int i = 0; i < SAMPLES; i++) {
        if (i == 7 || i == 8)
            refuse_sample(&take.film, ROWS_LIMIT + 1, 1);
        if (i == 8 || i == 40)
            refuse_sample(&take.film, CELLS_IN_SAMPLE_LIMIT / 64 + 1, 64);
        film_shuffle(model, &seed);
        film_add(&take.film, model, start_ms + 2000 * i, 2000 * i);
        take.dumps[i] = film_dump(model);
    }
    struct player *player = take_open(&take);

    assert_true(player_seek(player, 0));
    for (int i = 0; i < SAMPLES; i++) {
        assert_int_equal(shown(&take, player), i);
        assert_int_equal(player_after_gap(player), i == 7 || i == 8 || i == 40);
        player_step(player, 1);
    }
    player_free(player);
    take_free(&take);
    model_free(model);
}

static void a_cut_tail_keeps_every_finished_sample(void **state UNUSED)
{
    struct take take;
    struct error error;

    take_make(&take, 7, 0);
    for (int i = 1; i < SAMPLES; i += 7) {
        size_t start = take.frames[i].offset, end = frame_end_offset(&take.frames[i]);
        const size_t lengths[] = {start, start + 1, start + FRAME_HEADER_SIZE, end - 1, end};

        for (size_t cut = 0; cut < COUNT_OF(lengths); cut++) {
            struct player *player = open_bytes(take.film.bytes.data, lengths[cut], &error);

            assert_int_equal(shown(&take, player), lengths[cut] == end ? i : i - 1);
            player_free(player);
        }
    }
    assert_null(open_bytes(take.film.bytes.data, frame_end_offset(&take.frames[0]) - 1, &error));
    assert_contains(error.text, "no finished sample");
    take_free(&take);
}

static void a_growing_file_is_followed(void **state UNUSED)
{
    struct take take;
    struct error error;

    take_make(&take, 8, 0);
    struct player *player = open_bytes(take.film.bytes.data, take.frames[5].offset + 9, &error);

    assert_false(player_refresh(player));
    assert_false(player_step(player, 1));
    unit_file("take.ftr", take.film.bytes.data, take.frames[7].offset);
    assert_true(player_refresh(player));
    assert_true(player_step(player, 1) && player_step(player, 1));
    assert_int_equal(shown(&take, player), 6);
    player_free(player);
    take_free(&take);
}

/* Plays a file whose frame `hit` is damaged: only the stretch from there to the next key frame may be
 * missing. */
static void check_damage(const struct take *take, const struct buf *bytes, int hit)
{
    int resumes = (hit / SAMPLES_PER_KEY_FRAME + 1) * SAMPLES_PER_KEY_FRAME, seen = 0, last = -1;
    struct error error;
    struct player *player = open_bytes(bytes->data, bytes->length, &error);

    assert_non_null(player);
    if (hit > 0) {
        assert_true(player_seek_time(player, take->frames[hit].time_ms));
        assert_int_equal(shown(take, player), hit - 1);
    }
    if (!player_seek_time(player, start_ms))
        assert_true(player_seek_time(player, take->frames[resumes].time_ms));
    do {
        int index = shown(take, player);

        assert_true(index < hit || index >= resumes);
        if (last >= 0)
            assert_int_equal(player_after_gap(player), index != last + 1);
        last = index;
        seen++;
    } while (player_step(player, 1));
    assert_int_equal(seen, hit + (resumes < SAMPLES ? SAMPLES - resumes : 0));
    player_free(player);
}

static void damage_costs_only_the_stretch_to_the_next_key_frame(void **state UNUSED)
{
    static const int hits[] = {0, 1, 17, 29, 30, 31, 59, 60, 74};
    struct take take;
    uint64_t dice = 99;

    take_make(&take, 9, 0);
    for (size_t i = 0; i < 3 * COUNT_OF(hits); i++) {
        const struct frame *frame = &take.frames[hits[i / 3]];
        /* A header byte, a payload byte past zstd's own header, or a payload byte that is lost altogether. */
        size_t at =
            frame->offset + (i % 3 ? FRAME_HEADER_SIZE + 8 + unit_random(&dice) % (frame->stored_size - 8)
                                   : unit_random(&dice) % FRAME_HEADER_SIZE);
        struct buf bytes = {0};

        buf_add(&bytes, take.film.bytes.data, at);
        if (i % 3 != 2)
            buf_add_u8(&bytes, (uint8_t)~take.film.bytes.data[at]);
        buf_add(&bytes, take.film.bytes.data + at + 1, take.film.bytes.length - at - 1);
        check_damage(&take, &bytes, hits[i / 3]);
        buf_free(&bytes);
    }
    take_free(&take);
}

static void the_timeline_shows_damage_before_it_is_played(void **state UNUSED)
{
    struct take take;
    struct player_mark parts[15];

    take_make(&take, 15, 0);
    take.film.bytes.data[take.frames[12].offset + FRAME_HEADER_SIZE + 20] ^= 0x40;
    take.film.bytes.data[take.frames[42].offset + 20] ^= 0x40;
    struct player *player = take_open(&take);

    player_timeline(player, parts, COUNT_OF(parts));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_int_equal(parts[i].gap, i == 12 / 5 || i == 42 / 5);
    assert_int_equal(shown(&take, player), SAMPLES - 1);
    player_free(player);
    take_free(&take);
}

static void a_damaged_file_header_costs_nothing(void **state UNUSED)
{
    struct take take;

    take_make(&take, 10, 0);
    for (size_t at = 0; at < FILE_HEADER_SIZE; at += 3) {
        take.film.bytes.data[at] ^= 0x40;
        struct player *player = take_open(&take);

        assert_true(player_seek_time(player, start_ms));
        assert_int_equal(shown(&take, player), 0);
        player_free(player);
        take.film.bytes.data[at] ^= 0x40;
    }
    take_free(&take);
}

static void each_time_finds_its_sample_when_the_clock_steps(void **state UNUSED)
{
    static const int64_t steps_ms[] = {-31000, -3600500, 3600000};

    for (size_t step = 0; step < COUNT_OF(steps_ms); step++) {
        struct take take;

        take_make(&take, 11, steps_ms[step]);
        struct player *player = take_open(&take);

        for (int i = 0; i < SAMPLES; i++) {
            assert_true(player_seek_time(player, take.frames[i].time_ms + i % 2));
            assert_int_equal(shown(&take, player), i);
            assert_int_equal(player_span(player).current_ms, 2000 * i);
        }
        player_free(player);
        take_free(&take);
    }
}

static void events_can_be_jumped_to_and_mark_the_timeline(void **state UNUSED)
{
    struct take take;
    struct player_mark parts[15];

    take_make(&take, 12, 0);
    struct player *player = take_open(&take);

    for (const int *index = (const int[]){70, 50, 10, 0}; *index; index++) {
        assert_true(player_step_event(player, -1));
        assert_int_equal(shown(&take, player), *index);
    }
    assert_false(player_step_event(player, -1));
    assert_true(player_step_event(player, 1) && player_step_event(player, 1));
    assert_false(player_step_event(player, 1));
    assert_int_equal(shown(&take, player), 70);
    player_timeline(player, parts, COUNT_OF(parts));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_int_equal(parts[i].severity, i == 2    ? SEVERITY_WATCH
                                            : i == 10 ? SEVERITY_CRITICAL
                                                      : SEVERITY_OK);
        assert_int_equal(parts[i].action, i == 14);
        assert_false(parts[i].gap);
    }
    player_free(player);
    take_free(&take);
}

static void times_are_taken_as_users_write_them(void **state UNUSED)
{
    struct take take;
    struct error error;

    take_make(&take, 13, 0);
    struct player *player = take_open(&take);

    assert_true(player_seek_text(player, "-1m", &error));
    assert_int_equal(shown(&take, player), SAMPLES - 31);
    assert_true(player_seek_text(player, units_local_time(start_ms + 21000, "%T").text, &error));
    assert_int_equal(shown(&take, player), 10);
    /* Just after the end is not yesterday, and just before the start is not tomorrow. */
    assert_true(player_seek_text(player, units_local_time(start_ms + 600000, "%R").text, &error));
    assert_int_equal(shown(&take, player), SAMPLES - 1);
    assert_false(player_seek_text(player, units_local_time(start_ms - 600000, "%R").text, &error));
    assert_contains(error.text, "the recording runs from");
    player_free(player);
    take_free(&take);
}

static void a_cut_may_end_at_a_time_of_day_that_is_yet_to_come(void **state UNUSED)
{
    struct model *model = model_new();
    struct config *config = config_new();
    struct film film = {0};
    struct cut_summary summary;
    struct error error;
    const int64_t hour_ms = 3600000;

    for (int64_t hour = 0; hour <= 50; hour++)
        film_add(&film, model, start_ms + hour * hour_ms, hour * hour_ms);
    config->since = mem_strdup(units_local_time(start_ms + 48 * hour_ms, "%T").text);
    config->until = mem_strdup(units_local_time(start_ms + 52 * hour_ms, "%T").text);
    assert_true(cut_recording(unit_file("days.ftr", film.bytes.data, film.bytes.length), unit_path("cut.ftr"),
                              config, &summary, &error));
    assert_int_equal(summary.first_time_ms, start_ms + 48 * hour_ms);
    assert_int_equal(summary.samples, 3);
    film_free(&film);
    config_free(config);
    model_free(model);
}

static void other_files_are_named_for_what_they_are(void **state UNUSED)
{
    static const char version_99[] = "\211FTR\r\n\032\n\143\0\0\0\136\044\006\252";
    struct error error;

    assert_null(open_bytes("just some text, long enough", 27, &error));
    assert_contains(error.text, "is not a fabtop recording");
    assert_null(open_bytes("", 0, &error));
    assert_contains(error.text, "is not a fabtop recording");
    assert_null(open_bytes(version_99, FILE_HEADER_SIZE, &error));
    assert_contains(error.text, "format 99, newer than");
    assert_null(player_open(unit_path("absent.ftr"), &error));
    assert_contains(error.text, "No such file");
}

static void the_ring_keeps_its_span_within_its_size(void **state UNUSED)
{
    struct take take;

    take_make(&take, 14, 0);
    /* Enough room for 40 s; the same for 20 s; and too little room for the hour that is asked for. */
    const struct {
        int64_t span_ms;
        size_t size_limit;
        uint32_t first_sequence;
    } cases[] = {{40000, SIZE_MAX, 31},
                 {20000, SIZE_MAX, 61},
                 {3600000, take.film.bytes.length - take.frames[30].offset, 31}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ring *ring = ring_new(cases[i].span_ms, cases[i].size_limit);
        struct place place;

        for (const struct frame *frame = take.frames; frame < take.frames + SAMPLES; frame++)
            ring_add(ring, frame,
                     &(struct buf){take.film.bytes.data + frame->offset,
                                   frame_end_offset(frame) - frame->offset, 0});
        struct frame_index *frames = frame_index_of_ring(ring);
        struct unpacker *unpacker = unpacker_new(frames);

        assert_true(frame_index_first(frames, &place));
        assert_int_equal(place.frame.sequence, cases[i].first_sequence);
        assert_true(frame_index_last(frames, &place));
        assert_non_null(unpacker_load(unpacker, &place, -1));
        assert_int_equal(place.frame.sequence, SAMPLES);
        unpacker_free(unpacker);
        frame_index_free(frames);
        ring_free(ring);
    }
    take_free(&take);
}

/* Rows with nothing in them pack to almost nothing, and take a kilobyte each in a model. */
static void add_empty_ports(struct model *model)
{
    for (uint64_t guid = 1; guid <= 2000; guid++)
        for (uint64_t number = 1; number <= 250; number++)
            update_row(model, KIND_PORT, KEY(.number = {guid, number}));
}

static void a_small_file_cannot_ask_for_much_memory(void **state UNUSED)
{
    struct error error;
    struct frame_index *frames = frame_index_open(short_film_record(add_empty_ports), &error);
    struct unpacker *unpacker = unpacker_new(frames);
    struct place last;

    assert_true(frame_index_last(frames, &last));
    assert_null(unpacker_load(unpacker, &last, 1));
    assert_non_null(strstr(unpacker_complaint(unpacker), "memory"));
    unpacker_free(unpacker);
    frame_index_free(frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_file_cannot_ask_for_much_memory),
        cmocka_unit_test(every_sample_comes_back_in_any_order),
        cmocka_unit_test(counters_that_rest_come_back_as_they_were),
        cmocka_unit_test(a_sample_past_the_limits_leaves_a_gap_and_costs_no_other),
        cmocka_unit_test(a_cut_tail_keeps_every_finished_sample),
        cmocka_unit_test(a_growing_file_is_followed),
        cmocka_unit_test(damage_costs_only_the_stretch_to_the_next_key_frame),
        cmocka_unit_test(the_timeline_shows_damage_before_it_is_played),
        cmocka_unit_test(a_damaged_file_header_costs_nothing),
        cmocka_unit_test(each_time_finds_its_sample_when_the_clock_steps),
        cmocka_unit_test(events_can_be_jumped_to_and_mark_the_timeline),
        cmocka_unit_test(times_are_taken_as_users_write_them),
        cmocka_unit_test(a_cut_may_end_at_a_time_of_day_that_is_yet_to_come),
        cmocka_unit_test(other_files_are_named_for_what_they_are),
        cmocka_unit_test(the_ring_keeps_its_span_within_its_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
