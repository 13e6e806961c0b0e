#include "support/unit.h"

#include "base/file.h"
#include "base/map.h"
#include "base/vec.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *scratch;
static struct vec paths;

void unit_assert_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not contain \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

uint64_t unit_random(uint64_t *state)
{
    return map_hash_number(0x5eed, ++*state * 0x2545f4914f6cdd1dU);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *at UNUSED)
{
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(scratch);
    vec_free_all(&paths);
}

const char *unit_path(const char *name)
{
    if (!scratch) {
        const char *base = getenv("TMPDIR");

        scratch = mem_printf("%s/fabtop-test-XXXXXX", base ? base : "/tmp");
        if (!mkdtemp(scratch) || atexit(remove_scratch) != 0)
            abort();
    }
    char *path = mem_printf("%s/%s", scratch, name);

    vec_push(&paths, path);
    return path;
}

const char *unit_file(const char *name, const void *bytes, size_t length)
{
    const char *path = unit_path(name);
    FILE *file = fopen(path, "we");

    if (!file || fwrite(bytes, 1, length, file) != length || fclose(file) != 0)
        abort();
    return path;
}
