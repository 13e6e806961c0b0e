/* Stands in for libFuzzer's main: runs a fuzz target once on each file of a folder. */
#include "support/fuzz.h"

#include "base/file.h"
#include "base/text.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool went_as_named(const char *name, bool decoded)
{
    static const char *const found_by_fuzzing[] = {"crash-", "leak-", "oom-", "timeout-"};

    for (size_t i = 0; i < COUNT_OF(found_by_fuzzing); i++)
        if (text_starts_with(name, found_by_fuzzing[i]))
            return true;
    if (decoded != text_starts_with(name, "refused-"))
        return true;
    fprintf(stderr, "%s: %s\n", name, decoded ? "it decodes, and should not" : "it does not decode");
    return false;
}

static bool replay(const char *path)
{
    struct buf content = {0};
    struct error error;

    if (!file_read(path, 64 << 20, &content, &error)) {
        fprintf(stderr, "%s\n", error.text);
        return false;
    }
    /* A copy of the exact size lets AddressSanitizer see a read past the end. */
    uint8_t *exact = memcpy(mem_new(content.length, 1), buf_text(&content), content.length);

    LLVMFuzzerTestOneInput(exact, content.length);
    free(exact);
    buf_free(&content);
    return went_as_named(strrchr(path, '/') + 1, fuzz_take_decoded());
}

int main(int argc, char **argv)
{
    char *pattern = mem_printf("%s/*", argc == 2 ? argv[1] : "/nonexistent");
    glob_t files = {0};
    bool good = glob(pattern, 0, NULL, &files) == 0;

    if (!good)
        fprintf(stderr, "no inputs in %s\n", pattern);
    for (size_t i = 0; i < files.gl_pathc; i++)
        good &= replay(files.gl_pathv[i]);
    globfree(&files);
    free(pattern);
    return good ? 0 : 1;
}
