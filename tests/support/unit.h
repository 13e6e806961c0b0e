/* What every unit test includes: cmocka with the headers that it needs first, and small helpers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"

#define assert_contains(text, part) unit_assert_contains(text, part, __FILE__, __LINE__)
void unit_assert_contains(const char *text, const char *part, const char *file, int line);

/* A seeded generator, the same on every machine. */
uint64_t unit_random(uint64_t *state);
/* A path in a scratch folder that is removed at exit. Both last until then. */
const char *unit_path(const char *name);
const char *unit_file(const char *name, const void *bytes, size_t length);
