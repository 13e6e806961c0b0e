#include "command.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "model/parts.h"
#include "reports/ticket.h"

static const char *target;

/* A card stands for its link, and a host that no agent reports on for its worst. */
static const struct row *find_subject(const struct model *model)
{
    const struct row *device = device_named(model, target), *found = NULL;
    struct hostset nodes = {0};

    model_each (node, model, KIND_NODE)
        hostset_add(&nodes, row_text(node, NODE_NAME));
    found = model_node(model, hostset_find(&nodes, target));
    hostset_free(&nodes);
    found = found ? found : port_named(model, target);
    found = found ? found : gpu_named(model, target);
    if (found)
        return found;
    model_each (port, model, KIND_PORT)
        if (((row_parent(port) == device && !row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH)) ||
             (row_text(port, PORT_NODE) && hostlist_same_host(row_text(port, PORT_NODE), target))) &&
            (!found || level_rank(row_int(port, PORT_SEVERITY)) > level_rank(row_int(found, PORT_SEVERITY))))
            found = port;
    return found;
}

static int print_ticket(const struct config *config UNUSED, const struct model *model)
{
    const struct row *subject = find_subject(model);
    struct buf text = {0};

    if (!subject)
        return command_fail(EXIT_FAILED, "%s: there is no such node, SWITCH/PORT, card or NODE:gpuN", target);
    ticket_write(subject, &text);

    int status = command_print(&text);

    buf_free(&text);
    return status;
}

static int run(const struct config *config, char **operands)
{
    target = operands[0];
    return command_with_state(config, print_ticket);
}

const struct command ticket_command = {
    .name = "ticket",
    .operands = "TARGET",
    .help = "The text for a technician or a vendor, on a node, SWITCH/PORT or NODE:gpuN",
    .bit = FOR_TICKET,
    .run = run,
};
