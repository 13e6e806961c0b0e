/* Strings: making untrusted text safe, comparing, splitting, quoting and parsing. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

/* Appends valid UTF-8 with no control or direction-changing character. A tab or a line end becomes a space,
 * and any other offender '?'. */
void text_add_clean(struct buf *out, const char *text, size_t length);
bool text_is_clean(const char *text);
/* The longest length up to `limit` that does not cut a character. */
size_t text_cut_length(const char *text, size_t limit);

/* node2 sorts before node10. Zero only for equal strings. */
int text_compare_natural(const char *left, const char *right);
/* NULL equals only NULL. */
bool text_equal(const char *left, const char *right);
bool text_starts_with(const char *text, const char *prefix);
/* The candidate that a mistyped word most likely meant, or NULL if the list is empty. */
const char *text_nearest(const char *word, const struct vec *candidates);

/* In place. */
char *text_trim(char *text);
/* Ends the next line of *rest in place, at LF, CRLF or CR, and moves on. NULL after the last. */
char *text_next_line(char **rest);
/* Splits at spaces, honouring quotes and backslashes as a shell does, with no expansion. `words` owns them.
 */
bool text_split_words(const char *text, struct vec *words, struct error *error);
/* Appends one word, quoted if a POSIX shell would need that. */
void text_add_quoted(struct buf *out, const char *word);
/* Appends a list of strings as a command line. */
void text_add_command(struct buf *out, const struct vec *words);
/* Breaks lines between words at `width` bytes, and starts each line after the first with `indent`. */
void text_add_wrapped(struct buf *out, const char *text, size_t width, const char *indent);

/* The whole string must be one number. Base 0 is not offered: 010 is ten. Hex may start with 0x. */
bool text_to_int(const char *text, int64_t *value);
bool text_to_uint(const char *text, int base, uint64_t *value);
bool text_to_real(const char *text, double *value);
