/* Puts the terminal back when the painter cannot: after a crash, or while it is stalled. Its state is global
 * because signal handlers use it. */
#pragma once

#include <termios.h>

/* Copies what puts the terminal back, and catches the signals that would end the process on the spot. */
void rescue_arm(const struct termios *modes, const char *reset_sequence);
void rescue_disarm(void);
/* Never waits long, and is safe in a signal handler. */
void rescue_terminal(void);
