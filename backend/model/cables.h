/* Cables: putting a module's readings into the model, and reading them back. */
#pragma once

#include "model/model.h"

/* One reading of a module. Its field is followed by those of its lower and upper limits. */
struct cable_gauge {
    enum field field;
    const char *name, *unit;
};

/* Ended by FIELD_NONE. */
extern const struct cable_gauge cable_gauges[];

/* Takes the lane that is nearest to a limit. What is not known is NAN. */
void cable_set_gauge(struct row *cable, enum field field, const double *lanes, size_t count, double low,
                     double high);

/* NULL for a NULL port too. */
struct row *port_cable(const struct row *port);
/* A phrase with all that is known of it, for the caller to free. Empty for NULL. */
char *cable_describe(const struct row *cable);
