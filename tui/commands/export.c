/* fabtop export: one state, as Prometheus metrics. */
#include "command.h"

#include "export/prometheus.h"

static int print_metrics(const struct config *config UNUSED, const struct model *model)
{
    struct prometheus_sample *sample = prometheus_sample_new();
    struct buf text = {0};

    prometheus_take(sample, model);
    prometheus_format(sample, &text);
    prometheus_sample_free(sample);
    int status = command_print(&text);
    buf_free(&text);
    return status;
}

static int run(const struct config *config, char **operands UNUSED)
{
    return command_with_state(config, print_metrics);
}

const struct command export_command = {
    .name = "export",
    .help = "Print one state as Prometheus metrics",
    .bit = FOR_EXPORT,
    .run = run,
};
