/* Each port's M_Key, from OpenSM's cache folder. `guid2mkey` has lines of "0xPORT_GUID 0xKEY". `neighbors`,
 * beside it, has lines of "0xPORT_GUID:PORT 0xPORT_GUID:PORT", and tells whose key to send down a cable. */
#pragma once

#include "base/error.h"
#include "base/guid_table.h"
#include "base/vec.h"

#include <time.h>

/* Starts as {0}, with no keys. It owns its path and numbers. */
struct m_keys {
    char *path;
    struct timespec modified;
    struct guid_table keys, neighbours;
    struct vec numbers;
};

/* An empty path means OpenSM's default, which need not exist. Another file must be readable, and hold keys.
 * The error quotes nothing from it. */
bool m_keys_load(struct m_keys *keys, const char *path, struct error *error);
/* Reads the files again if OpenSM has rewritten them. */
void m_keys_refresh(struct m_keys *keys);
void m_keys_free(struct m_keys *keys);

/* Both give 0 if the files do not say. */
uint64_t m_keys_key(const struct m_keys *keys, uint64_t port_guid);
uint64_t m_keys_neighbour(const struct m_keys *keys, uint64_t port_guid, unsigned number);
