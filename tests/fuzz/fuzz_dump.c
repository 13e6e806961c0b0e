/* An ibdiagnet2 dump, and after a form feed its file of cables. */
#include "support/fuzz.h"

#include "export/cabling.h"
#include "sources/fabric/dump.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fabric_ingest ingest = {.model = model_new()};
    struct buf text = {0}, plan = {0};

    buf_add(&text, data, strnlen((const char *)data, size));
    if (fuzz_decoded(dump_read(&ingest, &text, &(struct error){0}))) {
        dump_read_cables(ingest.model, text.data + strcspn(text.data, "\f"));
        cabling_write(ingest.model, &plan);
    }
    fabric_ingest_free(&ingest);
    model_free(ingest.model);
    buf_free(&text);
    buf_free(&plan);
    return 0;
}
