/* ibdiagnet2.cables: for each port a line that names it, and then lines of "Key: value". */
#include "sources/fabric/dump.h"

#include "base/map.h"
#include "base/text.h"
#include "model/cables.h"
#include "model/update.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LANES = 4
};

static const struct dumped_gauge {
    enum field field;
    /* For a power, a lane's key is RX1 Power and so on. */
    const char *key, *low, *high;
    double scale;
} gauges[] = {
    {CABLE_CELSIUS, "Temperature", "AlarmTemperatureLowThresh", "AlarmTemperatureHighThresh", 1},
    {CABLE_VOLTS, "Supply Voltage Reporting", "AlarmVoltageLowThresh", "AlarmVoltageHighThresh", 1e-6},
    {CABLE_RX, "RX", "RXPowerLowThresh", "RXPowerHighThresh", 0},
    {CABLE_TX, "TX", "TXPowerLowThresh", "TXPowerHighThresh", 0},
};

/* A scale of 0 is for whole dBm, where a negative number comes as an unsigned one of 16 bits. */
static double read_number(const char *text, double scale)
{
    char *end = NULL;
    double value = text ? strtod(text, &end) : NAN;

    if (end == text || !isfinite(value))
        return NAN;
    return scale > 0 ? value * scale : value > INT16_MAX ? value - (UINT16_MAX + 1) : value;
}

/* "1.585 mW, 2.000 dBm", where -999.999 mW is no reading. */
static double read_power(const struct map *values, const char *direction, size_t lane)
{
    char *key = mem_printf("%s%zu Power", direction, lane + 1);
    const char *text = map_get(values, key), *comma = text ? strchr(text, ',') : NULL;

    free(key);
    return comma && *text != '-' ? read_number(comma + 1, 0) : NAN;
}

static const char *text_of(const struct map *values, const char *key)
{
    const char *text = map_get(values, key);

    return text && *text && !text_equal(text, "NA") && !text_equal(text, "N/A") ? text : NULL;
}

static void put_cable(struct row *port, const struct map *values, int64_t read_ms)
{
    struct row *cable = update_row((struct model *)row_model(port), KIND_CABLE, row_key(port));
    const char *type = text_of(values, "Type");
    size_t lanes = row_int(port, PORT_WIDTH) < WIDTH_4X ? (size_t)row_int(port, PORT_WIDTH) + 1 : MOST_LANES;

    update_text(cable, CABLE_VENDOR, text_of(values, "Vendor"));
    update_text(cable, CABLE_PART, text_of(values, "PN"));
    update_text(cable, CABLE_SERIAL, text_of(values, "SN"));
    update_int(cable, CABLE_PASSIVE, type && strcasestr(type, "copper") && !strcasestr(type, "active"));
    if (read_ms)
        update_int(cable, CABLE_READ, read_ms);
    for (const struct dumped_gauge *gauge = gauges; gauge < gauges + COUNT_OF(gauges); gauge++) {
        double readings[MOST_LANES] = {read_number(map_get(values, gauge->key), gauge->scale)};

        for (size_t lane = 0; gauge->scale == 0 && lane < lanes; lane++)
            readings[lane] = read_power(values, gauge->key, lane);
        cable_set_gauge(cable, gauge->field, readings, gauge->scale == 0 ? lanes : 1,
                        read_number(map_get(values, gauge->low), gauge->scale),
                        read_number(map_get(values, gauge->high), gauge->scale));
    }
}

/* The line has the port's GUID, which on some cards is the device's plus the port's number. */
static struct row *find_port(const struct model *model, const char *line)
{
    uint64_t number = strtoull(line + strlen("Port="), NULL, 10);
    uint64_t guid = strstr(line, "GUID=") ? strtoull(strstr(line, "GUID=") + strlen("GUID="), NULL, 16) : 0;

    return model_port(model, guid, number) ? model_port(model, guid, number)
                                           : model_port(model, guid - number, number);
}

void dump_read_cables(struct model *model, char *text)
{
    struct map values = {0};
    struct row *port = NULL;
    int64_t read_ms = 0;
    char *line;

    do {
        line = text_next_line(&text);

        char *colon = line ? strchr(line, ':') : NULL;

        if (!line || text_starts_with(line, "Port=")) {
            if (port && values.count)
                put_cable(port, &values, read_ms);
            map_free(&values, NULL);
            port = line ? find_port(model, line) : NULL;
        } else if (colon && text_starts_with(line, "# Running timestamp")) {
            read_ms = dump_time_ms(text_trim(colon + 1));
        } else if (colon) {
            *colon = '\0';
            map_put(&values, line, text_trim(colon + 1));
        }
    } while (line);
}
