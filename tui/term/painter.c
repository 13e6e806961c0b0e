#include "term/painter.h"

#include "term/curses_buffer.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <unistd.h>

#define PASTE_ON "\033[?2004h"
#define PASTE_OFF "\033[?2004l"
#define MOUSE_ON "\033[?1000h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1000l"

struct look {
    bool ready;
    attr_t attributes;
    short pair;
};

struct painter {
    struct theme theme;
    const char *modes_on, *modes_off;
    struct buf reset;

    struct curses_buffer buffer;
    SCREEN *screen;
    bool entered;
    /* What curses holds; NULL if that is not known. */
    struct canvas *last;
    struct look looks[ROLE_COUNT][ROLE_COUNT];
    short pair_count;
    /* Given to curses since it last wrote. */
    int unsent_cells;
};

static short pair_for(struct painter *painter, struct style style)
{
    if (style.foreground == COLOR_OF_TERMINAL && style.background == COLOR_OF_TERMINAL)
        return 0;
    for (short pair = 1; pair <= painter->pair_count; pair++) {
        short foreground, background;

        pair_content(pair, &foreground, &background);
        if (foreground == style.foreground && background == style.background)
            return pair;
    }
    if (painter->pair_count + 1 >= COLOR_PAIRS)
        return 0;
    init_pair(++painter->pair_count, style.foreground, style.background);
    return painter->pair_count;
}

static const struct look *look_of(struct painter *painter, const struct cell *cell)
{
    struct look *look = &painter->looks[cell->role][cell->under];

    if (!look->ready) {
        struct style style = theme_style(&painter->theme, COLORS, cell->role, cell->under);

        look->ready = true;
        look->pair = pair_for(painter, style);
        look->attributes = (style.flags & STYLE_BOLD ? A_BOLD : 0) | (style.flags & STYLE_DIM ? A_DIM : 0) |
                           (style.flags & STYLE_UNDERLINE ? A_UNDERLINE : 0) |
                           (style.flags & STYLE_REVERSE ? A_REVERSE : 0);
    }
    return look;
}

static void send_cells(struct painter *painter, struct buf *out)
{
    refresh();
    curses_buffer_take(&painter->buffer, out);
    painter->unsent_cells = 0;
}

static void paint_line(struct painter *painter, int y, const struct cell *cells, int width, struct buf *out)
{
    move(y, 0);
    clrtoeol();
    for (int x = 0; x < width; x++) {
        const struct cell *cell = &cells[x];
        const struct look *look = look_of(painter, cell);
        const wchar_t text[] = {(wchar_t)cell->code, (wchar_t)cell->accent, 0};
        cchar_t character;

        if (++painter->unsent_cells > painter->buffer.cell_limit)
            send_cells(painter, out);
        if (!cell->code || (cell->code == ' ' && !cell->accent && !look->attributes && !look->pair))
            continue;
        setcchar(&character, text, look->attributes, look->pair, NULL);
        mvadd_wch(y, x, &character);
    }
}

static bool same_cells(const struct cell *left, const struct cell *right, int count)
{
    for (int i = 0; i < count; i++)
        if (left[i].code != right[i].code || left[i].accent != right[i].accent ||
            left[i].role != right[i].role || left[i].under != right[i].under)
            return false;
    return true;
}

static void open_screen(struct painter *painter)
{
    struct buf unwanted = {0};

    /* The size comes with each frame, never from stale LINES and COLUMNS. Without use_tioctl, curses
     * refuses a terminal type that states no size, such as linux. */
    use_env(FALSE);
    use_tioctl(TRUE);
    painter->screen = newterm(NULL, painter->buffer.stream, stdin);
    if (!painter->screen)
        abort();
    nonl();
    typeahead(-1);
    leaveok(stdscr, TRUE);
    if (has_colors()) {
        start_color();
        use_default_colors();
    }
    /* Until it has been ended once, ncurses flushes at every cursor move. */
    endwin();
    curses_buffer_take(&painter->buffer, &unwanted);
    buf_free(&unwanted);
}

/* The size comes first, since curses sets the terminal's scrolling region from it as it takes over. */
static void start_afresh(struct painter *painter, const struct canvas *frame, struct buf *out)
{
    if (!painter->screen)
        open_screen(painter);
    painter->entered = true;
    resize_term(frame->height, frame->width);
    erase();
    clearok(curscr, TRUE);
    refresh();
    curs_set(0);
    curses_buffer_take(&painter->buffer, out);
    buf_puts(out, painter->modes_on);
}

/* Curses is slow with each cell, so it gets only the lines that changed. */
void painter_paint(struct painter *painter, struct canvas *frame, struct buf *out)
{
    const struct canvas *last = painter->last;
    bool whole = !last || last->width != frame->width || last->height != frame->height;

    if (whole)
        start_afresh(painter, frame, out);
    for (int y = 0, at = 0; y < frame->height; y++, at += frame->width)
        if (whole || !same_cells(&frame->cells[at], &last->cells[at], frame->width))
            paint_line(painter, y, &frame->cells[at], frame->width, out);
    send_cells(painter, out);
    free(painter->last);
    painter->last = frame;
}

void painter_forget(struct painter *painter)
{
    free(painter->last);
    painter->last = NULL;
}

void painter_leave(struct painter *painter, struct buf *out)
{
    if (!painter->entered)
        return;
    painter->entered = false;
    painter_forget(painter);
    buf_puts(out, painter->modes_off);
    endwin();
    curses_buffer_take(&painter->buffer, out);
}

static void add_capability(struct buf *out, const char *name)
{
    const char *sequence = tigetstr(name);

    /* Padding, written $<2>, is an instruction to curses and comes last. */
    if (sequence)
        buf_add(out, sequence, strcspn(sequence, "$"));
}

static bool read_terminfo(struct painter *painter, struct error *error)
{
    const char *name = getenv("TERM"), *no_color = getenv("NO_COLOR");
    int found;

    if (setupterm(NULL, STDOUT_FILENO, &found) != OK)
        return error_set(error, "the terminal type '%s' is unknown here: set TERM, say to xterm",
                         name ? name : "");
    bool usable = tigetstr("cup") != NULL, plain = tigetnum("colors") < 8 || (no_color && *no_color);

    buf_puts(&painter->reset, painter->modes_off);
    add_capability(&painter->reset, "sgr0");
    add_capability(&painter->reset, "cnorm");
    add_capability(&painter->reset, "rmcup");
    del_curterm(cur_term);
    if (!usable)
        return error_set(error, "the terminal type '%s' cannot move its cursor", name ? name : "");
    return !plain || theme_load_built_in(&painter->theme, "monochrome", error);
}

struct painter *painter_new(const struct theme *theme, bool mouse, struct error *error)
{
    struct painter *painter = mem_new(1, sizeof(*painter));

    painter->theme = *theme;
    painter->modes_on = mouse ? PASTE_ON MOUSE_ON : PASTE_ON;
    painter->modes_off = mouse ? MOUSE_OFF PASTE_OFF : PASTE_OFF;
    if (read_terminfo(painter, error) && curses_buffer_open(&painter->buffer, error))
        return painter;
    painter_free(painter);
    return NULL;
}

void painter_free(struct painter *painter)
{
    if (painter->screen)
        delscreen(painter->screen);
    curses_buffer_close(&painter->buffer);
    free(painter->last);
    buf_free(&painter->reset);
    free(painter);
}

const char *painter_reset_sequence(const struct painter *painter)
{
    return painter->reset.data;
}
