/* Where no plan says otherwise: cards on a leaf that serves another rail. */
#pragma once

#include "rules/rule.h"

void rails_judge(const struct judge *judge);
