/* The console: which view, detail, menu or dialog is open, over a live run or a recording. Keys change this
 * state, and screen.c draws it. It owns everything here except the config, the session and the terminal. */
#pragma once

#include "engine/session.h"
#include "record/player.h"
#include "term/terminal.h"
#include "views/view.h"
#include "widgets/field.h"
#include "widgets/menu.h"
#include "widgets/page.h"

struct console;

/* A page on top of the view: a row's detail, or a fixed text such as the help. */
struct open_page {
    struct row_ref row;
    char *text;
    /* It shows the node's kernel lines, and not its detail. */
    bool kernel_log;
    /* Its text is a ticket, and not the help. */
    bool ticket;
    /* For a job: its report. */
    struct job_page *job;
    struct scroll scroll;
};

/* The one line of text that is being asked for. Each callback gets the text as it stands. */
struct prompt_ops {
    /* Optional: after each change. */
    bool (*change)(struct console *console, const char *text, struct error *error);
    /* On Enter. If it fails the prompt stays. It may open the next prompt. */
    bool (*accept)(struct console *console, const char *text, struct error *error);
    /* Optional: on Esc, with the text that the prompt opened with. */
    void (*cancel)(struct console *console, const char *original);
    const char *hint;
};

struct prompt {
    /* NULL while there is none. */
    const struct prompt_ops *ops;
    char *label, *original;
    struct text_field field;
    /* It was edited, and `change` has not been told. */
    bool edited;
};

enum dialog_stage {
    DIALOG_ASKING,
    DIALOG_RUNNING,
    DIALOG_FINISHED,
};

struct dialog {
    /* NULL while there is none. */
    const struct plan *plan;
    enum dialog_stage stage;
    /* It has been drawn, with room to read it. Until then nothing confirms it. */
    bool seen;
    bool cancelled;
    /* The table whose tags it takes, or NULL; and how many of those its filter hides. */
    struct table *tagged;
    size_t hidden;
    size_t edited_input;
    struct buf typed_count;
    struct scroll scroll;
};

/* Where in time the screen is. */
struct timeline {
    /* NULL while it shows the present. */
    struct player *player;
    bool playing, following;
    /* The speed is 2 to this power. */
    int speed_power;
    uv_timer_t timer;
};

/* The header's counts, taken once a sample. */
struct summary {
    bool ready;
    size_t nodes, up, connecting, unreachable, out_of_service, draining, drained, down, ports;
    size_t findings[SEVERITY_CRITICAL + 1], acknowledged;
};

struct console {
    const struct config *config;
    /* NULL in a replay. */
    struct session *session;
    /* Of the recording that is replayed. */
    const char *path;
    struct terminal *terminal;
    bool ended;

    struct timeline timeline;
    struct summary summary;

    size_t view;
    struct table *tables[VIEW_COUNT][VIEW_PANES];
    size_t panes[VIEW_COUNT];
    struct heat_map map;
    /* Of struct open_page; the last one shows. */
    struct vec trail;

    struct prompt prompt;
    struct menu menu;
    void (*on_menu_choice)(struct console *console, const void *value);
    struct dialog dialog;
    /* Of struct plan: those that were put away while they run. Each outcome will come as a notice. */
    struct vec running;
    /* Styled text for the status line, until the next key. */
    struct buf notice;

    bool layout_changed;
    /* Text that comes before this time belongs to a paste that was refused. */
    uint64_t paste_until_ms;
    /* Where the last drawing put the tabs. */
    int tab_y, tab_ends[VIEW_COUNT];
};

/* Takes the player. Give it either a session or a player. */
struct console *console_new(uv_loop_t *loop, const struct config *config, struct session *session,
                            struct player *player);
/* Loads the theme and checks the terminal. On failure it prints why, and gives the exit status. */
struct terminal *console_find_terminal(const struct config *config, int *status);
/* Runs the loop until the console ends, which also stops the live run. */
void console_run(struct console *console, struct terminal *terminal);
void console_end(struct console *console);
/* After console_end, once the loop has run out. */
void console_free(struct console *console);

/* The model on the screen: the live one, or the player's. */
const struct model *console_model(const struct console *console);
/* Call it whenever that model has moved to another sample. */
void console_model_changed(struct console *console);
void console_redraw(struct console *console);

/* A table of the current view, brought up to date; NULL if it has no such pane. */
struct table *console_pane(struct console *console, size_t pane);
/* The one that has the selection. */
struct table *console_table(struct console *console);
/* The page that shows, or NULL. */
struct open_page *console_page(const struct console *console);
/* The row of the open detail, else the selected row. NULL if it has gone. */
const struct row *console_subject(struct console *console);
/* Opens a row's detail or, taking the text, a fixed page. */
void console_open_page(struct console *console, const struct row *row, char *text);
void console_close_pages(struct console *console, size_t keep);

void console_notice(struct console *console, enum role role, const char *format, ...) PRINTF_LIKE(3, 4);
/* The label and text are copied. */
void console_open_prompt(struct console *console, const struct prompt_ops *ops, const char *label,
                         const char *text);
/* Add the entries to console->menu afterwards. */
void console_open_menu(struct console *console, const char *title,
                       void (*on_choice)(struct console *console, const void *value));

/* screen.c and header.c */
void console_draw(struct console *console, struct canvas *canvas);
void header_draw(struct console *console, struct canvas *canvas, struct area *area);

/* layout_file.c: the columns and sorts that the operator chose. Both block. */
void layout_load(struct console *console);
bool layout_save(const struct console *console, struct error *error);
