/* Lines for syslog, as fabtop at user.notice. syslog() waits for as long as the daemon does not read, so a
 * thread of its own calls it, and the process may exit while that thread waits. */
#pragma once

#include "base/vec.h"

/* Takes the strings over, and leaves the list empty. Blocks until they are sent, or until the daemon has
 * taken none for a second; from then on it does not wait until the daemon has taken one. */
void system_log_send(struct vec *lines);
