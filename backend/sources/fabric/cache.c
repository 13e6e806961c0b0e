#include "sources/fabric/cache.h"

#include "base/state_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LONG_PAUSE_MS = 86400000
};

static const struct state_format format = {.magic = "FTOPTOPO", .version = 1};

char *cache_path(const struct config *config)
{
    char host[256] = "";
    struct buf way = {0};

    gethostname(host, sizeof host - 1);
    buf_printf(&way, "%s\n%s\n%s\n%" PRId64, host, config->fabric_via ? config->fabric_via : "",
               config->ca ? config->ca : "", config->port);

    char *name = mem_printf("topology-%016" PRIx64, state_checksum(way.data, way.length));
    char *path = config_state_path(config, name);

    buf_free(&way);
    free(name);
    return path;
}

static void forget_old_links(struct topology *topology, int64_t oldest_ms)
{
    vec_each (struct fabric_device *, device, &topology->devices) {
        device_each_port(port, device)
        {
            if (port->down_since_ms && port->down_since_ms < oldest_ms)
                topology_uncable(port);
        }
    }
}

void cache_load(struct topology *topology, struct mastership *master, const char *path, int64_t now_ms,
                int64_t memory_ms)
{
    struct buf bytes = {0};
    struct error error;

    if (state_file_read(path, &format, &bytes, NULL, &error) == STATE_READ) {
        struct cursor in = cursor_over(bytes.data, bytes.length);

        if (topology_decode(topology, &in, &error)) {
            *master = mastership_decode(&in);
            /* After a long pause the clock may be wrong, so the pause does not count. */
            bool leapt = master->seen_ms && now_ms - master->seen_ms > LONG_PAUSE_MS;

            forget_old_links(topology, (leapt ? master->seen_ms : now_ms) - memory_ms);
        } else {
            topology_free(topology);
        }
    }
    buf_free(&bytes);
}

/* The master comes last, because a file of this version may end before it. */
void cache_encode(const struct topology *topology, const struct mastership *master, struct buf *out)
{
    topology_encode(topology, true, out);
    mastership_encode(master, out);
}

void cache_save(const char *path, const struct buf *encoded)
{
    struct error error;

    /* The history source reports a state folder that cannot be written. */
    state_file_write(path, &format, encoded, &error);
}
