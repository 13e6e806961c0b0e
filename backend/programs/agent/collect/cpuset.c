#include "programs/agent/collect/cpuset.h"

#include <ctype.h>
#include <stdlib.h>

bool cpuset_has(const struct cpuset *set, int64_t cpu)
{
    return cpu >= 0 && cpu < CPUSET_LIMIT && (set->bits[cpu / 64] >> (cpu % 64) & 1);
}

void cpuset_add(struct cpuset *set, int64_t cpu)
{
    if (cpu >= 0 && cpu < CPUSET_LIMIT)
        set->bits[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

bool cpuset_parse(struct cpuset *set, const char *list)
{
    *set = (struct cpuset){0};
    while (list && isdigit((unsigned char)*list)) {
        char *end;
        long first = strtol(list, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = first; cpu <= last && cpu < CPUSET_LIMIT; cpu++)
            cpuset_add(set, cpu);
        if (*end == '\0' || *end == '\n')
            return true;
        list = *end == ',' ? end + 1 : NULL;
    }
    *set = (struct cpuset){0};
    return false;
}
