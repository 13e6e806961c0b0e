#include "support/fuzz.h"

#include "fabric/hosts.h"
#include "fabric/names.h"
#include "fabric/settings.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    struct name_map map = {0};
    struct error error;

    free(hosts_from_description(text));
    settings_rate_gbps(text);
    name_map_parse(&map, "names", text, &error);
    name_map_free(&map);
    free(text);
    return 0;
}
