/* An error as a value: a sentence that names the cause. It lives on the caller's stack. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

struct error {
    char text[1024];
};

/* Both return false, so that a failing function can end with `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "context: " before the text. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
