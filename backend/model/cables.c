#include "model/cables.h"

#include "base/buf.h"
#include "base/text.h"
#include "model/phrase.h"
#include "model/update.h"

#include <math.h>

const struct cable_gauge cable_gauges[] = {
    {CABLE_CELSIUS, "temperature", "C"}, {CABLE_VOLTS, "supply", "V"}, {CABLE_RX, "received power", "dBm"},
    {CABLE_TX, "sent power", "dBm"},     {FIELD_NONE, NULL, NULL},
};

void cable_set_gauge(struct row *cable, enum field field, const double *lanes, size_t count, double low,
                     double high)
{
    double nearest = NAN, least = INFINITY;
    /* Copper gives zeros, and so does a module that has no such sensor. */
    bool blank = row_is(cable, CABLE_PASSIVE, true) || (low == 0 && high == 0),
         limited = !blank && low < high;

    for (size_t i = 0; i < count && !blank; i++) {
        double margin = limited ? fmin(lanes[i] - low, high - lanes[i]) : lanes[i];

        nearest = margin < least ? lanes[i] : nearest;
        least = fmin(least, margin);
    }
    update_real(cable, field, nearest);
    update_real(cable, field + 1, limited ? low : NAN);
    update_real(cable, field + 2, limited ? high : NAN);
}

struct row *port_cable(const struct row *port)
{
    struct row *cable = port ? model_find(row_model(port), KIND_CABLE, row_key(port)) : NULL;
    const char *witness = row_text(cable, CABLE_NODE);

    return !witness || text_equal(witness, row_text(port, PORT_NODE)) ? cable : NULL;
}

char *cable_describe(const struct row *cable)
{
    static const char *const rates[] = {"raw", "effective", "symbol"};
    struct buf text = {0};
    double value;

    if (!row_text(cable, CABLE_VENDOR) && !row_text(cable, CABLE_PART) && !row_text(cable, CABLE_SERIAL))
        buf_puts(&text, cable ? "of unknown make" : "");
    else
        buf_printf(&text, "%s %s, serial " P_NAME, row_string(cable, CABLE_VENDOR),
                   row_string(cable, CABLE_PART),
                   row_text(cable, CABLE_SERIAL) ? row_text(cable, CABLE_SERIAL) : "unknown");
    if (row_is(cable, CABLE_PASSIVE, true))
        buf_puts(&text, ", passive copper");
    for (const struct cable_gauge *gauge = cable_gauges; gauge->field; gauge++)
        if (row_real(cable, gauge->field, &value))
            buf_printf(&text, ", %s %.3g %s", gauge->name, value, gauge->unit);
    for (unsigned i = 0; i < COUNT_OF(rates); i++)
        if (row_real(cable, CABLE_RAW_BER + i, &value))
            buf_printf(&text, ", %s BER %.2g", rates[i], value);
    return buf_take(&text);
}
