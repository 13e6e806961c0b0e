#include "record/thin.h"

#include "base/file.h"
#include "base/guid_table.h"
#include "base/map.h"
#include "base/text.h"
#include "model/schema.h"
#include "record/codec.h"
#include "record/frame_index.h"
#include "record/packer.h"
#include "record/unpacker.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WHOLE_STEP_MS = 300000
};

struct thinning {
    struct frame_index *frames;
    struct unpacker *summaries, *wholes;
    struct packer *packer;
    struct buf out;
    struct frame last, last_key;
    uint32_t added_gaps;
    int64_t ended_ms;
    /* From a table and the hash of a row's key to its place, from 1, in `ids`; both of the last frame
     * written. */
    struct guid_table places;
    uint64_t *ids, last_id;
};

static uint64_t hash_key(const struct sample_table *table, size_t row)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < table->columns.count && ((struct sample_column *)table->columns.items[i])->key;
         i++) {
        const struct sample_column *column = table->columns.items[i];
        union datum value = column->values[row];

        hash = !sample_column_is_text(column) ? map_hash_number(hash, value.number)
                                              : map_hash_text(hash, value.text ? value.text->plain : "");
    }
    return hash;
}

/* A reader numbers rows anew at each key frame. With the numbers that they had, only their changes are
 * stored. */
static void renumber_summary(struct thinning *thinning, struct sample_tables *shown, size_t tables)
{
    struct guid_table places = {0};
    size_t rows = 0;

    vec_each (const struct sample_table *, table, &shown->tables)
        rows += table_at < tables ? table->rows : 0;

    uint64_t *ids = mem_new(rows, sizeof(*ids)), *id = ids;

    for (unsigned i = 0; i < tables && i < shown->tables.count; i++) {
        struct sample_table *table = shown->tables.items[i];

        table->ids = id;
        for (size_t row = 0; row < table->rows; row++, id++) {
            uint64_t hash = hash_key(table, row);
            const uint64_t *known = guid_table_get(&thinning->places, hash, i);

            *id = known ? *known : ++thinning->last_id;
            if (!guid_table_get(&places, hash, i))
                guid_table_add(&places, hash, i, id);
        }
    }
    guid_table_free(&thinning->places);
    free(thinning->ids);
    thinning->places = places;
    thinning->ids = ids;
}

static bool write_frame(struct thinning *thinning, const struct sample_tables *sample, struct frame frame,
                        bool whole)
{
    size_t summary = codec_summary_tables(sample);
    struct sample_table *views = mem_new(sample->tables.count, sizeof(*views));
    struct sample_tables shown = {0};

    for (size_t i = 0; i < (whole ? sample->tables.count : summary); i++) {
        views[i] = *(struct sample_table *)sample->tables.items[i];
        vec_push(&shown.tables, &views[i]);
    }
    renumber_summary(thinning, &shown, summary);
    /* Key frames keep their numbers, so that the file still joins its neighbours. */
    frame.sequence = whole ? frame.sequence : thinning->last.sequence + 1;
    frame.key_sequence = whole ? frame.sequence : thinning->last.key_sequence;
    frame.marks |= MARK_THINNED;
    frame.tallies[TALLY_GAP] += thinning->added_gaps;

    bool good = packer_add_numbered(thinning->packer, &shown, &frame, &thinning->out);

    thinning->last = frame;
    thinning->last_key = whole ? frame : thinning->last_key;
    vec_free(&shown.tables);
    free(views);
    return good;
}

/* When the end of a job was last learnt. */
static int64_t latest_ending_ms(const struct sample_tables *sample)
{
    int64_t latest_ms = 0;

    vec_each (const struct sample_table *, table, &sample->tables) {
        if (!text_equal(table->name, kind_table[KIND_ENDED].id))
            continue;
        vec_each (const struct sample_column *, column, &table->columns)
            if (text_equal(column->name, field_table[ENDED_NOTICED].name) && !sample_column_is_text(column))
                for (size_t row = 0; row < table->rows; row++)
                    latest_ms = (int64_t)column->values[row].number > latest_ms
                                    ? (int64_t)column->values[row].number
                                    : latest_ms;
    }
    return latest_ms;
}

