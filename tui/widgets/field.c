#include "widgets/field.h"

#include "term/styled_text.h"

#include <stdlib.h>

void field_set(struct text_field *field, const char *text)
{
    buf_truncate(&field->text, 0);
    buf_puts(&field->text, text);
    field->cursor = field->text.length;
    field->overflowed = false;
}

static bool continues_character(const struct text_field *field, size_t at)
{
    return ((uint8_t)buf_text(&field->text)[at] & 0xc0) == 0x80;
}

static size_t character_before(const struct text_field *field, size_t at)
{
    while (at > 0 && continues_character(field, --at))
        continue;
    return at;
}

static size_t character_after(const struct text_field *field, size_t at)
{
    while (at < field->text.length && continues_character(field, ++at))
        continue;
    return at;
}

static size_t word_before(const struct text_field *field, size_t at)
{
    while (at > 0 && field->text.data[at - 1] == ' ')
        at--;
    while (at > 0 && field->text.data[at - 1] != ' ')
        at--;
    return at;
}

/* Puts a character, or with 0 nothing, in place of a range. */
static bool replace(struct text_field *field, size_t start, size_t end, int code)
{
    char *tail = mem_strdup(buf_text(&field->text) + end);

    buf_truncate(&field->text, start);
    if (code)
        styled_add_code(&field->text, (uint32_t)code);
    field->cursor = field->text.length;
    buf_puts(&field->text, tail);
    free(tail);
    field->overflowed &= start == end;
    return code || start < end;
}

static void move_cursor(struct text_field *field, int key)
{
    if (key == PRESS_LEFT)
        field->cursor = character_before(field, field->cursor);
    else if (key == PRESS_RIGHT)
        field->cursor = character_after(field, field->cursor);
    else if (key == PRESS_HOME || key == PRESS_CONTROL('a'))
        field->cursor = 0;
    else if (key == PRESS_END || key == PRESS_CONTROL('e'))
        field->cursor = field->text.length;
}

bool field_press(struct text_field *field, const struct press *press)
{
    size_t at = field->cursor;

    if (press_is_text(press) && field->text.length >= FIELD_LIMIT) {
        field->overflowed = true;
        return true;
    }
    if (press_is_text(press))
        return replace(field, at, at, press_is_printable(press) ? press->key : ' ');
    switch (press->pasted ? 0 : press->key) {
    case PRESS_BACKSPACE:
        return replace(field, character_before(field, at), at, 0);
    case PRESS_DELETE:
        return replace(field, at, character_after(field, at), 0);
    case PRESS_CONTROL('w'):
        return replace(field, word_before(field, at), at, 0);
    case PRESS_CONTROL('k'):
        return replace(field, at, field->text.length, 0);
    case PRESS_CONTROL('u'):
        return replace(field, 0, field->text.length, 0);
    default:
        move_cursor(field, press->pasted ? 0 : press->key);
        return false;
    }
}

void field_draw(const struct text_field *field, struct canvas *canvas, int x, int y, int width)
{
    const char *text = buf_text(&field->text);
    char *head = mem_strndup(text, field->cursor);
    const char *start = head;
    struct glyph glyph = {0};
    int before = styled_width(head);

    while (before > width - 2 && styled_next(&start, &glyph))
        before -= glyph.width;
    canvas_text(canvas, x, y, width, text + (start - head));
    canvas_underlay(canvas, x + before, y, 1, ROLE_BANNER);
    free(head);
}
