/* Bytes from the keyboard into a text field, and the same bytes as text on a page: no control reaches a cell.
 */
#include "support/fuzz.h"

#include "widgets/field.h"
#include "widgets/page.h"

#include <assert.h>
#include <locale.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct press *presses = mem_new(size + 1, sizeof(*presses));
    struct canvas *canvas = canvas_new(1 + (int)(size % 40), 6);
    char *text = mem_strndup((const char *)data, size);
    struct text_field field = {0};
    size_t count;

    setlocale(LC_CTYPE, size % 2 ? "C.UTF-8" : "C");
    size_t used = input_decode(&(struct input){0}, (const char *)data, size, true, presses, &count);
    assert(used == size && count <= size);
    fuzz_decoded(count > 0);
    for (size_t i = 0; i < count; i++)
        field_press(&field, &presses[i]);
    field_draw(&field, canvas, 0, 5, canvas->width);
    page_draw(text, canvas, (struct area){0, 0, canvas->width, 5}, NULL);
    for (int i = 0; i < canvas->width * canvas->height; i++) {
        uint32_t code = canvas->cells[i].code;

        assert(code == 0 || (code >= ' ' && code < 0x7f) || (code >= 0xa0 && size % 2));
    }
    buf_free(&field.text);
    free(text);
    free(canvas);
    free(presses);
    return 0;
}
