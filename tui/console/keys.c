#include "console/keys.h"

#include "console/act.h"
#include "console/browse.h"
#include "console/dialog.h"
#include "console/timeline.h"

static void quit(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    console_end(console);
}

static void suspend(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    terminal_suspend(console->terminal);
}

static void repaint(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    terminal_repaint(console->terminal);
}

enum {
    IN_LIST = IN_VIEW | IN_MENU | IN_DIALOG
};

/* clang-format off */
const struct binding key_table[] = {
    {{'?', PRESS_F(1)}, IN_ROW, keys_open_help, .bar = "? Help", .group = "Move", .help = "This help"},
    {{'?', PRESS_F(1)}, IN_TEXT_PAGE, browse_back},
    {{'1', '2', '3', '4', '5', '6', '7', '8', '9'}, IN_VIEW, browse_view_by_number, .harmless = true,
     .help = "Go to a view"},
    {{PRESS_TAB}, IN_VIEW, browse_next_view, 1, .harmless = true, .help = "Next view"},
    {{PRESS_BACK_TAB}, IN_VIEW, browse_next_view, -1, .help = "Previous view"},
    {{PRESS_UP, 'k'}, IN_LIST, browse_move, -1, .harmless = true, .help = "Up"},
    {{PRESS_DOWN, 'j'}, IN_LIST, browse_move, 1, .harmless = true, .help = "Down"},
    {{PRESS_PAGE_UP}, IN_LIST, browse_move_page, -1, .help = "A page up"},
    {{PRESS_PAGE_DOWN}, IN_LIST, browse_move_page, 1, .help = "A page down"},
    {{PRESS_HOME}, IN_LIST, browse_move, -BROWSE_FAR, .help = "To the top"},
    {{PRESS_END}, IN_LIST, browse_move, BROWSE_FAR, .help = "To the end"},
    {{PRESS_WHEEL_UP}, IN_LIST, browse_move, -3},
    {{PRESS_WHEEL_DOWN}, IN_LIST, browse_move, 3},
    {{PRESS_CLICK}, IN_VIEW | IN_MENU, browse_click},
    {{PRESS_LEFT, PRESS_RIGHT}, IN_TABLE, browse_other_pane, KIND_QUEUE, browse_has_panes, .bar = "←→ Jobs/queues",
     .rank = 2, .help = "Between the jobs and the queues"},
    {{PRESS_LEFT, PRESS_RIGHT}, IN_TABLE, browse_other_pane, KIND_SILENCE, browse_has_panes, .bar = "←→ Silences",
        .rank = 2, .help = "Between the problems and the silences"},
    {{PRESS_LEFT, PRESS_RIGHT}, IN_TABLE, browse_fold, 0, browse_is_tree, .bar = "←→ Fold", .rank = 1,
     .help = "Fold, unfold"},
    {{PRESS_ENTER}, IN_ROW, browse_open, 0, browse_can_open, .harmless = true, .bar = "Enter Detail", .rank = 2,
     .help = "Open the link, node, job or login behind this"},
    {{'L'}, IN_ROW, browse_kernel_log, 0, browse_has_node, .bar = "L Log", .rank = 8,
     .help = "The node's latest kernel lines"},
    {{'w'}, IN_ROW, browse_ticket, 0, browse_has_ticket, .bar = "w Ticket", .rank = 9,
     .help = "Write a ticket on the link, GPU or node, and copy it"},
    {{'i'}, IN_ROW, browse_cluster, .help = "The sources, and what is wrong with any"},
    {{PRESS_ESCAPE}, IN_VIEW, browse_back, 0, browse_can_go_back, .bar = "Esc Back", .rank = 1,
     .help = "Back; then clear the filter"},

    {{'/', PRESS_F(4)}, IN_TABLE, browse_filter, .harmless = true, .bar = "/ Filter", .rank = 1,
     .group = "Choose", .help = "Filter the rows"},
    {{'<'}, IN_TABLE, browse_sort_beside, -1, browse_can_sort, .harmless = true, .bar = "<> Sort", .rank = 4,
     .help = "Sort by the column to the left"},
    {{'>'}, IN_TABLE, browse_sort_beside, 1, browse_can_sort, .harmless = true,
     .help = "Sort by the column to the right"},
    {{PRESS_F(6)}, IN_TABLE, browse_sort_menu, 0, browse_can_sort, .help = "Choose the sort from a list"},
    {{'I'}, IN_TABLE, browse_invert, 0, browse_can_sort, .harmless = true, .help = "Invert the sort"},
    {{'C', PRESS_F(2)}, IN_TABLE, browse_column_menu, .bar = "C Columns", .rank = 8,
     .help = "Choose the columns"},
    {{'m'}, IN_TABLE, browse_next_heat, 0, browse_has_map, .harmless = true, .bar = "m Map", .rank = 6,
     .help = "Map health, MHz, load, traffic or GPUs"},
    {{' '}, IN_TABLE, browse_tag, 0, browse_has_selection, .harmless = true, .bar = "Space Tag", .rank = 5,
     .help = "Tag the row, or untag it"},
    {{'A'}, IN_TABLE, browse_tag_all, 0, browse_has_selection, .help = "Tag every row that the filter passes"},
    {{'S'}, IN_TABLE, browse_tag_stale, 0, browse_has_logins, .bar = "S Tag stale", .rank = 3,
     .help = "Tag stale logins, but not root's, in jobs or with no tty"},
    {{'U'}, IN_TABLE, browse_untag, 0, browse_has_tags, .bar = "U Untag", .rank = 2, .help = "Clear the tags"},
    {{'c'}, IN_ROW, act_copy_hosts, .help = "Copy the tagged or selected nodes as a hostlist"},

    {{'D'}, IN_ROW, act_named, ACT_DRAIN, act_applies, .explains = true, .bar = "D Drain", .rank = 2,
     .group = "Act on the tagged rows, or this one", .help = "Drain the node: its jobs finish, and no new ones start"},
    {{'R'}, IN_ROW, act_named, ACT_RESUME, act_applies, .explains = true, .bar = "R Resume", .rank = 3,
     .help = "Resume the node"},
    {{'K', PRESS_F(9)}, IN_ROW, act_named, ACT_END_LOGIN, act_applies, .explains = true, .bar = "K Kill",
     .rank = 1, .help = "End the login"},
    {{'a'}, IN_ROW, act_menu, 0, act_possible, .explains = true, .bar = "a Actions", .rank = 2,
     .help = "Every action and probe for this row"},
    {{'p'}, IN_ROW, dialog_reopen, 0, dialog_can_reopen, .bar = "p Progress", .rank = 1,
     .help = "Show the action or probe that is still running"},
    {{'s'}, IN_ROW, act_ssh, 0, act_can_ssh, .explains = true, .bar = "s ssh", .rank = 7,
     .help = "Open ssh to this row's node"},

    {{'z'}, IN_VIEW, timeline_toggle, TIME_PRESENT, timeline_is, .harmless = true, .bar = "z Pause", .rank = 5,
     .group = "Time", .help = "Pause the screen; sampling goes on"},
    {{'z'}, IN_VIEW, timeline_toggle, TIME_REWOUND, timeline_is, .harmless = true, .bar = "z Live",
     .help = "Back to the present"},
    {{'z'}, IN_VIEW, timeline_toggle, TIME_PLAYING, timeline_is, .harmless = true, .bar = "z Pause",
     .help = "Pause"},
    {{'z'}, IN_VIEW, timeline_toggle, TIME_PAUSED, timeline_is, .harmless = true, .bar = "z Play",
     .help = "Play"},
    {{'t'}, IN_VIEW, timeline_step, 1, timeline_in_past, .harmless = true, .bar = "Tt Step", .rank = 1,
     .help = "One sample forward"},
    {{'T'}, IN_VIEW, timeline_step, -1, .harmless = true, .help = "One sample back"},
    {{']'}, IN_VIEW, timeline_step_event, 1, timeline_in_past, .harmless = true, .bar = "[] Event", .rank = 2,
     .help = "To the next event"},
    {{'['}, IN_VIEW, timeline_step_event, -1, .harmless = true, .help = "To the previous event"},
    {{'+', '='}, IN_VIEW, timeline_speed, 1, timeline_in_past, .harmless = true, .bar = "+- Speed", .rank = 4,
     .help = "Play faster"},
    {{'-'}, IN_VIEW, timeline_speed, -1, timeline_in_past, .harmless = true, .help = "Play slower"},
    {{'b'}, IN_VIEW, timeline_ask, 0, timeline_in_past, .harmless = true, .bar = "b Go to", .rank = 3,
     .help = "Go to a time: 03:12, -10m or RFC 3339"},
    {{'b'}, IN_VIEW, timeline_ask, .harmless = true, .help = "Go back to a time: 03:12, -10m or RFC 3339"},

    {{PRESS_ENTER, ' '}, IN_MENU, browse_menu_choose, .bar = "Enter Choose"},
    {{PRESS_ESCAPE, 'n', 'q'}, IN_MENU, browse_menu_close, .bar = "Esc Close"},
    {{PRESS_ENTER, PRESS_TAB}, IN_PROMPT, browse_prompt_accept},
    {{PRESS_ESCAPE}, IN_PROMPT, browse_prompt_cancel},
    {{'y'}, IN_QUESTION, dialog_confirm, .bar = "y Do it"},
    {{'0', '1', '2', '3', '4', '5', '6', '7', '8', '9'}, IN_QUESTION, dialog_type_count, .harmless = true},
    {{PRESS_BACKSPACE, PRESS_CONTROL('u')}, IN_QUESTION, dialog_type_count},
    {{PRESS_ENTER}, IN_QUESTION, dialog_remind, .harmless = true},
    {{'e'}, IN_QUESTION, dialog_edit, 0, dialog_has_inputs, .bar = "e Edit"},
    {{'o'}, IN_QUESTION, dialog_edit_optional, 0, dialog_has_optional_inputs, .bar = "o Note"},
    {{'n', PRESS_ESCAPE, 'q'}, IN_QUESTION, dialog_close, .bar = "n Cancel"},
    {{'n', PRESS_ESCAPE}, IN_OUTCOME, dialog_cancel, 0, dialog_can_cancel, .bar = "n Cancel"},
    {{PRESS_ENTER}, IN_OUTCOME, dialog_close, 0, dialog_can_cancel, .bar = "Enter Hide"},
    {{PRESS_ESCAPE, PRESS_ENTER, 'n'}, IN_OUTCOME, dialog_close, .bar = "Esc Close"},

    {{PRESS_CONTROL('l')}, IN_ANY, repaint, .group = "Program", .help = "Paint the screen again"},
    {{PRESS_CONTROL('z')}, IN_ANY, suspend, .help = "Suspend"},
    {{'q', PRESS_F(10)}, IN_VIEW, quit, .bar = "q Quit", .help = "Quit"},
    {{PRESS_CONTROL('c')}, IN_ANY, quit},
    {{0}},
};
/* clang-format on */
