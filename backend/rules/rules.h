/* The rule engine: runs the table of rules over a model, and puts their findings back into it. */
#pragma once

#include "rules/rule.h"

/* NULL-terminated. */
extern const struct rule *const rule_table[];

/* Skips the rules that need anything in `lacking`. Fails on a [rule NAME] that names no rule, and on a
 * setting that a rule refuses. The config must outlive the engine. */
struct rules *rules_new(const struct config *config, unsigned lacking, struct error *error);
void rules_free(struct rules *rules);
/* Judges the sample that update_clock began. Also sets the severity of nodes and ports. */
void rules_run(struct rules *rules, struct model *model, const struct history *history);
