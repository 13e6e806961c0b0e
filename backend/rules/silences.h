/* Which silence covers a host or a link. It points into the model, and is good for one sample. */
#pragma once

#include "base/map.h"
#include "model/model.h"

/* Starts as {0}. */
struct silences {
    /* From a host's name or a link_place to a list of rows. */
    struct map places;
};

void silences_read(struct silences *silences, const struct model *model);
void silences_free(struct silences *silences);
/* Each gives the one that lasts longest for the finding's rule, or NULL. */
const struct row *silences_of_host(const struct silences *silences, const struct row *finding,
                                   const char *host);
/* A link is covered through either of its ends, their switches or their hosts. Port 0 is a switch itself. */
const struct row *silences_of_link(const struct silences *silences, const struct row *finding, uint64_t guid,
                                   uint64_t port);
