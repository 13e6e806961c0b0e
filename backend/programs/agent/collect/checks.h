/* The checks that run other programs or read any file, and so may block: the site's own, and ibv_devinfo. */
#pragma once

#include "programs/agent/collect/context.h"
#include "programs/agent/protocol.h"

/* From a site-check line. Free it with site_check_free. */
struct site_check *site_check_new(const struct message *message);
void site_check_free(struct site_check *check);
/* These append their rows to context->out. */
void site_check_run(const struct site_check *check, struct collect_context *context);
/* Asks whether the verbs libraries can open each HCA. */
void verbs_check_run(struct collect_context *context);
