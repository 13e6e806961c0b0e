#include "term/painter.h"

#include "base/file.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <time.h>
#include <unistd.h>

#define PASTE_ON "\033[?2004h"
#define PASTE_OFF "\033[?2004l"
#define MOUSE_ON "\033[?1000h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1000l"

enum {
    LEAVE_WAIT_SECONDS = 1
};

struct look {
    bool ready;
    attr_t attributes;
    short pair;
};

/* What the loop asks for. */
struct orders {
    bool wanted, refresh, quit;
    struct canvas *frame;
    struct buf sequences;
};

struct painter {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock. */
    struct orders orders;
    bool holding;

    /* Fixed before the thread starts. */
    struct theme theme;
    const char *modes_on, *modes_off;
    struct buf reset;

    /* The thread's own. */
    SCREEN *screen;
    /* What curses holds; NULL if that is not known. */
    struct canvas *last;
    struct look looks[ROLE_COUNT][ROLE_COUNT];
    short pair_count;
};

static void write_sequence(const char *sequence)
{
    file_write_all(STDOUT_FILENO, sequence, strlen(sequence));
}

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

static void paint_line(struct painter *painter, int y, const struct cell *cells, int width)
{
    move(y, 0);
    clrtoeol();
    for (int x = 0; x < width; x++) {
        const struct cell *cell = &cells[x];
        const struct look *look = look_of(painter, cell);
        const wchar_t text[] = {(wchar_t)cell->code, (wchar_t)cell->accent, 0};
        cchar_t character;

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

/* Takes the frame. Curses is slow with each cell, so it gets only the lines that changed. */
static void paint(struct painter *painter, struct canvas *frame)
{
    const struct canvas *last = painter->last;
    bool resized = frame->height != LINES || frame->width != COLS;

    if (resized) {
        resize_term(frame->height, frame->width);
        clearok(curscr, TRUE);
    }
    for (int y = 0, at = 0; y < frame->height; y++, at += frame->width)
        if (resized || !last || !same_cells(&frame->cells[at], &last->cells[at], frame->width))
            paint_line(painter, y, &frame->cells[at], frame->width);
    refresh();
    free(painter->last);
    painter->last = frame;
}

static void open_screen(struct painter *painter)
{
    /* The size comes from the terminal, never from stale LINES and COLUMNS. */
    use_env(FALSE);
    use_tioctl(TRUE);
    painter->screen = newterm(NULL, stdout, stdin);
    if (!painter->screen)
        abort();
    raw();
    noecho();
    nonl();
    typeahead(-1);
    leaveok(stdscr, TRUE);
    if (has_colors()) {
        start_color();
        use_default_colors();
    }
    /* Until it has been ended once, ncurses flushes at every cursor move: some fifty writes for a frame, each
     * of which wakes the terminal. */
    endwin();
}

static void take_terminal(struct painter *painter)
{
    if (!painter->screen)
        open_screen(painter);
    /* Curses may take a new size as it comes back. */
    free(painter->last);
    painter->last = NULL;
    reset_prog_mode();
    clearok(curscr, TRUE);
    refresh();
    curs_set(0);
    write_sequence(painter->modes_on);
}

/* Takes the frame. */
static void carry_out(struct painter *painter, const struct orders *orders, bool held)
{
    if (!orders->wanted) {
        if (held) {
            write_sequence(painter->modes_off);
            endwin();
        }
        free(orders->frame);
        return;
    }
    if (!held || orders->refresh)
        take_terminal(painter);
    write_sequence(buf_text(&orders->sequences));
    if (orders->frame)
        paint(painter, orders->frame);
}

static bool has_work(const struct painter *painter)
{
    const struct orders *orders = &painter->orders;

    return orders->wanted != painter->holding || orders->refresh || orders->frame || orders->sequences.length;
}

static void *run_painter(void *context)
{
    struct painter *painter = context;

    pthread_mutex_lock(&painter->lock);
    while (!painter->orders.quit) {
        if (!has_work(painter)) {
            pthread_cond_wait(&painter->changed, &painter->lock);
            continue;
        }
        struct orders orders = painter->orders;
        bool held = painter->holding;

        painter->orders = (struct orders){.wanted = orders.wanted};
        painter->holding = held || orders.wanted;
        pthread_mutex_unlock(&painter->lock);
        carry_out(painter, &orders, held);
        buf_free(&orders.sequences);
        pthread_mutex_lock(&painter->lock);
        painter->holding = orders.wanted;
        pthread_cond_broadcast(&painter->changed);
    }
    pthread_mutex_unlock(&painter->lock);
    return NULL;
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

/* Signals sent to the process are the loop's; the thread keeps only its own faults and job control. */
static bool start_thread(struct painter *painter, struct error *error)
{
    static const int own[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTTOU};
    sigset_t blocked, before;

    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        sigdelset(&blocked, own[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(&painter->thread, NULL, run_painter, painter);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failure || error_set(error, "cannot start a thread: %s", strerror(failure));
}

struct painter *painter_new(const struct theme *theme, bool mouse, struct error *error)
{
    struct painter *painter = mem_new(1, sizeof(*painter));
    pthread_condattr_t monotonic;

    painter->theme = *theme;
    painter->modes_on = mouse ? PASTE_ON MOUSE_ON : PASTE_ON;
    painter->modes_off = mouse ? MOUSE_OFF PASTE_OFF : PASTE_OFF;
    pthread_mutex_init(&painter->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&painter->changed, &monotonic);
    if (read_terminfo(painter, error) && start_thread(painter, error))
        return painter;
    buf_free(&painter->reset);
    free(painter);
    return NULL;
}

/* Unlocking first spares the thread from waking only to sleep on the lock. */
static void unlock_and_wake(struct painter *painter)
{
    pthread_mutex_unlock(&painter->lock);
    pthread_cond_broadcast(&painter->changed);
}

void painter_free(struct painter *painter)
{
    pthread_mutex_lock(&painter->lock);
    bool stuck = painter->holding;
    painter->orders.quit = true;
    unlock_and_wake(painter);
    if (stuck) {
        pthread_detach(painter->thread);
        return;
    }
    pthread_join(painter->thread, NULL);
    if (painter->screen)
        delscreen(painter->screen);
    free(painter->last);
    free(painter->orders.frame);
    buf_free(&painter->orders.sequences);
    buf_free(&painter->reset);
    free(painter);
}

void painter_enter(struct painter *painter)
{
    pthread_mutex_lock(&painter->lock);
    painter->orders.wanted = painter->orders.refresh = true;
    unlock_and_wake(painter);
}

bool painter_leave(struct painter *painter)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += LEAVE_WAIT_SECONDS;
    pthread_mutex_lock(&painter->lock);
    painter->orders.wanted = false;
    pthread_cond_broadcast(&painter->changed);
    while (painter->holding && pthread_cond_timedwait(&painter->changed, &painter->lock, &deadline) == 0)
        continue;
    bool left = !painter->holding;
    pthread_mutex_unlock(&painter->lock);
    return left;
}

void painter_show(struct painter *painter, struct canvas *canvas)
{
    pthread_mutex_lock(&painter->lock);
    free(painter->orders.frame);
    painter->orders.frame = canvas;
    unlock_and_wake(painter);
}

void painter_send(struct painter *painter, const char *sequence)
{
    pthread_mutex_lock(&painter->lock);
    buf_puts(&painter->orders.sequences, sequence);
    unlock_and_wake(painter);
}

const char *painter_reset_sequence(const struct painter *painter)
{
    return painter->reset.data;
}
