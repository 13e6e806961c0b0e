#include "base/scratch.h"

#include <stdio.h>

enum {
    BLOCK_SIZE = 16 * 1024
};

const char *scratch_vprintf(struct scratch *scratch, const char *format, va_list arguments)
{
    va_list again;

    va_copy(again, arguments);
    int length = vsnprintf(scratch->room, scratch->room_size, format, arguments);
    size_t size = length < 0 ? 0 : (size_t)length + 1;

    if (size > scratch->room_size) {
        scratch->room_size = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        scratch->room = mem_resize(NULL, scratch->room_size, 1);
        vec_push(&scratch->blocks, scratch->room);
        vsnprintf(scratch->room, scratch->room_size, format, again);
    }
    va_end(again);
    if (!size)
        return "";
    scratch->room += size;
    scratch->room_size -= size;
    return scratch->room - size;
}

void scratch_free(struct scratch *scratch)
{
    vec_free_all(&scratch->blocks);
    *scratch = (struct scratch){0};
}