static bool breaks_off(const struct frame_index *frames, const struct place *before,
                       const struct place *after)
{
    return !before || !after || frame_index_gap_between(frames, before, after) ||
           after->frame.epoch_sequence != before->frame.epoch_sequence;
}

/* `before` and `after` are NULL at the file's ends. The frame before an event stays too: it has the last word
 * of a finding that closes. */
static bool thin_frame(struct thinning *thinning, const struct place *before, const struct place *place,
                       const struct place *after)
{
    struct frame frame = place->frame;
    struct place loaded = *place;
    bool whole = breaks_off(thinning->frames, before, place) || breaks_off(thinning->frames, place, after) ||
                 (frame_is_key(&frame) &&
                  frame.position_ms - thinning->last_key.position_ms >= WHOLE_STEP_MS - THINNED_STEP_MS);
    const struct sample_tables *sample =
        unpacker_load(whole ? thinning->wholes : thinning->summaries, &loaded, 1);

    if (!sample || !place_equal(&loaded, place))
        return false;

    int64_t ended_ms = latest_ending_ms(sample);
    bool kept = whole || frame.marks || after->frame.marks || ended_ms != thinning->ended_ms ||
                after->frame.time_ms - thinning->last.time_ms > THINNED_STEP_MS;

    thinning->ended_ms = ended_ms;
    if (before && frame_index_gap_between(thinning->frames, before, place) &&
        !(frame.marks >> TALLY_GAP & 1)) {
        frame.marks |= 1U << TALLY_GAP;
        thinning->added_gaps++;
    }
    return !kept || write_frame(thinning, sample, frame, whole);
}

static bool thin_frames(struct thinning *thinning)
{
    struct place before, place, after;
    bool good = frame_index_first(thinning->frames, &place), more = good;

    format_write_file_header(&thinning->out);
    for (bool first = true; good && more; first = false) {
        after = place;
        more = frame_index_step(thinning->frames, &after, 1);
        good = thin_frame(thinning, first ? NULL : &before, &place, more ? &after : NULL);
        before = place;
        place = after;
    }
    return good;
}

/* The new file has the old one's owner, mode and time. A kill leaves at most a scrap, which the next try
 * removes. */
static bool replace_file(const char *path, const struct stat *old, const struct buf *bytes)
{
    char *scrap =
        mem_printf("%.*s.thinning", (int)(strrchr(path, '/') ? strrchr(path, '/') + 1 - path : 0), path);

    unlink(scrap);

    int fd = open(scrap, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool good = fd >= 0 && fchown(fd, old->st_uid, old->st_gid) == 0 &&
                fchmod(fd, old->st_mode & 0777) == 0 && file_write_all(fd, bytes->data, bytes->length) &&
                futimens(fd, (struct timespec[]){old->st_atim, old->st_mtim}) == 0 && fsync(fd) == 0 &&
                rename(scrap, path) == 0;

    if (fd >= 0)
        close(fd);
    if (!good)
        unlink(scrap);
    free(scrap);
    return good;
}

bool thin_is_possible(const char *path)
{
    char start[FILE_HEADER_SIZE + FRAME_HEADER_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    uint32_t version = 0;
    struct frame first;
    bool possible = fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
                    format_read_file_header(start, sizeof(start), &version) == FILE_RECORDING &&
                    version > 1 && format_read_frame_header(start + FILE_HEADER_SIZE, &first) &&
                    !(first.marks & MARK_THINNED);

    if (fd >= 0)
        close(fd);
    return possible;
}

int64_t thin_file(const char *path)
{
    struct error error;
    struct thinning thinning = {.frames = frame_index_open(path, &error)};
    struct stat old;
    int64_t size = -1;

    if (!thinning.frames)
        return size;
    thinning.summaries = unpacker_of_summaries(thinning.frames);
    thinning.wholes = unpacker_new(thinning.frames);
    thinning.packer = packer_new();
    if (stat(path, &old) == 0 && thin_frames(&thinning) && (off_t)thinning.out.length < old.st_size &&
        replace_file(path, &old, &thinning.out))
        size = (int64_t)thinning.out.length;
    guid_table_free(&thinning.places);
    free(thinning.ids);
    buf_free(&thinning.out);
    packer_free(thinning.packer);
    unpacker_free(thinning.wholes);
    unpacker_free(thinning.summaries);
    frame_index_free(thinning.frames);
    return size;
}
