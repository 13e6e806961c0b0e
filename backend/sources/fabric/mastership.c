#include "sources/fabric/mastership.h"

#include "model/subnets.h"
#include "model/update.h"

static const struct row *find_device(const struct model *model, uint64_t guid)
{
    return model_find(model, KIND_DEVICE, KEY(.number = {guid}));
}

static void show_failover(const struct mastership *mastership, struct row *subnet)
{
    const char *name = row_text(find_device(row_model(subnet), mastership->previous_guid), DEVICE_NAME);

    update_text(subnet, SUBNET_FIELD(subnet, SM_PREVIOUS), name ? name : "unnamed");
    update_uint(subnet, SUBNET_FIELD(subnet, SM_PREVIOUS_GUID), mastership->previous_guid);
    update_int(subnet, SUBNET_FIELD(subnet, SM_CHANGED), mastership->changed_ms);
}

void mastership_note(struct mastership *mastership, struct row *subnet, uint64_t guid, int64_t now_ms)
{
    /* A remembered master that this fabric does not hold was another fabric's. */
    if (mastership->remembered && !find_device(row_model(subnet), mastership->guid))
        *mastership = (struct mastership){0};

    bool moved = mastership->guid && mastership->guid != guid;

    if (moved) {
        mastership->previous_guid = mastership->guid;
        mastership->changed_ms = now_ms;
    }
    if (moved || (mastership->remembered && mastership->previous_guid))
        show_failover(mastership, subnet);
    mastership->guid = guid;
    mastership->seen_ms = now_ms;
    mastership->remembered = false;
}

void mastership_expire(struct mastership *mastership, int64_t oldest_ms)
{
    if (mastership->seen_ms < oldest_ms)
        *mastership = (struct mastership){0};
    if (mastership->changed_ms < oldest_ms)
        mastership->previous_guid = 0;
}

void mastership_encode(const struct mastership *mastership, struct buf *out)
{
    buf_add_u64(out, mastership->guid);
    buf_add_zigzag(out, mastership->seen_ms);
    buf_add_u64(out, mastership->previous_guid);
    buf_add_zigzag(out, mastership->changed_ms);
}

struct mastership mastership_decode(struct cursor *in)
{
    struct mastership mastership = {.remembered = true};

    mastership.guid = cursor_u64(in);
    mastership.seen_ms = cursor_zigzag(in);
    mastership.previous_guid = cursor_u64(in);
    mastership.changed_ms = cursor_zigzag(in);
    return in->failed ? (struct mastership){0} : mastership;
}
