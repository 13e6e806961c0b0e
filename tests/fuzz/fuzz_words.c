/* Short things that users type: commands, which must split the same once quoted, and amounts. */
#include "support/fuzz.h"

#include "base/text.h"
#include "base/units.h"
#include "model/phrase.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

static void check_command(const char *text)
{
    struct vec words = {0}, again = {0};
    struct buf quoted = {0};
    struct error error;

    if (text_split_words(text, &words, &error)) {
        fuzz_decoded(words.count > 1);
        text_add_command(&quoted, &words);
        bool split = text_split_words(buf_text(&quoted), &again, &error);

        assert(split && again.count == words.count);
        for (size_t i = 0; i < words.count; i++)
            assert(text_equal(words.items[i], again.items[i]));
    }
    buf_free(&quoted);
    vec_free_all(&words);
    vec_free_all(&again);
}

static void check_amounts(const char *text)
{
    struct error error;
    double real;
    int64_t bytes;

    if (fuzz_decoded(units_parse_duration(text, &real, &error))) {
        assert(isfinite(real) && real >= 0);
        units_age(real);
    }
    if (fuzz_decoded(units_parse_size(text, &bytes, &error)))
        assert(bytes >= 0);
    if (fuzz_decoded(text_to_real(text, &real))) {
        assert(isfinite(real));
        units_short(real);
        units_bytes(real);
        units_bit_rate(real);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    struct buf phrase = {0}, wrapped = {0};

    check_command(text);
    check_amounts(text);
    text_add_wrapped(&wrapped, text, 1 + size % 20, " ");
    phrase_add_clean(&phrase, text);
    char *plain = phrase_plain(buf_text(&phrase));

    assert(text_is_clean(plain));
    free(plain);
    buf_free(&phrase);
    buf_free(&wrapped);
    free(text);
    return 0;
}
