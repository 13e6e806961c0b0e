#include "term/canvas.h"

#include "term/styled_text.h"

struct canvas *canvas_new(int width, int height)
{
    size_t count = (size_t)width * (size_t)height;
    struct canvas *canvas = mem_new(1, sizeof(*canvas) + count * sizeof(struct cell));

    canvas->width = width;
    canvas->height = height;
    for (size_t i = 0; i < count; i++)
        canvas->cells[i].code = ' ';
    return canvas;
}

static struct cell *cell_at(struct canvas *canvas, int x, int y)
{
    if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
        return NULL;
    return &canvas->cells[y * canvas->width + x];
}

/* Returns the glyph's first cell. Half of a wide character is never left behind. */
static struct cell *put_glyph(struct canvas *canvas, int x, int y, const struct glyph *glyph)
{
    struct cell *first = cell_at(canvas, x, y), *after = cell_at(canvas, x + glyph->width, y);

    if (!first || !cell_at(canvas, x + glyph->width - 1, y))
        return NULL;
    if (!first->code)
        first[-1].code = ' ';
    if (after && !after->code)
        after->code = ' ';
    first[glyph->width - 1] = (struct cell){.role = (uint8_t)glyph->role};
    *first = (struct cell){.code = glyph->code, .role = (uint8_t)glyph->role};
    return first;
}

void canvas_text(struct canvas *canvas, int x, int y, int width, const char *text)
{
    width = int_min(width, canvas->width - x);
    if (width <= 0)
        return;

    bool cut = styled_width(text) > width;
    int end = x + width - cut;
    struct glyph glyph = {0};
    struct cell *last = NULL;

    while (styled_next(&text, &glyph) && x + glyph.width <= end) {
        if (glyph.width > 0)
            last = put_glyph(canvas, x, y, &glyph);
        else if (last)
            last->accent = glyph.code;
        x += glyph.width;
    }
    const char *ellipsis = "…";
    if (cut && styled_next(&ellipsis, &glyph))
        put_glyph(canvas, x, y, &glyph);
}

void canvas_text_right(struct canvas *canvas, int x, int y, int width, const char *text)
{
    int slack = int_max(0, width - styled_width(text));

    canvas_text(canvas, x + slack, y, width - slack, text);
}

void canvas_fill(struct canvas *canvas, struct area area, const char *text)
{
    struct glyph glyph = {0};

    styled_next(&text, &glyph);
    for (int y = area.y; y < area.y + area.height; y++)
        for (int x = area.x; x < area.x + area.width; x++)
            put_glyph(canvas, x, y, &glyph);
}

void canvas_underlay(struct canvas *canvas, int x, int y, int width, enum role under)
{
    for (int i = 0; i < width; i++) {
        struct cell *cell = cell_at(canvas, x + i, y);
        if (cell)
            cell->under = (uint8_t)under;
    }
}

void canvas_fade(struct canvas *canvas, struct area area)
{
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int x = area.x; x < area.x + area.width; x++) {
            struct cell *cell = cell_at(canvas, x, y);
            if (cell)
                *cell = (struct cell){cell->code, cell->accent, ROLE_BORDER, ROLE_TEXT};
        }
    }
}

void canvas_rule(struct canvas *canvas, int x, int y, int width)
{
    struct buf text = {0};

    styled_text(&text, ROLE_BORDER, "─");
    canvas_fill(canvas, (struct area){x, y, width, 1}, text.data);
    buf_free(&text);
}

struct area canvas_box(struct canvas *canvas, struct area area, const char *title)
{
    int right = area.x + area.width - 1, bottom = area.y + area.height - 1;
    struct buf text = {0};

    canvas_fill(canvas, (struct area){area.x - 1, area.y, area.width + 2, area.height}, " ");
    canvas_fill(canvas, (struct area){area.x, area.y, area.width, 1}, "─");
    canvas_fill(canvas, (struct area){area.x, bottom, area.width, 1}, "─");
    canvas_fill(canvas, (struct area){area.x, area.y, 1, area.height}, "│");
    canvas_fill(canvas, (struct area){right, area.y, 1, area.height}, "│");
    canvas_text(canvas, area.x, area.y, 1, "┌");
    canvas_text(canvas, right, area.y, 1, "┐");
    canvas_text(canvas, area.x, bottom, 1, "└");
    canvas_text(canvas, right, bottom, 1, "┘");
    styled_printf(&text, ROLE_TITLE, " %s ", title);
    canvas_text(canvas, area.x + 1, area.y, area.width - 2, text.data);
    buf_free(&text);
    return (struct area){area.x + 2, area.y + 1, int_max(0, area.width - 4), int_max(0, area.height - 2)};
}

struct area area_take_top(struct area *area, int rows)
{
    struct area taken = *area;

    taken.height = int_clamp(rows, 0, area->height);
    area->y += taken.height;
    area->height -= taken.height;
    return taken;
}

struct area area_take_bottom(struct area *area, int rows)
{
    struct area taken = *area;

    taken.height = int_clamp(rows, 0, area->height);
    area->height -= taken.height;
    taken.y = area->y + area->height;
    return taken;
}
