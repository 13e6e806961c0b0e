/* Applies acknowledgements to the open findings, and gives each node and port the severity of its worst. */
#pragma once

#include "sources/history/history.h"

void rollup_findings(struct model *model, const struct history *history, bool has_unlisted);
