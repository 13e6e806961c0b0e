/* What users type: config files, hostlists, commands, durations and times. */
#include "support/fuzz.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "config/config.h"

#include <stdlib.h>

static void check_hostlist(const char *text)
{
    struct vec names = {0}, back = {0};
    struct error error;

    if (fuzz_decoded(hostlist_expand(text, &names, &error)) && names.count < 2000) {
        char *folded = hostlist_fold(&names);

        vec_sort_unique(&names);
        if (!hostlist_expand(folded, &back, &error) || back.count != names.count)
            abort();
        free(folded);
    }
    vec_free_all(&names);
    vec_free_all(&back);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    struct config *config = config_new();
    struct buf clean = {0};
    struct error error;
    int64_t unix_ms;

    fuzz_decoded(config_read_text(config, "fuzz", text, &error));
    check_hostlist(text);
    if (fuzz_decoded(units_parse_time(text, 1798200000000, &unix_ms, &error)))
        units_time(unix_ms);
    text_add_clean(&clean, (const char *)data, size);
    if (!text_is_clean(clean.data))
        abort();
    buf_free(&clean);
    config_free(config);
    free(text);
    return 0;
}
