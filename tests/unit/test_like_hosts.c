/* Hosts are compared with their like, as their agents describe them. */
#include "support/unit.h"

#include "model/update.h"
#include "rules/rules.h"

#include <stdio.h>
#include <string.h>

/* A host is its machine model, a space, and a letter for each card: a capital if its port is up.
 * I is InfiniBand, R fast Ethernet, E slow Ethernet, V a virtual function and F an EFA device. */
static const struct example {
    const char *hosts[8];
    /* A letter for each host: . for no finding, or w, W or C for a watch, a warning or a critical one. */
    const char *verdicts;
} examples[] = {
    /* A lost card, whatever the others are now called. */
    {{"A IIII", "A IIII", "A IIII", "A III"}, "...C"},
    {{"A IIII", "A IIII", "A IIII", "A III", "A II"}, "...CC"},
    {{"A II", "A I"}, ".W"},
    /* Hosts that may have been built with fewer. */
    {{"A II", "A II", "A I", "A I"}, "...."},
    {{"A II", "A II", "A II", "A II", "A I", "A I", "A I"}, "....WWW"},
    {{"A I", "A I", "A II"}, "..."},
    {{"A I", "A I", "A "}, "..w"},
    /* Spare Ethernet ports neither raise a finding nor hide one. */
    {{"A iEE", "A IEE", "A IEE", "A IEe", "A IEe", "A IEE"}, "C....."},
    {{"A IIEe", "A IIEe", "A IiEE"}, "..C"},
    {{"A IEe", "A IEe", "A Iee"}, "..W"},
    /* Without InfiniBand, the fastest cards are the rails. */
    {{"A RREE", "A RREE", "A RREe", "A RrEE", "A RREE"}, "...C."},
    {{"A IVVV", "A IVVV", "A IVvv", "A I"}, "...."},
    {{"A II", "A II", "A II", "A Ii", "B Ii", "B Ii"}, "...C.."},
    {{"A FF", "A FF", "A F"}, "..."},
};

static void add_host(struct model *model, const char *name, const char *host)
{
    update_printf(update_row(model, KIND_NODE, KEY(.text = {name})), NODE_MODEL, "%c", host[0]);
    for (const char *card = host + 2; *card; card++) {
        char hca[16], kind = (char)(*card & ~' ');

        snprintf(hca, sizeof hca, "mlx5_%d", (int)(card - host - 2));

        struct row *port = update_row(model, KIND_HCA_PORT, KEY(.text = {name, hca}, .number = {1}));

        update_printf(row_parent(port), HCA_BOARD, "%c", kind);
        update_int(row_parent(port), HCA_VIRTUAL, kind == 'V');
        update_text(port, HCA_PORT_LINK_LAYER,
                    strchr("RE", kind) ? "Ethernet"
                    : kind == 'F'      ? "Unknown"
                                       : "InfiniBand");
        update_int(port, HCA_PORT_STATE, kind == *card ? LINK_ACTIVE : LINK_DOWN);
        update_int(port, HCA_PORT_WIDTH, kind == 'E' ? WIDTH_1X : WIDTH_4X);
        update_int(port, HCA_PORT_SPEED, SPEED_HDR);
    }
}

static void test_examples(void **state UNUSED)
{
    static const char *const names[] = {"n0", "n1", "n2", "n3", "n4", "n5", "n6"};

    for (const struct example *example = examples; example < examples + COUNT_OF(examples); example++) {
        struct config *config = config_new();
        struct error error;
        struct rules *rules = rules_new(config, 0, &error);
        struct model *model = model_new();
        char verdicts[COUNT_OF(names) + 1] = "";

        for (size_t i = 0; example->hosts[i]; i++)
            add_host(model, names[i], example->hosts[i]);
        rules_run(rules, model, NULL);
        for (size_t i = 0; example->hosts[i]; i++)
            verdicts[i] = ".wWC"[row_int(model_node(model, names[i]), NODE_SEVERITY)];
        assert_string_equal(verdicts, example->verdicts);
        model_free(model);
        rules_free(rules);
        config_free(config);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_examples)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
