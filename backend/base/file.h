/* Whole-file reads and writes. They block: call them at start-up or off the loop. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sys/types.h>

/* Appends the file to `out`; one longer than the limit is refused. errno tells why it failed. */
bool file_read(const char *path, size_t limit, struct buf *out, struct error *error);
/* The same for text that people save: drops a byte order mark, and refuses UTF-16 and binary data. */
bool file_read_text(const char *path, size_t limit, struct buf *out, struct error *error);
/* Sets errno on failure. */
bool file_write_all(int fd, const void *bytes, size_t length);
/* Readers see the old content or the new, never a part. */
bool file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct error *error);
/* Like mkdir -p. */
bool file_make_folders(const char *path, mode_t mode, struct error *error);
/* The full path of an executable on PATH, for the caller to free, or NULL. */
char *file_find_program(const char *name);
/* A path beside the running program, for the caller to free. */
char *file_beside_program(const char *relative);
