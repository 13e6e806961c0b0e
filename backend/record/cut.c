#include "record/cut.h"

#include "base/file.h"
#include "base/units.h"
#include "record/anonymize.h"
#include "record/folder.h"
#include "record/packer.h"
#include "record/unpacker.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct cutting {
    struct frame_index *frames;
    struct unpacker *unpacker;
    struct anonymizer *anonymizer;
    struct packer *packer;
    struct place first, last;
    int fd;
    struct cut_summary *summary;
};

static bool is_after(const struct place *left, const struct place *right)
{
    return left->segment != right->segment ? left->segment > right->segment
                                           : left->frame.offset > right->frame.offset;
}

static bool find_range(struct cutting *cutting, const struct config *config, struct error *error)
{
    struct frame_index *frames = cutting->frames;
    int64_t since_ms = 0, until_ms = 0;

    if (!frame_index_first(frames, &cutting->first) || !frame_index_last(frames, &cutting->last))
        return error_set(error, "the recording holds no finished sample");
    if ((config->since && !frame_index_parse_time(frames, config->since, &since_ms, error)) ||
        (config->until && !frame_index_parse_time(frames, config->until, &until_ms, error)))
        return false;
    /* Today's 03:17 may be yet to come, where 03:07 has been. The range does not then end yesterday. */
    if (config->since && config->until && until_ms < since_ms && !strpbrk(config->until, "+-"))
        units_parse_time(config->until, since_ms + FRAME_INDEX_DAY_MS - 1, &until_ms, error);
    error_set(error, "no sample is in that range; the recording runs from %s to %s",
              units_time(cutting->first.frame.time_ms).text, units_time(cutting->last.frame.time_ms).text);
    if (config->since && frame_index_at_time(frames, since_ms, &cutting->first) &&
        cutting->first.frame.time_ms < since_ms && !frame_index_step(frames, &cutting->first, 1))
        return false;
    return (!config->until || frame_index_at_time(frames, until_ms, &cutting->last)) &&
           !is_after(&cutting->first, &cutting->last);
}

static bool copy_sample(struct cutting *cutting, const struct sample_tables *sample,
                        const struct place *place, bool after_gap, struct error *error)
{
    struct cut_summary *summary = cutting->summary;
    bool key = !summary->samples || frame_is_key(&place->frame);
    struct frame frame = {.marks = (uint8_t)(place->frame.marks | after_gap << TALLY_GAP),
                          .time_ms = place->frame.time_ms,
                          .position_ms = frame_index_position(cutting->frames, place)};
    struct buf bytes = {0};

    if (cutting->anonymizer)
        sample = anonymizer_apply(cutting->anonymizer, sample, key);
    bool good =
        packer_add(cutting->packer, sample, key, &frame, &bytes, error) &&
        (file_write_all(cutting->fd, bytes.data, bytes.length) || error_set(error, "%s", strerror(errno)));

    buf_free(&bytes);
    if (!summary->samples++)
        summary->first_time_ms = frame.time_ms;
    summary->last_time_ms = frame.time_ms;
    summary->gaps += after_gap;
    return good;
}

static bool copy_range(struct cutting *cutting, struct error *error)
{
    struct place place = cutting->first, before = place;

    do {
        const struct sample_tables *sample = unpacker_load(cutting->unpacker, &place, 1);

        if (!sample || is_after(&place, &cutting->last)) {
            cutting->summary->gaps++;
            break;
        }
        bool after_gap = cutting->summary->samples ? frame_index_gap_between(cutting->frames, &before, &place)
                                                   : !place_equal(&place, &cutting->first);

        if (!copy_sample(cutting, sample, &place, after_gap, error))
            return false;
        before = place;
    } while (is_after(&cutting->last, &place) && frame_index_step(cutting->frames, &place, 1));
    if (!cutting->summary->samples)
        return error_set(error, "every sample in that range is damaged");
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
    struct cutting cutting = {.frames = frame_index_open(path, error), .summary = summary};

    *summary = (struct cut_summary){0};
    bool good =
        cutting.frames && find_range(&cutting, config, error) && write_cut(&cutting, out_path, config, error);

    frame_index_free(cutting.frames);
    return good;
}
