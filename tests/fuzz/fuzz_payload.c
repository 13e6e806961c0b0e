/* Frame payloads, each after a 16-bit length, the first a key frame; then everything that reads a sheet. */
#include "support/fuzz.h"

#include "export/json.h"
#include "export/prometheus.h"
#include "record/anonymize.h"
#include "record/codec.h"
#include "report.h"

static void use_sheet(const struct sheet *sheet)
{
    struct anonymizer *anonymizer = anonymizer_new();
    struct model *model = model_new();
    struct prometheus_sample *sample = prometheus_sample_new();
    struct sheet written = {0};
    struct buf out = {0};

    codec_encode(&written, anonymizer_apply(anonymizer, sheet, true), true, &out);
    sheet_to_model(sheet, model);
    json_write_model(model, &out);
    report_write(model, &out);
    prometheus_take(sample, model);
    prometheus_format(sample, &out);
    prometheus_sample_free(sample);
    buf_free(&out);
    sheet_free(&written);
    model_free(model);
    anonymizer_free(anonymizer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    struct sheet sheet = {0};

    for (bool key = true; in.left; key = false) {
        size_t length = cursor_u8(&in);

        length |= (size_t)cursor_u8(&in) << 8;
        length = length < in.left ? length : in.left;
        if (!codec_decode(&sheet, key, cursor_bytes(&in, length), length))
            break;
        use_sheet(&sheet);
    }
    sheet_free(&sheet);
    return 0;
}
