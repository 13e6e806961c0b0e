#include "term/terminal.h"

#include "term/outlet.h"
#include "term/painter.h"
#include "term/rescue.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    /* Bytes that follow each other within this time are one burst. */
    BURST_GAP_MS = 3,
    /* How long the rest of an escape sequence may take. */
    SEQUENCE_WAIT_MS = 25,
    /* A paste whose end never comes must not lock the keyboard. */
    PASTE_WAIT_MS = 2000,
    BURST_LIMIT = 65536,
    /* More bytes than this in one read are not a few typed keys. */
    TYPED_LIMIT = 64,
    SIZE_LIMIT = 2000,
};

static const int signal_numbers[] = {SIGTSTP, SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGCONT};

struct terminal {
    struct painter *painter;
    struct terminal_client client;
    struct outlet outlet;
    /* As the shell had them. */
    struct termios modes;
    bool started, lent;
    /* A frame is wanted, and may be waiting for the outlet to empty. */
    bool frame_due;

    uv_poll_t keyboard;
    uv_timer_t burst_timer;
    uv_idle_t redraw;
    uv_signal_t signals[COUNT_OF(signal_numbers)];
    uv_process_t borrower;

    struct input input;
    struct buf unread;
    uint64_t last_input_ms;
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
    buf_free(&terminal->unread);
    free(terminal);
}

static void draw_frame(struct terminal *terminal)
{
    struct winsize size = {0};

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row)
        size = (struct winsize){.ws_col = 80, .ws_row = 24};
    struct canvas *canvas = canvas_new(int_min(size.ws_col, SIZE_LIMIT), int_min(size.ws_row, SIZE_LIMIT));
    terminal->client.on_draw(terminal->client.context, canvas);
    painter_paint(terminal->painter, canvas, &terminal->outlet.waiting);
    terminal->frame_due = false;
    outlet_send(&terminal->outlet);
}

/* Nothing is drawn while the last frame is still on its way, so a slow terminal skips frames. */
static void draw_if_due(struct terminal *terminal)
{
    uv_idle_stop(&terminal->redraw);
    if (terminal->frame_due && !terminal->outlet.waiting.length)
        draw_frame(terminal);
}

static void on_outlet_empty(void *terminal)
{
    draw_if_due(terminal);
}

static bool read_waiting_keys(struct terminal *terminal);

