/* Reads a node's /proc and /sys, or a copy of them. Paths are printf formats, relative to the root. A file
 * that is missing or unreadable gives NULL, -1 or false. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "programs/agent/collect/peek.h"

#include <sys/stat.h>

struct tree {
    int root_fd;
    /* Files are held open only below this, which leaves room for the others. */
    int held_fd_limit;
    /* A sysroot, where a missing file proves nothing. */
    bool is_copy;
    /* What the last read returned. */
    struct buf text;
    struct peeker peeker;
};

/* NULL is the running system. A root that cannot be opened reads as empty. */
bool tree_open(struct tree *tree, const char *root);
void tree_close(struct tree *tree);

/* The text that these return may be changed, and lasts until the tree's next read. */

/* The whole file, which may hold NULs; its length is in tree->text. */
char *tree_read(struct tree *tree, const char *format, ...) PRINTF_LIKE(2, 3);
/* A file of at most a page, in one read, trimmed. Its length before trimming is in tree->text. */
char *tree_value(struct tree *tree, const char *format, ...) PRINTF_LIKE(2, 3);
/* The last part of a symbolic link's target. */
char *tree_link_name(struct tree *tree, const char *format, ...) PRINTF_LIKE(2, 3);

/* The start of proc/PID/FILE, for a file that needs that process's locks. It gives up after a moment. */
char *tree_peek(struct tree *tree, int pid, const char *file, size_t limit);

/* The decimal or 0x number that the file starts with. */
int64_t tree_number(struct tree *tree, const char *format, ...) PRINTF_LIKE(2, 3);
bool tree_stat(struct tree *tree, struct stat *status, const char *format, ...) PRINTF_LIKE(3, 4);
bool tree_has(struct tree *tree, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends copies of a folder's names, in natural order. */
bool tree_list(struct tree *tree, struct vec *names, const char *format, ...) PRINTF_LIKE(3, 4);

/* A file that is read in every sample stays open, which saves most of the cost. Starts as {0}. */
struct held_file {
    int fd;
    /* An ordinary file may be replaced, unlike the kernel's own. */
    bool open, replaceable;
    /* The last read found no such file. */
    bool missing;
};

char *tree_held_value(struct tree *tree, struct held_file *file, const char *format, ...) PRINTF_LIKE(3, 4);
char *tree_held_read(struct tree *tree, struct held_file *file, const char *path);
void held_file_close(struct held_file *file);

/* In text such as /proc/meminfo: what follows the label on the line that starts with it, past any blanks and
 * colon. The text may be NULL. */
const char *label_find(const char *text, const char *label);
int64_t label_number(const char *text, const char *label);
/* The rest of that line, for the caller to free. */
char *label_copy(const char *text, const char *label);
/* The number that the text starts with, or -1. */
int64_t leading_number(const char *text);
