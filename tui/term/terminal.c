#include "term/terminal.h"

#include "term/keyboard.h"
#include "term/painter.h"
#include "term/rescue.h"
#include "term/tty_queue.h"

#include <locale.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    SIZE_LIMIT = 2000,
};

static const int signal_numbers[] = {SIGTSTP, SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGCONT};

struct terminal {
    struct painter *painter;
    struct terminal_client client;
    struct keyboard keyboard;
    struct tty_queue queue;
    /* As the shell had them. */
    struct termios modes;
    bool started, lent;
    /* A frame is wanted, and may be waiting for the queue to empty. */
    bool frame_due;

    uv_idle_t redraw;
    uv_signal_t signals[COUNT_OF(signal_numbers)];
    uv_process_t borrower;
};

struct terminal *terminal_new(const struct theme *theme, bool mouse, struct error *error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        error_set(error, "the console needs a terminal");
        return NULL;
    }
    setlocale(LC_CTYPE, "");
    struct painter *painter = painter_new(theme, mouse, error);
    if (!painter)
        return NULL;
    struct terminal *terminal = mem_new(1, sizeof(*terminal));
    terminal->painter = painter;
    return terminal;
}

void terminal_free(struct terminal *terminal)
{
    painter_free(terminal->painter);
    free(terminal);
}

static void draw_frame(struct terminal *terminal)
{
    struct winsize size = {0};

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row)
        size = (struct winsize){.ws_col = 80, .ws_row = 24};
    struct canvas *canvas = canvas_new(int_min(size.ws_col, SIZE_LIMIT), int_min(size.ws_row, SIZE_LIMIT));
    terminal->client.on_draw(terminal->client.context, canvas);
    painter_paint(terminal->painter, canvas, &terminal->queue.waiting);
    terminal->frame_due = false;
    tty_queue_send(&terminal->queue);
}

/* Nothing is drawn while the last frame is still on its way, so a slow terminal skips frames. */
static void draw_if_due(struct terminal *terminal)
{
    uv_idle_stop(&terminal->redraw);
    if (terminal->frame_due && !terminal->queue.waiting.length)
        draw_frame(terminal);
}

static void on_queue_empty(void *terminal)
{
    draw_if_due(terminal);
}

static void on_redraw(uv_idle_t *handle)
{
    draw_if_due(handle->data);
}

void terminal_redraw(struct terminal *terminal)
{
    if (!terminal->started || terminal->lent)
        return;
    terminal->frame_due = true;
    uv_idle_start(&terminal->redraw, on_redraw);
}

/* Keys come one by one, as they are, and raise no signal. */
static void set_raw_modes(struct termios modes)
{
    modes.c_lflag &= ~(tcflag_t)(ICANON | ISIG | IEXTEN | ECHO | ECHONL);
    modes.c_iflag &= ~(tcflag_t)(IXON | BRKINT | PARMRK | ICRNL | INLCR | IGNCR);
    modes.c_oflag &= ~(tcflag_t)(ONLCR | OCRNL);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
}

void terminal_repaint(struct terminal *terminal)
{
    if (!terminal->started || terminal->lent)
        return;
    set_raw_modes(terminal->modes);
    painter_forget(terminal->painter);
    terminal_redraw(terminal);
}

/* The frame follows at once, ahead of whatever else the loop has ready. */
static void on_presses(void *context, const struct press *presses, size_t count)
{
    struct terminal *terminal = context;

    terminal->client.on_presses(terminal->client.context, presses, count);
    draw_if_due(terminal);
}

static void on_gone(void *context)
{
    const struct terminal *terminal = context;

    terminal->client.on_end(terminal->client.context);
}

static void take_over(struct terminal *terminal)
{
    terminal->lent = false;
    keyboard_start(&terminal->keyboard);
    terminal_repaint(terminal);
}

/* False if the terminal is stalled. */
static bool give_back(struct terminal *terminal)
{
    keyboard_stop(&terminal->keyboard);
    uv_idle_stop(&terminal->redraw);
    terminal->frame_due = false;
    painter_leave(terminal->painter, &terminal->queue.waiting);
    if (tty_queue_drain(&terminal->queue)) {
        tcsetattr(STDOUT_FILENO, TCSANOW, &terminal->modes);
        return true;
    }
    rescue_terminal();
    return false;
}

