/* A file of nodes, as -w ^FILE reads it: only safe names come out, and a set of them finds each. */
#include "support/fuzz.h"

#include "base/file.h"
#include "base/hostlist.h"
#include "base/hostset.h"
#include "support/unit.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MOST_NAMES_CHECKED = 500
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *argument;
    struct vec names = {0};
    struct hostset set = {0};
    struct error error = {""};

    if (!argument)
        argument = mem_printf("^%s", unit_path("nodes"));
    if (!file_replace(argument + 1, data, size, 0600, &error))
        abort();
    if (!fuzz_decoded(hostlist_expand_argument(argument, &names, &error)))
        assert(error.text[0]);
    assert(names.count <= HOSTLIST_LIMIT);
    for (size_t i = 0; i < names.count && i < MOST_NAMES_CHECKED; i++) {
        hostset_add(&set, names.items[i]);
        assert(hostlist_name_is_safe(names.items[i]) && hostset_has(&set, names.items[i]));
    }
    hostset_free(&set);
    vec_free_all(&names);
    return 0;
}
