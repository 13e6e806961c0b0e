/* What the keys do that only change what is shown. The functions fit `run` and `applies` of struct binding.
 */
#pragma once

#include "console/console.h"

typedef void key_handler(struct console *console, const struct press *press, int argument);
typedef bool key_condition(struct console *console, int argument);

/* More rows than any list has. */
enum {
    BROWSE_FAR = 1 << 30
};

/* browse.c: moving about. */
key_handler browse_view_by_number, browse_next_view, browse_move, browse_move_page, browse_click,
    browse_other_pane, browse_fold, browse_open, browse_cluster, browse_back, browse_next_heat,
    browse_kernel_log, browse_ticket;
key_condition browse_has_panes, browse_is_tree, browse_can_open, browse_can_go_back, browse_has_map,
    browse_has_node, browse_has_ticket;

/* choose.c: the filter, sort, columns and tags of a table, and the menu and prompt that they use. */
key_handler browse_filter, browse_sort_beside, browse_sort_menu, browse_invert, browse_column_menu,
    browse_tag, browse_tag_all, browse_tag_stale, browse_untag, browse_menu_choose, browse_menu_close,
    browse_prompt_accept, browse_prompt_cancel;
key_condition browse_can_sort, browse_has_selection, browse_has_logins, browse_has_tags;
void browse_prompt_edit(struct console *console, const struct press *press);
/* Tells the prompt's owner of the edits of a whole burst at once. */
void browse_prompt_settle(struct console *console);
