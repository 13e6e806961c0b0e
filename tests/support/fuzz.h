/* The entry point that each fuzz target defines. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A target passes through this whether a parser took its input. In the corpus, an input must be taken by at
 * least one parser, unless its name starts with "refused-": then by none. What libFuzzer adds may go either
 * way. */
bool fuzz_decoded(bool decoded);
/* Whether any was, since the last call. */
bool fuzz_take_decoded(void);
