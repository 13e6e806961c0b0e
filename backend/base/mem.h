/* Allocation that never returns NULL: out of memory aborts. The caller frees the result with free(). */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define UNUSED __attribute__((unused))
/* For a function that only prefetches. Unless it is inlined first, gcc finds no effect in it and drops the
 * call. */
#define PREFETCHER inline __attribute__((always_inline))

/* Zeroed. */
void *mem_new(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* NULL gives NULL. */
char *mem_strdup(const char *text);
char *mem_strndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *mem_vprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0) __attribute__((returns_nonnull));
/* The same for the `...` of the function that it stands in. */
#define mem_format_arguments(format)                   \
    __extension__({                                    \
        va_list arguments_;                            \
        va_start(arguments_, format);                  \
        char *text_ = mem_vprintf(format, arguments_); \
        va_end(arguments_);                            \
        text_;                                         \
    })
/* Frees *slot and puts a copy of text, which may be NULL, in its place. */
void mem_replace(char **slot, const char *text);
