/* Files in the state folder, which a group of admins may share. Each is eight bytes of magic, a 32-bit
 * version, a 64-bit FNV-1a checksum of the payload, and the payload. Everything here blocks. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct state_format {
    char magic[9];
    uint32_t version;
};

enum state_result {
    STATE_READ,
    STATE_MISSING,
    STATE_DAMAGED,
    /* It cannot be read, or is of a later version: leave it alone. */
    STATE_FAILED,
};

/* Reads the format's version or an earlier one, and says which if `version` is given. The last two results
 * set the error. */
enum state_result state_file_read(const char *path, const struct state_format *format, struct buf *payload,
                                  uint32_t *version, struct error *error);
/* Makes the folder if need be. The file is open to the folder's group if that may write there. */
bool state_file_write(const char *path, const struct state_format *format, const struct buf *payload,
                      struct error *error);
/* Locks PATH.lock, waiting a few seconds at most. Returns a descriptor to close, or -1. */
int state_file_lock(const char *path, struct error *error);

uint64_t state_checksum(const void *bytes, size_t length);