/* `target` is as for kill. Returns once the process has been continued. */
static void stop_job(struct terminal *terminal, pid_t target)
{
    struct sigaction before;

    if (!terminal->lent)
        give_back(terminal);
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    kill(target, SIGTSTP);
    sigaction(SIGTSTP, &before, NULL);
    if (!terminal->lent)
        take_over(terminal);
}

void terminal_suspend(struct terminal *terminal)
{
    stop_job(terminal, 0);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct terminal *terminal = handle->data;

    if (number == SIGWINCH || number == SIGCONT)
        terminal_repaint(terminal);
    else if (number == SIGTSTP)
        stop_job(terminal, getpid());
    else if (number != SIGINT || !terminal->lent)
        terminal->client.on_end(terminal->client.context);
}

void terminal_start(struct terminal *terminal, uv_loop_t *loop, const struct terminal_client *client)
{
    terminal->client = *client;
    terminal->started = true;
    keyboard_init(&terminal->keyboard, loop, &(struct keyboard_client){on_presses, on_gone, terminal});
    tty_queue_start(&terminal->queue, loop, on_queue_empty, terminal);
    uv_idle_init(loop, &terminal->redraw);
    terminal->redraw.data = terminal;
    /* Before curses starts, so that it leaves these signals alone. */
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        uv_signal_init(loop, &terminal->signals[i]);
        terminal->signals[i].data = terminal;
        uv_signal_start(&terminal->signals[i], on_signal, signal_numbers[i]);
    }
    tcgetattr(STDOUT_FILENO, &terminal->modes);
    rescue_arm(&terminal->modes, painter_reset_sequence(terminal->painter));
    take_over(terminal);
}

bool terminal_stop(struct terminal *terminal)
{
    bool flowing = true;

    terminal->started = false;
    if (terminal->lent) {
        if (uv_is_active((uv_handle_t *)&terminal->borrower)) {
            uv_process_kill(&terminal->borrower, SIGTERM);
            uv_close((uv_handle_t *)&terminal->borrower, NULL);
        }
        rescue_terminal();
    } else {
        flowing = give_back(terminal);
    }
    rescue_disarm();
    tty_queue_close(&terminal->queue);
    keyboard_close(&terminal->keyboard);
    uv_close((uv_handle_t *)&terminal->redraw, NULL);
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++)
        uv_close((uv_handle_t *)&terminal->signals[i], NULL);
    return flowing;
}

static void on_borrower_closed(uv_handle_t *handle)
{
    struct terminal *terminal = handle->data;

    if (terminal->started)
        take_over(terminal);
}

static void end_loan(struct terminal *terminal, const char *failure)
{
    uv_close((uv_handle_t *)&terminal->borrower, on_borrower_closed);
    terminal->client.on_return(terminal->client.context, failure);
}

static void on_borrower_exit(uv_process_t *process, int64_t status, int signal_number)
{
    char *failure = NULL;

    if (signal_number)
        failure = mem_printf("ended by a signal: %s", strsignal(signal_number));
    else if (status)
        failure = mem_printf("exit status %d", (int)status);
    end_loan(process->data, failure);
    free(failure);
}

void terminal_run(struct terminal *terminal, const struct vec *argv)
{
    uv_stdio_container_t stdio[] = {{UV_INHERIT_FD, {.fd = STDIN_FILENO}},
                                    {UV_INHERIT_FD, {.fd = STDOUT_FILENO}},
                                    {UV_INHERIT_FD, {.fd = STDOUT_FILENO}}};
    uv_process_options_t options = {.exit_cb = on_borrower_exit,
                                    .file = argv->items[0],
                                    .args = (char **)argv->items,
                                    .stdio = stdio,
                                    .stdio_count = (int)COUNT_OF(stdio)};

    if (terminal->lent)
        return;
    give_back(terminal);
    terminal->lent = true;
    int failure = uv_spawn(terminal->redraw.loop, &terminal->borrower, &options);
    terminal->borrower.data = terminal;
    if (failure)
        end_loan(terminal, uv_strerror(failure));
}

void terminal_copy(struct terminal *terminal, const char *text)
{
    size_t length = strlen(text);
    unsigned char *base64 = mem_new(length / 3 + 2, 4);

    EVP_EncodeBlock(base64, (const unsigned char *)text, (int)length);
    buf_printf(&terminal->queue.waiting, "\033]52;c;%s\a", base64);
    tty_queue_send(&terminal->queue);
    free(base64);
}
