#include "sources/fabric/short_names.h"

#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "model/update.h"

#include <stdlib.h>
#include <string.h>

enum {
    GUID_DIGITS = 16,
    SHORTEST_TAIL = 6,
};

static char *plain_name(const struct row *device)
{
    const char *name = row_string(device, DEVICE_NAME);

    /* The site's own name for it stands. */
    if (row_known(device, DEVICE_DESCRIPTION) && *row_string(device, DEVICE_DESCRIPTION) &&
        !text_equal(name, row_text(device, DEVICE_DESCRIPTION)))
        return mem_strdup(name);
    /* A description can be a factory's or a lie. The agent's word is better. */
    if (row_known(device, DEVICE_HCA))
        return mem_printf("%s %s", row_string(device, DEVICE_NODE), row_text(device, DEVICE_HCA));

    char *managed = device_managed_name(name);

    return managed ? managed : mem_strdup(name);
}

static const char *guid_tail(const struct label *guid, size_t digits)
{
    return guid->text + strlen(guid->text) - digits;
}

static bool tails_differ(const struct vec *devices, size_t digits)
{
    struct map tails = {0};

    vec_each (struct row *, device, devices) {
        struct label guid = units_guid(row_uint(device, DEVICE_GUID));

        map_put(&tails, guid_tail(&guid, digits), device);
    }

    bool differ = tails.count == devices->count;

    map_free(&tails, NULL);
    return differ;
}

/* The maker's name tells nothing, and makes room for what does. */
static void tell_apart(const char *name, const struct vec *devices)
{
    static const char maker[] = "Mellanox Technologies";
    const char *found = strstr(name, maker);
    char *rest = found && strlen(name) > strlen(maker)
                     ? mem_printf("%.*s%s", (int)(found - name), name, found + strlen(maker))
                     : mem_strdup(name);
    const char *stem = text_trim(rest);
    size_t digits = SHORTEST_TAIL;

    while (digits < GUID_DIGITS && !tails_differ(devices, digits))
        digits += 2;
    vec_each (struct row *, device, devices) {
        struct label guid = units_guid(row_uint(device, DEVICE_GUID));

        update_printf(device, DEVICE_SHORT_NAME, "%s %s", stem, guid_tail(&guid, digits));
    }
    free(rest);
}

void short_names_assign(struct model *model)
{
    struct map by_name = {0};

    model_each (device, model, KIND_DEVICE) {
        char *name = plain_name(device);

        vec_push(map_list(&by_name, name), device);
        free(name);
    }
    map_each (entry, &by_name) {
        const struct vec *devices = entry->value;

        if (devices->count == 1)
            update_text(devices->items[0], DEVICE_SHORT_NAME, entry->key);
        else
            tell_apart(entry->key, devices);
    }
    map_free_lists(&by_name);
}
