#include "command.h"

#include "export/cabling.h"
#include "model/subnets.h"

static int print_plan(const struct config *config UNUSED, const struct model *model)
{
    const struct row *unseen = subnet_unsurveyed(model), *fabric = unseen ? subnet_source(unseen) : NULL;
    struct buf text = {0};
    size_t down = 0;

    if (unseen)
        return command_fail(EXIT_FAILED, "the whole fabric has not been seen%s%s",
                            row_text(fabric, SOURCE_PROBLEM) ? ": " : "", row_string(fabric, SOURCE_PROBLEM));
    model_each (port, model, KIND_PORT)
        down += port_peer(port) && !port_live_peer(port);
    if (down)
        command_fail(EXIT_DONE, "links that are down are left out: %zu", (down + 1) / 2);

    int status = cabling_write(model, &text) ? command_print(&text)
                                             : command_fail(EXIT_FAILED, "the fabric has no link");

    buf_free(&text);
    return status;
}

/* `fabtop plan > FILE` has emptied the old plan before it could be read. */
static int run(const struct config *config, char **operands UNUSED)
{
    struct config own = *config;

    own.cabling_plan = NULL;
    own.samples = config->samples ? config->samples : 1;
    return command_with_state(&own, print_plan);
}

const struct command plan_command = {
    .name = "plan",
    .help = "Print the present cabling as a plan for --plan",
    .bit = FOR_PLAN,
    .run = run,
};
