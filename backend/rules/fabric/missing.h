/* Links and cards that a host should have: like hosts have them, or `fabtop check` has seen them before. */
#pragma once

#include "rules/rule.h"

/* For link-down: hosts with fewer active ports than their like. */
void missing_judge_hosts(const struct judge *judge);
/* For link-down, or with `slower` for link-degraded: the model's lost links. */
void missing_judge_lost_links(const struct judge *judge, bool slower);
