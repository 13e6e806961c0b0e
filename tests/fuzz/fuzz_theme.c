/* A theme file: whatever it says, every colour stays within what the terminal has. */
#include "support/fuzz.h"

#include "term/theme.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    struct theme theme = {0};
    struct error error = {""};

    if (!fuzz_decoded(theme_read_text(&theme, "fuzz", text, &error)))
        assert(error.text[0]);
    for (int role = 0; role < ROLE_COUNT; role++) {
        for (int colors = 8; colors <= 256; colors *= 32) {
            struct style style = theme_style(&theme, colors, (enum role)role, ROLE_SELECTED);

            assert(style.foreground >= COLOR_OF_TERMINAL && style.foreground < colors);
            assert(style.background >= COLOR_OF_TERMINAL && style.background < colors);
        }
    }
    free(text);
    return 0;
}
