/* The text for a technician or a vendor, from one state of the cluster. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

/* The port, GPU or node that a ticket on this row is about, or NULL. Takes NULL. */
const struct row *ticket_subject(const struct row *row);
/* Takes what that gave. */
void ticket_write(const struct row *subject, struct buf *out);
