/* A plan or a sheet of locations, held against a small fabric and judged. */
#include "support/fuzz.h"

#include "model/update.h"
#include "rules/rules.h"
#include "sources/cabling/compare.h"

#include <string.h>

static void add_end(struct model *model, uint64_t guid, uint64_t number, uint64_t peer_guid,
                    uint64_t peer_number)
{
    struct row *port = update_row(model, KIND_PORT, KEY(.number = {guid, number})),
               *device = row_parent(port);

    update_printf(device, DEVICE_SHORT_NAME, guid == 9 ? "leaf" : "n%d mlx5_0", (int)guid);
    update_int(device, DEVICE_TYPE, guid == 9 ? DEVICE_IS_SWITCH : DEVICE_IS_HCA);
    update_int(device, DEVICE_MODEL, 0xd2f2);
    update_int(device, DEVICE_PORTS, guid == 9 ? 65 : 1);
    if (guid != 9)
        update_printf(device, DEVICE_NODE, "n%d", (int)guid);
    update_int(port, PORT_STATE, LINK_ACTIVE);
    update_uint(port, PORT_PEER_GUID, peer_guid);
    update_uint(port, PORT_PEER_PORT, peer_number);
}

static void judge_plan(const struct cabling *cabling)
{
    struct config *config = config_new();
    struct rules *rules = rules_new(config, 0, &(struct error){0});
    struct model *model = model_new();

    for (uint64_t host = 1; host <= 4; host++) {
        add_end(model, host, 1, 9, host);
        add_end(model, 9, host, host, 1);
    }
    update_int(model_cluster(model), CLUSTER_SURVEYED, true);
    cabling_compare(cabling, model);
    rules_run(rules, model, NULL);
    rules_free(rules);
    model_free(model);
    config_free(config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cabling cabling = {0};
    struct buf text = {0};
    struct error error;

    buf_add(&text, data, strnlen((const char *)data, size));
    cabling_read_locations(&cabling, &text, &error);
    if (fuzz_decoded(cabling_read_plan(&cabling, "plan", &text, &error)))
        judge_plan(&cabling);
    cabling_free(&cabling);
    buf_free(&text);
    return 0;
}
