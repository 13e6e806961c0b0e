/* Joins devices to the hosts that they are in: by the GUIDs that agents report, else by node description. */
#pragma once

#include "model/model.h"

/* The host that a description such as "node07 mlx5_0" names, for the caller to free. NULL for a factory one.
 */
char *hosts_from_description(const char *description);
/* Changes whenever the nodes or their HCAs do, and so tells when to join again. */
uint64_t hosts_fingerprint(const struct model *model);
void hosts_join(struct model *model);
