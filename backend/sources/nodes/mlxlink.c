#include "sources/nodes/mlxlink.h"

#include "base/text.h"
#include "model/cables.h"
#include "model/update.h"
#include "sources/nodes/fields.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LANES = 8,
    LONGEST_TEXT = 200
};

/* NULL for none. */
static const char *text_of(const json_t *section, const char *key)
{
    const char *text = json_string_value(json_object_get(section, key));

    return text && *text && !text_equal(text, "N/A") && strlen(text) <= LONGEST_TEXT ? text : NULL;
}

static double next_number(const char **text, double scale)
{
    char *end;
    double value = strtod(*text, &end);

    value = end == *text || !isfinite(value) ? NAN : value * scale;
    *text = end;
    return value;
}

/* "3.608,3.292 [-9.914..6.999]": the lanes, and then the limits. */
static void put_gauge(struct row *cable, enum field field, const char *text, double scale)
{
    const char *low = text ? strchr(text, '[') : NULL, *high = low ? strstr(low++, "..") : NULL;
    double lanes[MOST_LANES];
    size_t count = 0;

    for (; text && count < MOST_LANES; text = *text == ',' ? text + 1 : NULL)
        lanes[count++] = next_number(&text, scale);
    if (high)
        high += strlen("..");
    cable_set_gauge(cable, field, lanes, count, high ? next_number(&low, scale) : NAN,
                    high ? next_number(&high, scale) : NAN);
}

static void put_cable(struct row *cable, const json_t *output)
{
    static const char *const names[] = {"Vendor Name", "Vendor Part Number", "Vendor Serial Number"};
    static const char *const rates[] = {"Raw Physical BER", "Effective Physical BER", "Symbol BER"};
    const json_t *module = json_object_get(output, "Module Info");
    const char *type = text_of(module, "Cable Type");

    for (unsigned i = 0; i < COUNT_OF(names); i++) {
        const char *rate = text_of(json_object_get(output, "Physical Counters and BER Info"), rates[i]);
        double value = rate ? next_number(&rate, 1) : NAN;

        update_text(cable, CABLE_VENDOR + i, text_of(module, names[i]));
        /* 15E-255 stands for none. */
        update_real(cable, CABLE_RAW_BER + i, value < 1e-200 ? 0 : value);
    }
    update_int(cable, CABLE_PASSIVE, type && strcasestr(type, "passive"));
    put_gauge(cable, CABLE_CELSIUS, text_of(module, "Temperature [C]"), 1);
    put_gauge(cable, CABLE_VOLTS, text_of(module, "Voltage [mV]"), 1e-3);
    put_gauge(cable, CABLE_RX, text_of(module, "Rx Power Current [dBm]"), 1);
    put_gauge(cable, CABLE_TX, text_of(module, "Tx Power Current [dBm]"), 1);
}

/* A node speaks only for its own cards. */
bool mlxlink_take(struct model *model, const char *node, const struct message *message, int64_t now_ms)
{
    struct key key = {.number = {fields_guid(message_get(message, "guid")), 1}};
    const struct row *device = model_find(model, KIND_DEVICE, KEY(.number = {key.number[0]}));
    size_t before = model_count(model, KIND_CABLE);
    struct buf text = {0};

    for (size_t i = 0; i < message->count; i++)
        buf_puts(&text, text_equal(message->words[i].key, "json") ? message->words[i].value : "");

    json_t *whole = json_loads(buf_text(&text) + strcspn(buf_text(&text), "{"), JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *output = json_object_get(json_object_get(whole, "result"), "output");

    if (output && key.number[0] && !row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH) &&
        (!row_is(device, DEVICE_VERIFIED, true) || text_equal(row_text(device, DEVICE_NODE), node))) {
        struct row *cable = update_row(model, KIND_CABLE, &key);

        update_text(cable, CABLE_NODE, node);
        update_int(cable, CABLE_READ, now_ms);
        put_cable(cable, output);
    }
    json_decref(whole);
    buf_free(&text);
    return model_count(model, KIND_CABLE) > before;
}
