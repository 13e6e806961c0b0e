#include "views/device_list.h"

#include "base/map.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static size_t size_of_texts(const struct model *model)
{
    size_t size = 0;

    model_each (device, model, KIND_DEVICE)
        size += (device_short_name(device) ? strlen(device_short_name(device)) : 0) +
                strlen(row_string(device, DEVICE_NODE)) + 2;
    return size;
}

/* The room has been reserved, so earlier copies stay where they are. */
static const char *copy_text(struct device_list *list, const char *text)
{
    size_t start = list->texts.length;

    if (!text)
        return NULL;
    buf_add(&list->texts, text, strlen(text) + 1);
    return list->texts.data + start;
}

/* Puts each device where `places` says. */
static void fill(struct device_list *list, const struct model *model)
{
    const uint32_t *place = list->places;

    buf_truncate(&list->texts, 0);
    buf_reserve(&list->texts, size_of_texts(model));
    model_each (device, model, KIND_DEVICE) {
        list->devices[*place++] = (struct listed_device){
            .list = list,
            .row = device,
            .guid = row_key(device)->number[0],
            .name = copy_text(list, device_short_name(device)),
            .node = copy_text(list, row_text(device, DEVICE_NODE)),
            .level = row_int(device, DEVICE_LEVEL),
            .is_switch = row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH),
            .is_aggregation = row_is(device, DEVICE_TYPE, DEVICE_IS_AGGREGATION),
        };
    }
}

static int compare_devices(const void *left_device, const void *right_device)
{
    const struct listed_device *left = left_device, *right = right_device;
    int order = text_compare_natural(left->name ? left->name : "", right->name ? right->name : "");

    return order ? order : (left->guid > right->guid) - (left->guid < right->guid);
}

static bool is_sorted(const struct device_list *list)
{
    for (size_t i = 1; i < list->count; i++)
        if (compare_devices(&list->devices[i - 1], &list->devices[i]) > 0)
            return false;
    return true;
}

/* The slot that holds the GUID, or the free one where it belongs. */
static uint32_t *slot_of(const struct device_list *list, uint64_t guid)
{
    size_t mask = list->slot_count - 1, at = map_hash_number(0, guid) & mask;

    while (list->slots[at] && list->devices[list->slots[at] - 1].guid != guid)
        at = (at + 1) & mask;
    return &list->slots[at];
}

static void resize(struct device_list *list, size_t count)
{
    list->count = count;
    list->devices = mem_resize(list->devices, count + 1, sizeof(*list->devices));
    list->places = mem_resize(list->places, count + 1, sizeof(*list->places));
    for (size_t i = 0; i < count; i++)
        list->places[i] = (uint32_t)i;
    list->slot_count = 1;
    while (list->slot_count <= 3 * count)
        list->slot_count *= 2;
    list->slots = mem_resize(list->slots, list->slot_count, sizeof(*list->slots));
}

void device_list_read(struct device_list *list, const struct model *model)
{
    if (!list->devices || list->count != model_count(model, KIND_DEVICE))
        resize(list, model_count(model, KIND_DEVICE));
    fill(list, model);

    bool moved = !is_sorted(list);
    if (moved)
        qsort(list->devices, list->count, sizeof(*list->devices), compare_devices);
    memset(list->slots, 0, list->slot_count * sizeof(*list->slots));
    for (size_t i = 0; i < list->count; i++)
        *slot_of(list, list->devices[i].guid) = (uint32_t)i + 1;
    if (!moved)
        return;

    uint32_t *place = list->places;
    model_each (device, model, KIND_DEVICE)
        *place++ = *slot_of(list, row_key(device)->number[0]) - 1;
}

void device_list_free(struct device_list *list)
{
    free(list->devices);
    free(list->places);
    free(list->slots);
    buf_free(&list->texts);
}

const struct listed_device *device_list_peer(const struct device_list *list, const struct row *port)
{
    uint64_t guid = row_uint(port, PORT_PEER_GUID);
    uint32_t slot = guid ? *slot_of(list, guid) : 0;

    return slot ? &list->devices[slot - 1] : NULL;
}

size_t device_list_place(const struct listed_device *device)
{
    return (size_t)(device - device->list->devices);
}
