/* A command line, with a word on each line of the input. It is read and not run. */
#include "support/fuzz.h"

#include "base/text.h"
#include "cli.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* -c and ^FILE open what they name, which must not be this machine's files. */
    if (memchr(data, '/', size))
        return 0;

    char *text = mem_strndup((const char *)data, size), *rest = text;
    struct vec words = {0};
    struct error error = {""};
    struct cli cli;

    vec_push_copy(&words, "fabtop");
    vec_push_copy(&words, "--config=/dev/null");
    for (const char *word; (word = text_next_line(&rest));)
        vec_push_copy(&words, word);
    if (!fuzz_decoded(cli_parse(&cli, (int)words.count, (char **)words.items, &error)))
        assert(error.text[0]);
    assert(cli.command);
    cli_free(&cli);
    vec_free_all(&words);
    free(text);
    return 0;
}
