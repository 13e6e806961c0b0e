/* A disk that stalls or fails. The fdatasync below is a stand-in for it, which the linker prefers to the C
 * library's. */
#include "support/unit.h"

#include "record/frame_index.h"
#include "record/writer.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PAYLOAD_SIZE = 1 << 20,
    AMPLE_MS = 120000,
};

static atomic_bool stall_next, fail_next;
static atomic_int syncs_before_stall;
static sem_t stalled, released;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fdatasync(int fd UNUSED)
{
    if (atomic_exchange(&fail_next, false)) {
        errno = ENOSPC;
        return -1;
    }
    if (syncs_before_stall) {
        syncs_before_stall--;
    } else if (atomic_exchange(&stall_next, false)) {
        sem_post(&stalled);
        sem_wait(&released);
    }
    return 0;
}

/* The writer does not look into payloads. */
static bool add_frame(struct writer *writer, struct frame *frame, bool key, uint32_t size)
{
    struct buf bytes = {0};
    char *payload = mem_new(size, 1);

    frame->sequence++;
    frame->key_sequence = key ? frame->sequence : frame->key_sequence;
    frame->time_ms = frame->position_ms = frame->sequence;
    frame->stored_size = size;
    format_write_frame_header(frame, &bytes);
    buf_add(&bytes, payload, size);
    bool queued = writer_add(writer, frame, &bytes);

    buf_free(&bytes);
    free(payload);
    return queued;
}

/* The config is gone before the writer is, as it would be for one that is left behind. */
static struct writer *stalled_writer(const char *name, struct frame *frame)
{
    struct config *config = config_new();
    struct error error;
    struct writer *writer = writer_new(unit_path(name), config, 0, &error);

    config_free(config);
    assert_non_null(writer);
    stall_next = true;
    assert_true(add_frame(writer, frame, true, 10));
    sem_wait(&stalled);
    return writer;
}

static void a_stall_drops_frames_and_recording_resumes_at_a_key_frame(void **state UNUSED)
{
    struct frame frame = {0};
    struct writer *writer = stalled_writer("stall.ftr", &frame);
    struct error error;
    struct place before, last;

    for (int i = 0; i < 64; i++)
        assert_true(add_frame(writer, &frame, false, PAYLOAD_SIZE));
    assert_false(add_frame(writer, &frame, true, 10));
    assert_false(writer_wants_key(writer, 0));
    sem_post(&released);
    while (!writer_wants_key(writer, 0)) {
        assert_false(add_frame(writer, &frame, false, 10));
        usleep(1000);
    }
    assert_true(add_frame(writer, &frame, true, 10));
    assert_true(writer_free(writer, AMPLE_MS, &error));
    struct frame_index *frames = frame_index_open(unit_path("stall.ftr"), &error);

    assert_true(frame_index_last(frames, &last));
    assert_int_equal(last.frame.key_sequence, frame.sequence);
    before = last;
    assert_true(frame_index_step(frames, &before, -1));
    assert_int_equal(before.frame.sequence, 65);
    assert_true(frame_index_gap_between(frames, &before, &last));
    frame_index_free(frames);
}

static void closing_gives_up_on_a_disk_that_hangs(void **state UNUSED)
{
    struct frame frame = {0};
    struct error error;

    assert_false(writer_free(stalled_writer("hang.ftr", &frame), 20, &error));
    assert_contains(error.text, "hang.ftr: the disk has not answered");
}

static void a_failure_is_told_even_if_it_is_over(void **state UNUSED)
{
    struct frame frame = {0};
    struct writer *writer = stalled_writer("brief.ftr", &frame);
    struct error error;

    for (int i = 0; i < 3; i++)
        assert_true(add_frame(writer, &frame, true, 10));
    /* The first fails, the second is written, and the third stalls. */
    fail_next = true;
    syncs_before_stall = 1;
    stall_next = true;
    sem_post(&released);
    sem_wait(&stalled);
    assert_true(writer_failed(writer, &error));
    assert_contains(error.text, "No space left");
    assert_false(writer_failed(writer, &error));
    sem_post(&released);
    assert_true(writer_free(writer, AMPLE_MS, &error));
}

/* To make room, an admin may well remove or empty the very file that is being written. */
static void check_resuming_after(int (*make_room)(const char *path), const char *name)
{
    struct frame frame = {0};
    struct writer *writer = stalled_writer(name, &frame);
    struct error error;
    struct place first;

    assert_true(add_frame(writer, &frame, false, PAYLOAD_SIZE));
    assert_true(add_frame(writer, &frame, true, 10));
    fail_next = true;
    sem_post(&released);
    while (!writer_failed(writer, &error))
        usleep(1000);
    assert_int_equal(make_room(unit_path(name)), 0);
    assert_true(add_frame(writer, &frame, true, 10));
    assert_true(writer_free(writer, AMPLE_MS, &error));
    struct frame_index *frames = frame_index_open(unit_path(name), &error);

    assert_non_null(frames);
    assert_true(frame_index_first(frames, &first));
    assert_int_equal(first.frame.sequence, frame.sequence);
    assert_int_equal(first.frame.offset, FILE_HEADER_SIZE);
    frame_index_free(frames);
}

static void a_file_that_was_removed_to_make_room_is_made_again(void **state UNUSED)
{
    check_resuming_after(unlink, "removed.ftr");
}

static int empty_file(const char *path)
{
    return truncate(path, 0);
}

static void a_file_that_was_emptied_to_make_room_starts_again(void **state UNUSED)
{
    check_resuming_after(empty_file, "emptied.ftr");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stall_drops_frames_and_recording_resumes_at_a_key_frame),
        cmocka_unit_test(a_failure_is_told_even_if_it_is_over),
        cmocka_unit_test(a_file_that_was_removed_to_make_room_is_made_again),
        cmocka_unit_test(a_file_that_was_emptied_to_make_room_starts_again),
        cmocka_unit_test(closing_gives_up_on_a_disk_that_hangs),
    };

    sem_init(&stalled, 0, 0);
    sem_init(&released, 0, 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
