#include "sources/nodes/local.h"

#include "base/units.h"
#include "programs/agent/collect/collector.h"
#include "programs/agent/collect/run.h"
#include "sources/nodes/check_list.h"
#include "sources/nodes/decoder.h"
#include "sources/nodes/memos.h"
#include "sources/nodes/settings.h"

#include <signal.h>

/* The rest is for the verdict and a drain. */
static const double WORKERS_SHARE_OF_TIME = 0.75;

struct local_reader {
    struct decoder decoder;
    struct error *error;
};

static bool instruct(void *context, char *line)
{
    struct message message;
    return message_parse(line, &message) && collector_obey(context, &message);
}

static bool decode(void *context, char *line)
{
    struct local_reader *reader = context;
    struct message message;
    return message_parse(line, &message) &&
           decoder_take(&reader->decoder, &message, wall_clock_ms(), reader->error);
}

static bool feed(const struct buf *lines, line_handler *handle, void *context)
{
    struct buf pending = {0};
    enum feed_result result = message_feed(&pending, lines->data, lines->length, handle, context);
    buf_free(&pending);
    return result == FEED_OK;
}

static bool collect(struct collector *collector, struct local_reader *reader)
{
    struct collect_context *context = collector_context(collector);
    collector_sample(collector);
    while (!collector_heard_all(collector)) {
        struct pollfd entries[COLLECTOR_POLL_LIMIT];
        double wake_at = monotonic_seconds() + 1;
        size_t count = collector_prepare_poll(collector, entries, &wake_at);
        poll(entries, count, milliseconds_until(wake_at));
        collector_attend(collector, entries, count);
    }
    buf_puts(&context->out, "sample\n");
    const struct row *node =
        update_row(reader->decoder.model, KIND_NODE, KEY(.text = {reader->decoder.node}));
    if (!feed(&context->out, decode, reader))
        return false;
    if (row_known(node, NODE_CPUS) || row_known(node, NODE_MEMORY_TOTAL) || row_first_child(node, KIND_HCA) ||
        row_first_child(node, KIND_GPU) || row_first_child(node, KIND_FAULT) ||
        row_first_child(node, KIND_MOUNT) || row_first_child(node, KIND_STALL))
        return true;
    const char *root = context->sysroot ? context->sysroot : "";
    return error_set(reader->error, "nothing can be read from %s/proc or %s/sys", root, root);
}

/* A daemon that starts a health check may pass on an ignored SIGCHLD, under which no command is seen to end.
 */
static void keep_exit_statuses(void)
{
    struct sigaction current;
    if (sigaction(SIGCHLD, NULL, &current) == 0 && current.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
}

bool agent_collect_local(const struct config *config, struct model *model, const char *node,
                         struct map *memos, struct error *error)
{
    struct check_list *checks = check_list_new(config, error);
    if (!checks)
        return false;
    keep_exit_statuses();
    struct collector *collector = collector_new();
    struct local_reader reader = {{.model = model, .node = node, .memos = memos}, error};
    struct buf settings = {0};
    check_list_add_lines(checks, node, &settings);
    check_list_free(checks);
    memos_add_lines(memos, &settings);
    agent_settings_add(
        &settings, config, node,
        &(struct agent_options){.all_counters = true,
                                .once = true,
                                .nodes = 1,
                                .patience_seconds = WORKERS_SHARE_OF_TIME * config->check_timeout});
    error_set(error, "a line is too long for the collectors' protocol");
    bool ok = feed(&settings, instruct, collector) && collect(collector, &reader);
    buf_free(&settings);
    collector_free(collector);
    return ok;
}
