#include "record/cut.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "record/anonymize.h"
#include "record/folder.h"
#include "record/packer.h"
#include "record/unpacker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct cutting {
    struct frame_index *frames;
    struct unpacker *unpacker;
    struct anonymizer *anonymizer;
    struct packer *packer;
    struct place first;
    int64_t since_ms, until_ms;
    int fd;
    struct cut_summary *summary;
};

static bool find_range(struct cutting *cutting, const struct config *config, struct error *error)
{
    struct frame_index *frames = cutting->frames;
    const char *since = config->since, *until = config->until;
    struct place last;

    if (!frame_index_first(frames, &cutting->first) || !frame_index_last(frames, &last))
        return error_set(error, "the recording holds no finished sample");
    if ((since && !frame_index_parse_time(frames, since, &cutting->since_ms, error)) ||
        (until && !frame_index_parse_time(frames, until, &cutting->until_ms, error)))
        return false;
    if (since && until && *until == '+')
        units_parse_time(until, cutting->since_ms, &cutting->until_ms, error);
    /* Today's 03:17 may be yet to come, where 03:07 has been. The range does not then end yesterday. */
    else if (since && until && cutting->until_ms < cutting->since_ms && !strpbrk(until, "+-"))
        units_parse_time(until, cutting->since_ms + FRAME_INDEX_DAY_MS - 1, &cutting->until_ms, error);
    return frame_index_find_between(frames, cutting->since_ms, cutting->until_ms, &cutting->first) ||
           error_set(error, "no sample is in that range; the recording runs from %s to %s",
                     units_time(cutting->first.frame.time_ms).text, units_time(last.frame.time_ms).text);
}

/* Events are in the order in which they came. */
static size_t count_events_before(const struct sample_table *events, int64_t since_ms)
{
    size_t count = 0;

    vec_each (const struct sample_column *, column, &events->columns)
        if (text_equal(column->name, field_table[EVENT_TIME].name) && !sample_column_is_text(column))
            for (size_t row = 0; row < events->rows; row++)
                count = (int64_t)column->values[row].number < since_ms ? row + 1 : count;
    return count;
}

/* Makes `shown` a view of the sample without the events that came before the range. */
static void leave_out_early_events(const struct sample_tables *sample, int64_t since_ms,
                                   struct sample_tables *shown)
{
    sample_tables_copy_schema(shown, sample);
    shown->borrowed = true;
    vec_each (struct sample_table *, table, &shown->tables) {
        const struct sample_table *whole = sample->tables.items[table_at];
        size_t skipped =
            text_equal(whole->name, kind_table[KIND_EVENT].id) ? count_events_before(whole, since_ms) : 0;

        table->rows = whole->rows - skipped;
        table->last_id = whole->last_id;
        if (!table->rows)
            continue;
        table->ids = whole->ids + skipped;
        vec_each (struct sample_column *, column, &table->columns) {
            const struct sample_column *original = whole->columns.items[column_at];

            column->states = original->states + skipped;
            column->values = original->values + skipped;
        }
    }
}

static bool copy_sample(struct cutting *cutting, const struct sample_tables *sample,
                        const struct place *place, bool after_gap, struct error *error)
{
    struct cut_summary *summary = cutting->summary;
    bool key = !summary->samples || after_gap || frame_is_key(&place->frame);
    struct frame frame = {.marks = (uint8_t)(place->frame.marks | (after_gap ? 1u << TALLY_GAP : 0)),
                          .time_ms = place->frame.time_ms,
                          .position_ms = frame_index_position(cutting->frames, place)};
    struct buf bytes = {0};
    struct sample_tables shown = {0};

    leave_out_early_events(sample, cutting->since_ms, &shown);
    sample = cutting->anonymizer ? anonymizer_apply(cutting->anonymizer, &shown, key) : &shown;
    bool good =
        packer_add(cutting->packer, sample, key, &frame, &bytes, error) &&
        (file_write_all(cutting->fd, bytes.data, bytes.length) || error_set(error, "%s", strerror(errno)));

    buf_free(&bytes);
    sample_tables_free(&shown);
    if (!summary->samples++)
        summary->first_time_ms = frame.time_ms;
    summary->last_time_ms = frame.time_ms;
    summary->gaps += after_gap;
    return good;
}

/* Where the clock stepped back, the range may be several stretches. */
static bool copy_range(struct cutting *cutting, struct error *error)
{
    struct place place = cutting->first, before = place;

    do {
        const struct sample_tables *sample = unpacker_load(cutting->unpacker, &place, 1);

        if (!sample || place.frame.time_ms < cutting->since_ms || place.frame.time_ms > cutting->until_ms) {
            cutting->summary->gaps++;
            if (!sample)
                break;
            continue;
        }
        bool after_gap = cutting->summary->samples ? frame_index_gap_between(cutting->frames, &before, &place)
                                                   : !place_equal(&place, &cutting->first);

        if (!copy_sample(cutting, sample, &place, after_gap, error))
            return false;
        before = place;
    } while (frame_index_step(cutting->frames, &place, 1) &&
             frame_index_find_between(cutting->frames, cutting->since_ms, cutting->until_ms, &place));
    if (!cutting->summary->samples)
        return error_set(error, "every sample in that range %s", unpacker_complaint(cutting->unpacker));
    return fsync(cutting->fd) == 0 || error_set(error, "%s", strerror(errno));
}

static bool write_cut(struct cutting *cutting, const char *path, const struct config *config,
                      struct error *error)
{
    gid_t group;

    cutting->fd = folder_find_group(config, &group, error) ? folder_create_file(path, group, error) : -1;
    if (cutting->fd < 0)
        return false;
    cutting->unpacker = unpacker_new(cutting->frames);
    cutting->anonymizer = config->anonymize ? anonymizer_new() : NULL;
    cutting->packer = packer_new();
    bool good = copy_range(cutting, error) || error_prefix(error, "%s", path);

    packer_free(cutting->packer);
    anonymizer_free(cutting->anonymizer);
    unpacker_free(cutting->unpacker);
    close(cutting->fd);
    if (!good)
        unlink(path);
    return good;
}

bool cut_recording(const char *path, const char *out_path, const struct config *config,
                   struct cut_summary *summary, struct error *error)
{
    struct cutting cutting = {
        .frames = frame_index_open(path, error), .until_ms = INT64_MAX, .summary = summary};

    *summary = (struct cut_summary){0};
    bool good =
        cutting.frames && find_range(&cutting, config, error) && write_cut(&cutting, out_path, config, error);

    frame_index_free(cutting.frames);
    return good;
}
