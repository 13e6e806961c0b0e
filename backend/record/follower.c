#include "record/follower.h"

#include "record/ring.h"
#include "record/unpacker.h"

#include <stdlib.h>

struct follower {
    struct ring *ring;
    struct frame_index *frames;
    struct unpacker *unpacker;
};

struct follower *follower_new(void)
{
    struct follower *follower = mem_new(1, sizeof(*follower));

    /* It keeps only the frames since the last key frame. */
    follower->ring = ring_new(0, 0);
    follower->frames = frame_index_of_ring(follower->ring);
    follower->unpacker = unpacker_new(follower->frames);
    return follower;
}

void follower_free(struct follower *follower)
{
    if (!follower)
        return;
    unpacker_free(follower->unpacker);
    frame_index_free(follower->frames);
    ring_free(follower->ring);
    free(follower);
}

void follower_add(struct follower *follower, struct cursor *frames)
{
    while (frames->left && !frames->failed) {
        struct frame frame;
        const void *header = cursor_bytes(frames, FRAME_HEADER_SIZE);

        if (!header || !format_read_frame_header(header, &frame) ||
            !cursor_bytes(frames, frame.stored_size) || (!frame_is_key(&frame) && !ring_end(follower->ring)))
            frames->failed = true;
        else
            ring_add(follower->ring, &frame,
                     &(struct buf){(char *)header, .length = FRAME_HEADER_SIZE + frame.stored_size});
    }
}

bool follower_show(struct follower *follower, struct model *model)
{
    struct place last;

    frame_index_refresh(follower->frames);
    const struct sample_tables *sample =
        frame_index_last(follower->frames, &last) ? unpacker_load(follower->unpacker, &last, 1) : NULL;
    if (sample)
        sample_tables_to_model(sample, model);
    return sample != NULL;
}
