/* Frame payloads, each after a 16-bit length, the first a key frame; then everything that reads a sample. */
#include "support/fuzz.h"

#include "export/json.h"
#include "export/prometheus.h"
#include "record/anonymize.h"
#include "record/codec.h"
#include "record/format.h"
#include "report.h"

static void use_sample(const struct sample_tables *sample)
{
    struct anonymizer *anonymizer = anonymizer_new();
    struct model *model = model_new();
    struct prometheus_sample *metrics = prometheus_sample_new();
    struct sample_tables written = {0};
    struct buf out = {0};

    codec_encode(&written, anonymizer_apply(anonymizer, sample, true), true, &out);
    sample_tables_to_model(sample, model);
    json_write_model(model, &out);
    report_write(model, &out);
    prometheus_take(metrics, model);
    prometheus_format(metrics, &out);
    prometheus_sample_free(metrics);
    buf_free(&out);
    sample_tables_free(&written);
    model_free(model);
    anonymizer_free(anonymizer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    struct sample_tables sample = {0};

    for (bool key = true; in.left; key = false) {
        size_t length = cursor_u8(&in);

        length |= (size_t)cursor_u8(&in) << 8;
        length = length < in.left ? length : in.left;
        if (!codec_decode(&sample, key, false, cursor_bytes(&in, length), length,
                          &(struct codec_budget){.allowed = MEMORY_LIMIT}))
            break;
        use_sample(&sample);
        fuzz_decoded(!in.left);
    }
    sample_tables_free(&sample);
    return 0;
}
