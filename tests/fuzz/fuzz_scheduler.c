/* Every scheduler's parsers, and reasons. The first byte picks one: 0 to 4 Slurm, 5 to 9 Torque, 10 to 14
 * OpenPBS, counted from 'a'. */
#include "support/fuzz.h"

#include "sources/scheduler/batch.h"
#include "sources/scheduler/reason.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void try_reason(const char *text)
{
    char *added = reason_add(text, REASON_OPERATOR, text, "ann", 79);

    assert(!added || strlen(added) <= 79);
    free(added);
    free(reason_without(text, NULL, NULL));
    assert(batch_parse_clock(text) >= BATCH_NOT_KNOWN);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct scheduler_ops *const all[] = {&slurm_ops, &torque_ops, &pbs_ops};

    if (!size)
        return 0;
    unsigned choice = (uint8_t)(data[0] - 'a');
    const struct scheduler_ops *ops = all[choice / SUBJECT_COUNT % COUNT_OF(all)];
    enum batch_subject subject = choice % SUBJECT_COUNT;
    char *text = mem_strndup((const char *)data + 1, size - 1);
    struct batch_report report = {0};
    struct error error;

    try_reason(text);
    if (ops->listings[subject].parse && fuzz_decoded(batch_parse(ops, subject, text, "~", &report, &error)))
        map_each (entry, &report.nodes)
            assert(batch_node_name_is_safe(entry->key));
    batch_report_free(&report);
    free(text);
    return 0;
}
