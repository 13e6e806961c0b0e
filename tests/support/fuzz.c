#include "support/fuzz.h"

static bool any_decoded;

bool fuzz_decoded(bool decoded)
{
    any_decoded |= decoded;
    return decoded;
}

bool fuzz_take_decoded(void)
{
    bool any = any_decoded;

    any_decoded = false;
    return any;
}
