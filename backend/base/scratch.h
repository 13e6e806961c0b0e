/* Many short texts that end together, without an allocation for each. */
#pragma once

#include "base/mem.h"
#include "base/vec.h"

/* Starts as {0}. */
struct scratch {
    struct vec blocks;
    /* What is left of the newest block. */
    char *room;
    size_t room_size;
};

/* The text is good until scratch_free, so it may be an argument of the next. */
const char *scratch_vprintf(struct scratch *scratch, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* Leaves it ready for use. */
void scratch_free(struct scratch *scratch);
