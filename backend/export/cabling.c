#include "export/cabling.h"

#include "base/map.h"
#include "base/sheet.h"
#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>

/* A name that will stand when the part is replaced, if it has one. `holders` has the devices of each name. */
static void add_end(struct buf *out, const struct row *port, const struct map *holders)
{
    const struct row *device = row_parent(port);
    const char *name = row_string(device, DEVICE_NAME);
    bool unique = ((const struct vec *)map_get(holders, name))->count == 1;
    bool is_card = !row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH);
    char *own = device_managed_name(name);

    if (!own && row_text(device, DEVICE_HCA) && !text_starts_with(name, row_string(device, DEVICE_NODE)))
        own = mem_printf("%s %s", row_string(device, DEVICE_NODE), row_text(device, DEVICE_HCA));
    sheet_add_text(out, own && (unique || is_card) ? own
                        : unique                   ? name
                                                   : units_guid(row_uint(device, DEVICE_GUID)).text);
    buf_printf(out, ",%u", (unsigned)row_uint(port, PORT_NUMBER));
    free(own);
}

/* From the lower end. */
static bool starts_link(const struct row *port)
{
    const struct row *peer = port_live_peer(port);
    int64_t climb = row_int(row_parent(peer), DEVICE_LEVEL) - row_int(row_parent(port), DEVICE_LEVEL);

    return peer && !row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_AGGREGATION) &&
           (climb ? climb > 0 : key_compare(row_key(port), row_key(peer)) < 0);
}

size_t cabling_write(const struct model *model, struct buf *out)
{
    struct map holders = {0};
    struct vec lines = {0};

    model_each (device, model, KIND_DEVICE) {
        row_each_child (port, device, KIND_PORT) {
            struct vec *list = map_list(&holders, row_string(device, DEVICE_NAME));

            if (port_live_peer(port) && (!list->count || list->items[list->count - 1] != device))
                vec_push(list, device);
        }
    }
    model_each (port, model, KIND_PORT) {
        struct buf line = {0};

        if (!starts_link(port))
            continue;
        add_end(&line, port, &holders);
        buf_puts(&line, ",");
        add_end(&line, port_peer(port), &holders);
        vec_push(&lines, line.data);
    }
    vec_sort_unique(&lines);
    buf_puts(out, "StartDevice,StartPort,EndDevice,EndPort\n");
    vec_each (const char *, line, &lines)
        buf_printf(out, "%s\n", line);

    size_t count = lines.count;

    vec_free_all(&lines);
    map_free_lists(&holders);
    return count;
}
