#include "sources/fabric/forwarding.h"

#include "base/mem.h"
#include "programs/fabric/protocol.h"

#include <string.h>

struct table_block {
    uint8_t ports[TABLE_BLOCK_LIDS];
    /* 0 until it has been answered for. */
    uint64_t read_ms;
    bool known, awaited;
};

int forwarding_exit(struct forwarding *forwarding, uint64_t guid, unsigned lid, uint64_t not_before_ms)
{
    unsigned number = lid / TABLE_BLOCK_LIDS;
    struct table_block *block = guid_table_get(&forwarding->index, guid, number);

    if (block && block->read_ms && block->read_ms >= not_before_ms)
        return block->known ? block->ports[lid % TABLE_BLOCK_LIDS] : EXIT_PORT_UNKNOWN;
    if (!forwarding->available || number >= TABLE_BLOCKS)
        return EXIT_PORT_UNKNOWN;
    if (!block) {
        vec_push(&forwarding->blocks, block = mem_new(1, sizeof(*block)));
        guid_table_add(&forwarding->index, guid, number, block);
    }
    if (!block->awaited) {
        buf_add_u64(&forwarding->requests, guid);
        buf_add_u32(&forwarding->requests, number);
        block->awaited = true;
        forwarding->awaited++;
    }
    return EXIT_PORT_AWAITED;
}

/* A LID that comes or goes is no reroute. */
static size_t count_rerouted(const uint8_t *old, const uint8_t *now)
{
    size_t count = 0;
    for (size_t i = 0; i < TABLE_BLOCK_LIDS; i++)
        count += old[i] != now[i] && old[i] != TABLE_NO_ROUTE && now[i] != TABLE_NO_ROUTE;
    return count;
}

bool forwarding_take(struct forwarding *forwarding, struct cursor *in, uint64_t now_ms)
{
    forwarding->lmc = cursor_u8(in) & 7;
    while (in->left) {
        uint64_t guid = cursor_u64(in);
        struct table_block *block = guid_table_get(&forwarding->index, guid, cursor_u32(in));
        const uint8_t *ports = cursor_u8(in) ? cursor_bytes(in, TABLE_BLOCK_LIDS) : NULL;

        if (in->failed || !block || !block->awaited)
            return false;
        forwarding->rerouted += ports && block->known ? count_rerouted(block->ports, ports) : 0;
        *block = (struct table_block){.read_ms = now_ms, .known = ports != NULL};
        if (ports)
            memcpy(block->ports, ports, TABLE_BLOCK_LIDS);
        forwarding->awaited--;
    }
    return true;
}

void forwarding_give_up(struct forwarding *forwarding)
{
    vec_each (struct table_block *, block, &forwarding->blocks)
        block->awaited = false;
    buf_truncate(&forwarding->requests, 0);
    forwarding->awaited = 0;
    forwarding->available = false;
}

void forwarding_free(struct forwarding *forwarding)
{
    guid_table_free(&forwarding->index);
    vec_free_all(&forwarding->blocks);
    buf_free(&forwarding->requests);
}
