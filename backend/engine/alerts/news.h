/* Decides what one alert has to tell, so that one fault is one message. No I/O; times are the model's elapsed
 * time. */
#pragma once

#include "base/map.h"
#include "model/model.h"

#include <jansson.h>

/* Set the first two members, and zero the rest. */
struct news {
    enum severity least;
    int64_t after_ms;
    /* From a rule and a subject to its struct story. */
    struct map stories;
    int64_t sampled_ms;
    /* When something last became news, and since when a message has waited for more; or 0. */
    int64_t fresh_ms, waiting_ms;
};

void news_free(struct news *news);
/* Takes in a sample whose sources have settled. Returns {"opened": [...], "closed": [...]} when it is time
 * for a message, and then counts that as told. */
json_t *news_take(struct news *news, const struct model *model);
/* What has been told, for the next run. */
json_t *news_save(const struct news *news);
void news_load(struct news *news, json_t *saved);
