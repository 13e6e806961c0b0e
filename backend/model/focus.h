/* What someone is looking at, which the sources then report in more detail. A focus is a node's name, or one
 * of these prefixes with what follows it. */
#pragma once

/* A link_place. */
#define FOCUS_LINK "link\t"
/* An id. */
#define FOCUS_JOB "job\t"
/* A source, a tab and a destination. */
#define FOCUS_ROUTE "route\t"
