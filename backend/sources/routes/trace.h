/* The static route between two ports, and the way back, as rows of KIND_ROUTE. */
#pragma once

#include "sources/source.h"

/* `pair` is what follows FOCUS_ROUTE. False, with no row touched, while tables are awaited. */
bool trace_update(const struct live *live, const char *pair, uint64_t not_before_ms);
void trace_remove(const struct live *live, const char *pair);
