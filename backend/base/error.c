#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* Formats apart from the error, whose own text may be an argument, and keeps errno for the caller. */
static PRINTF_LIKE(3, 0) void compose(struct error *error, bool keep_old, const char *format,
                                      va_list arguments)
{
    int saved_errno = errno;
    char *head = mem_vprintf(format, arguments);
    char *whole = keep_old ? mem_printf("%s: %s", head, error->text) : NULL;

    snprintf(error->text, sizeof(error->text), "%s", whole ? whole : head);
    free(head);
    free(whole);
    errno = saved_errno;
}

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, false, format, arguments);
    va_end(arguments);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, true, format, arguments);
    va_end(arguments);
    return false;
}
