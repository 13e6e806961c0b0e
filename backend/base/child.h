/* Child processes on the loop. No shell is involved; each child gets a session of its own, so it has no
 * terminal to prompt on. Callbacks never run inside the call that starts or stops a child. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

#include <uv.h>

struct child;

struct child_exit {
    /* -1 if it did not start or was killed. */
    int status;
    bool started, timed_out, overflowed;
    /* All of stdout, unless on_output took it. */
    const char *output;
    size_t output_length;
    /* The last few kilobytes of stderr. */
    const char *errors;
    /* NULL after status 0; else one clean line, such as "sinfo: no answer in 10 seconds". */
    const char *failure;
};

struct child_options {
    /* Strings; the first is looked up on PATH. Copied, like all the options. */
    const struct vec *argv;
    /* NULL, or a NULL-terminated list: "NAME=value" sets a variable, "NAME" removes it. */
    const char *const *environment;
    /* Zero for none. */
    double timeout_seconds;
    /* It is killed once it has written more than this to stderr. Zero for no limit. */
    size_t errors_limit_bytes;
    /* Without it stdin is /dev/null. */
    bool writable;
    /* Optional: takes stdout as it comes. Otherwise up to 256 MiB is collected. */
    void (*on_output)(void *context, const char *bytes, size_t length);
    /* Called once, after the last output, even if the child could not start. The child is freed afterwards.
     */
    void (*on_exit)(void *context, const struct child_exit *exit);
    void *context;
};

struct child *child_start(uv_loop_t *loop, const struct child_options *options);
/* Queues a copy. A failed write shows as the child's exit. */
void child_write(struct child *child, const void *bytes, size_t length);
/* Closes stdin once the queue is written. */
void child_end_input(struct child *child);
/* Gives up the child: no more callbacks. Closes its stdin, and after the grace sends its process group TERM,
 * then KILL. May be called from on_output, but not in or after on_exit. */
void child_stop(struct child *child, double grace_seconds);
