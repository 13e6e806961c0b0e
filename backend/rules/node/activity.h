/* The verdict on a login, from the times and the CPU use that its agent reported. */
#pragma once

#include "config/config.h"
#include "model/update.h"

/* Sets SESSION_ACTIVITY and SESSION_TAGGABLE. */
void activity_judge(struct row *session, const struct config *config, int64_t now_ms);
