#include "widgets/menu.h"

#include "term/styled_text.h"

#include <stdlib.h>

void menu_add(struct menu *menu, const void *value, const char *text)
{
    struct menu_entry *entry = mem_new(1, sizeof(*entry));

    entry->text = mem_strdup(text);
    entry->value = value;
    vec_push(&menu->entries, entry);
}

void menu_close(struct menu *menu)
{
    vec_each (struct menu_entry *, entry, &menu->entries)
        free(entry->text);
    vec_free_all(&menu->entries);
    free(menu->title);
    *menu = (struct menu){0};
}

void menu_move(struct menu *menu, int64_t rows)
{
    int64_t last = (int64_t)menu->entries.count - 1, wanted = menu->cursor + rows;

    menu->cursor = (int)(wanted < 0 ? 0 : wanted > last ? last : wanted);
}

const void *menu_value(const struct menu *menu)
{
    return ((const struct menu_entry *)menu->entries.items[menu->cursor])->value;
}

static struct area draw_frame(const struct menu *menu, struct canvas *canvas, struct area area)
{
    int count = (int)menu->entries.count, width = styled_width(menu->title) + 10;
    int height = int_min(count + 2, area.height);
    struct buf title = {0};

    vec_each (const struct menu_entry *, entry, &menu->entries)
        width = int_max(width, styled_width(entry->text));
    width = int_min(width + 6, area.width);
    buf_puts(&title, menu->title);
    if (height < count + 2)
        buf_printf(&title, ", %d of %d", menu->cursor + 1, count);
    area =
        (struct area){area.x + (area.width - width) / 2, area.y + (area.height - height) / 3, width, height};
    area = canvas_box(canvas, area, title.data);
    buf_free(&title);
    return area;
}

void menu_draw(struct menu *menu, struct canvas *canvas, struct area area)
{
    menu->area = area = draw_frame(menu, canvas, area);
    menu->top = int_clamp(menu->top, menu->cursor - area.height + 1, menu->cursor);
    menu->top = int_clamp(menu->top, 0, (int)menu->entries.count - area.height);
    for (int line = 0; line < area.height; line++) {
        const struct menu_entry *entry = menu->entries.items[menu->top + line];

        canvas_text(canvas, area.x + 2, area.y + line, area.width - 2, entry->text);
        if (menu->top + line == menu->cursor) {
            canvas_text(canvas, area.x, area.y + line, 1, "▶");
            canvas_underlay(canvas, area.x - 1, area.y + line, area.width + 2, ROLE_SELECTED);
        }
    }
}

bool menu_click(struct menu *menu, int x, int y)
{
    struct area area = menu->area;

    if (x < area.x || x >= area.x + area.width || y < area.y || y >= area.y + area.height)
        return false;
    menu->cursor = menu->top + y - area.y;
    return true;
}
