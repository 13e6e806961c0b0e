#include "model/counters.h"

#include "model/update.h"

#include <string.h>

/* Finer clocks would only make recordings larger. */
enum {
    CLOCK_STEP_US = 100
};

const char *counter_name(unsigned counter)
{
    return strchr(field_table[counter_field(counter)].name, '.') + 1;
}

void counters_update(struct row *port, enum field clock, uint64_t clock_us, uint32_t set,
                     const struct reading *reading)
{
    update_counter(port, clock, clock_us - clock_us % CLOCK_STEP_US, UINT64_MAX);
    for (; set; set &= set - 1) {
        unsigned counter = (unsigned)__builtin_ctz(set);

        if (reading->present & CTR_BIT(counter))
            update_counter(port, counter_field(counter), reading->values[counter],
                           reading->wide & CTR_BIT(counter) ? UINT64_MAX : counter_narrow_maximum(counter));
        else
            update_state(port, counter_field(counter), VALUE_UNSUPPORTED);
    }
}

void counters_set_state(struct row *port, enum field clock, uint32_t set, enum value_state state)
{
    update_state(port, clock, state);
    for (; set; set &= set - 1)
        update_state(port, counter_field((unsigned)__builtin_ctz(set)), state);
}

void counters_set_origin(struct row *port, enum port_origin origin, bool wide)
{
    if (row_is(port, PORT_ORIGIN, origin) && row_is(port, PORT_WIDE, wide))
        return;
    update_int(port, PORT_ORIGIN, origin);
    update_int(port, PORT_WIDE, wide);
    counters_set_state(port, PORT_ERROR_CLOCK, CTRS_ERRORS_AND_WAIT | CTRS_HARDWARE, VALUE_UNKNOWN);
    counters_set_state(port, PORT_DATA_CLOCK, CTRS_DATA, VALUE_UNKNOWN);
    counters_set_state(port, PORT_FEC_CLOCK, CTRS_FEC, VALUE_UNKNOWN);
}
