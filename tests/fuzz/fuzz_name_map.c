#include "support/fuzz.h"

#include "sources/fabric/hosts.h"
#include "sources/fabric/names.h"
#include "sources/fabric/settings.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    struct name_map map = {0};
    struct error error;

    free(hosts_from_description(text));
    link_rate_gbps(text);
    fuzz_decoded(name_map_parse(&map, "names", text, &error));
    name_map_free(&map);
    free(text);
    return 0;
}
