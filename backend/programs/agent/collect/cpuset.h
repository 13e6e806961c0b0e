/* Sets of logical CPUs, from the kernel's lists such as "0-3,8". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    CPUSET_LIMIT = 8192,
};

struct cpuset {
    uint64_t bits[CPUSET_LIMIT / 64];
};

/* Reads to the end of the line. False, with an empty set, for NULL, an empty list or anything else. */
bool cpuset_parse(struct cpuset *set, const char *list);
bool cpuset_has(const struct cpuset *set, int64_t cpu);
void cpuset_add(struct cpuset *set, int64_t cpu);
