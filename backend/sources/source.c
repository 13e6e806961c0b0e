#include "sources/source.h"

#include <stdlib.h>

bool live_start_source(struct live *live, const struct source_ops *ops, struct error *error)
{
    struct running_source source = {.ops = ops};

    if (!ops->start(live, &source.self, error))
        return false;
    if (source.self) {
        struct running_source *kept = mem_new(1, sizeof(*kept));

        *kept = source;
        vec_push(&live->sources, kept);
    }
    return true;
}

void live_stop_sources(struct live *live)
{
    while (live->sources.count) {
        struct running_source *source = vec_remove_at(&live->sources, live->sources.count - 1);

        source->ops->stop(source->self);
        free(source);
    }
    vec_free(&live->sources);
}

void *live_source(const struct live *live, const struct source_ops *ops)
{
    vec_each (const struct running_source *, source, &live->sources)
        if (source->ops == ops)
            return source->self;
    return NULL;
}
