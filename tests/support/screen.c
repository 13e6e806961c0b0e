#include "support/screen.h"

#include "term/styled_text.h"

void canvas_add_plain(const struct canvas *canvas, struct buf *out)
{
    for (int y = 0; y < canvas->height; y++) {
        const struct cell *row = &canvas->cells[y * canvas->width];
        int end = canvas->width;

        while (end > 0 && row[end - 1].code == ' ')
            end--;
        for (int x = 0; x < end; x++) {
            if (row[x].code)
                styled_add_code(out, row[x].code);
            if (row[x].accent)
                styled_add_code(out, row[x].accent);
        }
        buf_puts(out, "\n");
    }
}
