/* Recordings on disk: creating them, and naming, listing and pruning those of a folder. Every call blocks. */
#pragma once

#include "config/config.h"

#include <sys/types.h>

struct folder_caps {
    int64_t max_bytes;
    double max_age_seconds, whole_seconds;
};

/* The group that the config lets read recordings, or (gid_t)-1. */
bool folder_find_group(const struct config *config, gid_t *group, struct error *error);
/* At the file's offset. Leaves errno set if it fails. */
bool folder_write_header(int fd);
/* A new file with its header written, or -1. An existing file is refused. */
int folder_create_file(const char *path, gid_t group, struct error *error);

/* Fills an empty list with the paths of a recorder's files, in the order in which they were recorded; in a
 * folder that has none, with those of all *.ftr files. The list owns them. */
bool folder_list(const char *folder, struct vec *paths, struct error *error);
/* The number after that of the newest file. Files are ordered by it, because the clock may step back. */
uint64_t folder_next_number(const char *folder);
/* For the caller to free. */
char *folder_file_path(const char *folder, uint64_t number, int64_t unix_ms);
/* Thins and then removes the oldest files that a recorder made, but never `current`, until the folder is
 * within its caps with `room` bytes to spare. Appends a phrase about each to `removals`, which owns them.
 * Thinning takes seconds: in a hurry it returns false in place of that, and has then removed nothing for its
 * size. */
bool folder_prune(const char *folder, const char *current, const struct folder_caps *caps, int64_t room,
                  bool hurry, struct vec *removals);
