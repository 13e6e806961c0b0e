#include "sources/cabling/names.h"

#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Takes the name. */
static void index_name(struct map *index, char *name, const struct row *device)
{
    char *key = cabling_lower(name);
    struct vec *list = map_list(index, key);

    if (!list->count || list->items[list->count - 1] != device)
        vec_push(list, (void *)device);
    free(key);
    free(name);
}

void plan_names_index(struct plan_names *names, const struct model *model)
{
    model_each (device, model, KIND_DEVICE) {
        const char *host = row_text(device, DEVICE_NODE),
                   *description = row_string(device, DEVICE_DESCRIPTION);
        char *managed = device_managed_name(description);

        index_name(&names->devices, mem_strdup(row_string(device, DEVICE_SHORT_NAME)), device);
        index_name(&names->devices, mem_strdup(row_string(device, DEVICE_NAME)), device);
        index_name(&names->devices, mem_strdup(description), device);
        index_name(&names->devices, mem_strdup(units_guid(row_uint(device, DEVICE_GUID)).text), device);
        if (managed)
            index_name(&names->devices, managed, device);
        if (host)
            index_name(&names->hosts, mem_strndup(host, strcspn(host, ".")), device);
        if (host && device_card_name(device))
            index_name(&names->devices, mem_printf("%s %s", host, device_card_name(device)), device);
    }
}

void plan_names_free(struct plan_names *names)
{
    map_free_lists(&names->devices);
    map_free_lists(&names->hosts);
}

static bool has_live_link(const struct row *device)
{
    row_each_child (port, device, KIND_PORT)
        if (port_live_peer(port))
            return true;
    return false;
}

/* A card that has been replaced is remembered under the same name, so one that is cabled now goes first. With
 * `card`, only those of that name count. */
static const struct row *choose(const struct vec *devices, const char *card, bool *ambiguous)
{
    const struct row *chosen = NULL;
    size_t live = 0;

    for (size_t i = 0; devices && i < devices->count; i++) {
        const struct row *device = devices->items[i];

        if (card && (!device_card_name(device) || strcasecmp(device_card_name(device), card) != 0))
            continue;
        chosen = !chosen || has_live_link(device) ? device : chosen;
        live += has_live_link(device);
    }
    *ambiguous |= live > 1;
    return live > 1 ? NULL : chosen;
}

static const struct row *find_device(const struct plan_names *names, const char *name, bool *ambiguous)
{
    char *key = cabling_lower(name);
    const struct row *device = choose(map_get(&names->devices, key), NULL, ambiguous);

    free(key);
    return device;
}

static unsigned only_port(const struct row *device)
{
    const struct row *port = row_first_child(device, KIND_PORT);

    return port && !row_next_sibling(port) ? (unsigned)row_uint(port, PORT_NUMBER) : 1;
}

/* A host's port is a card's whole description, its name, or its number from 1; after the last two may come
 * /PORT. */
static void find_card(const struct plan_names *names, const struct vec *cards, const char *text,
                      struct found_end *found)
{
    char *card = mem_strndup(text, strcspn(text, "/:"));
    uint64_t index = 0, port = 0;

    text_to_uint(text + strlen(card) + (text[strlen(card)] != '\0'), 10, &port);
    found->host = row_text(cards->items[0], DEVICE_NODE);
    if (strchr(text, ' ')) {
        found->device = find_device(names, text, &found->ambiguous);
    } else if (text_to_uint(card, 10, &index) && index) {
        char *name = mem_printf("mlx5_%u", (unsigned)index - 1);
        const struct row *only = port ? NULL : choose(cards, NULL, &(bool){false});

        found->device = choose(cards, name, &found->ambiguous);
        if (only && model_port(row_model(only), row_uint(only, DEVICE_GUID), index)) {
            found->device = only;
            port = index;
        }
        free(name);
    } else {
        found->device = choose(cards, card, &found->ambiguous);
    }
    found->port = port && port <= UINT8_MAX ? (unsigned)port : only_port(found->device);
    free(card);
}

/* "Blade 04_Port 1/9" is port 9 of the chip NAME/L04/U1. */
static bool find_blade(const struct plan_names *names, const char *name, const char *text,
                       struct found_end *found)
{
    unsigned long numbers[3];
    char *rest = (char *)text;

    if (strncasecmp(text, "blade", strlen("blade")) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = strtoul(rest + strcspn(rest, "0123456789"), &rest, 10);

    char *chip = mem_printf("%s/L%02lu/U%lu", name, numbers[0], numbers[1]);

    found->device = find_device(names, chip, &found->ambiguous);
    found->port = numbers[2] <= row_uint(found->device, DEVICE_PORTS) ? (unsigned)numbers[2] : 0;
    free(chip);
    return true;
}

/* "Port 21", "P21" and "21.0" are 21. For the caller to free. */
static char *bare_port(const char *text)
{
    size_t word =
        strncasecmp(text, "port", strlen("port")) == 0 ? strlen("port") : strchr("pP", *text) && *text;

    word += strspn(text + word, " ");
    text += text[word] >= '0' && text[word] <= '9' ? word : 0;

    size_t length = strlen(text);
    return mem_strndup(text, length > 2 && text_equal(text + length - 2, ".0") ? length - 2 : length);
}

struct found_end plan_names_find(const struct plan_names *names, const struct planned_end *end)
{
    struct found_end found = {0};

    if (find_blade(names, end->device, end->port, &found))
        return found;

    char *port = bare_port(end->port), *host = cabling_lower(end->device);

    host[strchr(host, ' ') ? strlen(host) : strcspn(host, ".")] = '\0';
    if (map_get(&names->hosts, host)) {
        find_card(names, map_get(&names->hosts, host), port, &found);
    } else {
        found.device = find_device(names, end->device, &found.ambiguous);
        found.port = found.device ? device_port_of_label(found.device, port) : 0;
        found.host = row_text(found.device, DEVICE_NODE);
    }
    free(port);
    free(host);
    return found;
}
