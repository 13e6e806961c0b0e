/* The input as a whole state file, and then as the payload of a sound one, which gets it past the checksum.
 * Whatever loads must load again once saved. */
#include "support/fuzz.h"

#include "base/file.h"
#include "sources/fabric/cache.h"
#include "support/unit.h"

#include <assert.h>
#include <stdlib.h>

static bool load_and_save(const char *path)
{
    struct topology topology = {0};
    struct mastership master = {0};
    struct buf encoded = {0};

    cache_load(&topology, &master, path, 2000, 1000);
    bool loaded = fuzz_decoded(topology.devices.count > 0);

    if (loaded) {
        topology_route(&topology);
        topology_rank(&topology);
        cache_encode(&topology, &master, &encoded);
        cache_save(path, &encoded);
    }
    buf_free(&encoded);
    topology_free(&topology);
    return loaded;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *path;
    struct buf payload = {0};
    struct error error;

    if (!path)
        path = unit_path("topology");
    if (!file_replace(path, data, size, 0600, &error))
        abort();
    load_and_save(path);

    buf_add(&payload, data, size);
    cache_save(path, &payload);
    bool first = load_and_save(path), second = load_and_save(path);

    assert(first == second);
    buf_free(&payload);
    return 0;
}
