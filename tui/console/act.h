/* The keys that reach beyond the screen: actions, ssh and the clipboard. They take the tagged rows if there
 * are tags, else the selected row, and refuse rather than take any other. */
#pragma once

#include "console/browse.h"

/* The argument of act_named and act_applies. */
enum {
    ACT_DRAIN,
    ACT_RESUME,
    ACT_END_LOGIN,
};

key_handler act_named, act_menu, act_ssh, act_copy_hosts;
key_condition act_applies, act_possible, act_can_ssh;
