/* A large cluster, put straight into a model, for the benchmarks. One node in a hundred has a bad cable and a
 * slow socket, and half of the ports are busy. */
#pragma once

#include "model/model.h"

enum {
    GENERATED_DELAY_MS = 2000
};

struct model *generated_cluster(uint64_t hosts);
/* New readings for every port and socket. `sample` counts from 1. */
void generated_sample(struct model *model, uint64_t sample);