/* A key that came during a sample goes into the sample's frame, and does not wait for a second one. */
static void on_redraw(uv_idle_t *handle)
{
    read_waiting_keys(handle->data);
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
static void deliver_presses(struct terminal *terminal, bool final)
{
    struct press *presses = mem_new(terminal->unread.length + 1, sizeof(*presses));
    size_t count;
    size_t used = input_decode(&terminal->input, buf_text(&terminal->unread), terminal->unread.length, final,
                               presses, &count);

    buf_consume(&terminal->unread, used);
    if (count)
        terminal->client.on_presses(terminal->client.context, presses, count);
    free(presses);
    draw_if_due(terminal);
}

/* Whether the unread bytes are whole keys that need not wait to see if a paste follows. */
static bool can_go_at_once(struct terminal *terminal)
{
    struct input input = terminal->input;
    struct press presses[TYPED_LIMIT];
    size_t length = terminal->unread.length, count;

    return length <= TYPED_LIMIT &&
           input_decode(&input, terminal->unread.data, length, false, presses, &count) == length &&
           !input.pasting && terminal->client.are_safe_at_once(terminal->client.context, presses, count);
}

static void on_sequence_overdue(uv_timer_t *timer)
{
    if (!read_waiting_keys(timer->data))
        deliver_presses(timer->data, true);
}

static void on_burst_end(uv_timer_t *timer)
{
    struct terminal *terminal = timer->data;

    if (read_waiting_keys(terminal))
        return;
    deliver_presses(terminal, false);
    if (terminal->started && terminal->unread.length)
        uv_timer_start(timer, on_sequence_overdue, terminal->input.pasting ? PASTE_WAIT_MS : SEQUENCE_WAIT_MS,
                       0);
}

/* False once the terminal has gone. */
static bool read_keyboard(struct terminal *terminal)
{
    enum {
        CHUNK = 4096
    };
    uv_loop_t *loop = terminal->keyboard.loop;
    ssize_t length = read(STDIN_FILENO, buf_reserve(&terminal->unread, CHUNK), CHUNK);

    if (length <= 0)
        return length < 0 && (errno == EINTR || errno == EAGAIN);
    buf_extend(&terminal->unread, (size_t)length);
    uv_update_time(loop);
    if (uv_now(loop) - terminal->last_input_ms > PASTE_WAIT_MS)
        terminal->input.pasting = false;
    terminal->last_input_ms = uv_now(loop);
    if (can_go_at_once(terminal)) {
        uv_timer_stop(&terminal->burst_timer);
        deliver_presses(terminal, false);
        return true;
    }
    uv_timer_start(&terminal->burst_timer, on_burst_end, BURST_GAP_MS, 0);
    if (terminal->unread.length >= BURST_LIMIT)
        deliver_presses(terminal, true);
    return true;
}

/* A busy loop runs its timers and idle handles before it looks at the keyboard again. Not for the callback of
 * another descriptor: the keyboard's own may be due in the same round, and its read would then block. */
static bool read_waiting_keys(struct terminal *terminal)
{
    int waiting = 0;

    return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0 && read_keyboard(terminal);
}

static void on_keyboard(uv_poll_t *handle, int status, int events UNUSED)
{
    struct terminal *terminal = handle->data;

    if (status < 0 || !read_keyboard(terminal))
        terminal->client.on_end(terminal->client.context);
}

static void take_over(struct terminal *terminal)
{
    terminal->lent = false;
    uv_poll_start(&terminal->keyboard, UV_READABLE, on_keyboard);
    terminal_repaint(terminal);
}

/* False if the terminal is stalled. */
static bool give_back(struct terminal *terminal)
{
    uv_poll_stop(&terminal->keyboard);
    uv_timer_stop(&terminal->burst_timer);
    terminal->frame_due = false;
    buf_truncate(&terminal->unread, 0);
    painter_leave(terminal->painter, &terminal->outlet.waiting);
    if (outlet_drain(&terminal->outlet)) {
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
    int flags = fcntl(STDIN_FILENO, F_GETFL);

    terminal->client = *client;
    terminal->started = true;
    uv_poll_init(loop, &terminal->keyboard, STDIN_FILENO);
    /* libuv has just made it non-blocking, which the user's shell would share. */
    fcntl(STDIN_FILENO, F_SETFL, flags & ~O_NONBLOCK);
    outlet_start(&terminal->outlet, loop, on_outlet_empty, terminal);
    uv_timer_init(loop, &terminal->burst_timer);
    uv_idle_init(loop, &terminal->redraw);
    terminal->keyboard.data = terminal->burst_timer.data = terminal->redraw.data = terminal;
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
    outlet_close(&terminal->outlet);
    uv_close((uv_handle_t *)&terminal->keyboard, NULL);
    uv_close((uv_handle_t *)&terminal->burst_timer, NULL);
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
    int failure = uv_spawn(terminal->keyboard.loop, &terminal->borrower, &options);
    terminal->borrower.data = terminal;
    if (failure)
        end_loan(terminal, uv_strerror(failure));
}

void terminal_copy(struct terminal *terminal, const char *text)
{
    size_t length = strlen(text);
    unsigned char *base64 = mem_new(length / 3 + 2, 4);

    EVP_EncodeBlock(base64, (const unsigned char *)text, (int)length);
    buf_printf(&terminal->outlet.waiting, "\033]52;c;%s\a", base64);
    outlet_send(&terminal->outlet);
    free(base64);
}
