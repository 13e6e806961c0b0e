/* Apart from file.h, because a static program such as the agent cannot look up users. */
#pragma once

/* With a leading ~ or ~USER as a shell would have it, for the caller to free. It may ask a directory server.
 */
char *home_expand(const char *path);
