#include "sources/nodes/ssh/launch.h"

#include "base/text.h"
#include "sources/nodes/link.h"

#include <string.h>

enum {
    NOISE_LIMIT_BYTES = 256 * 1024
};

extern const unsigned char ssh_bootstrap_script[], ssh_agent_script[], ssh_agent_awk[];

static void send_script(struct launch *launch, const char *reason, struct buf *reply)
{
    launch->kind = LAUNCH_SCRIPT;
    launch->script_reason = reason;
    buf_puts(reply, (const char *)ssh_agent_script);
    buf_puts(reply, "run_agent ");
    text_add_quoted(reply, (const char *)ssh_agent_awk);
    buf_puts(reply, "\n");
}

void launch_begin(struct launch *launch, const char *agent_path, struct buf *reply)
{
    *launch = (struct launch){.kind = agent_path ? LAUNCH_INSTALLED : LAUNCH_PUSHED};
    buf_puts(reply, (const char *)ssh_bootstrap_script);
    if (agent_path) {
        buf_puts(reply, "start_installed ");
        text_add_quoted(reply, agent_path);
        buf_puts(reply, "\n");
        return;
    }
    buf_puts(reply, "start_pushed");
    for (const struct agent_program *program = agent_programs; program->machine; program++)
        buf_printf(reply, " %s %zu", program->machine, *program->size);
    buf_puts(reply, "\n");
}

void launch_begin_script(struct launch *launch, const char *reason, struct buf *reply)
{
    *launch = (struct launch){0};
    buf_puts(reply, (const char *)ssh_bootstrap_script);
    send_script(launch, reason, reply);
}

static void send_program(struct launch *launch, const char *machine, struct buf *reply)
{
    launch->program_sent = true;
    for (const struct agent_program *program = agent_programs; program->machine; program++)
        if (strcmp(program->machine, machine) == 0)
            buf_add(reply, program->bytes, *program->size);
}

/* Each request is served once, so that a node cannot make the console send without end. */
static void handle_line(struct launch *launch, const char *line, struct buf *reply)
{
    if (line[strspn(line, " \r")] && !text_starts_with(line, "fabtop-"))
        memcpy(launch->last_words, line, strlen(line) + 1);
    if (strcmp(line, "fabtop-started") == 0) {
        launch->started = true;
    } else if (launch->kind != LAUNCH_PUSHED || launch->program_sent) {
        return;
    } else if (text_starts_with(line, "fabtop-send-program ")) {
        send_program(launch, strchr(line, ' ') + 1, reply);
    } else if (strcmp(line, "fabtop-other-machine") == 0) {
        send_script(launch, "the node has another architecture than those that this fabtop was built for",
                    reply);
    } else if (strcmp(line, "fabtop-no-folder") == 0) {
        send_script(launch, "no folder on the node can take a program and run it", reply);
    }
}

bool launch_feed(struct launch *launch, struct cursor *input, struct buf *reply, struct error *error)
{
    while (input->left > 0 && !launch->started) {
        if (++launch->noise_bytes > NOISE_LIMIT_BYTES)
            return error_set(error, "its login printed more than %d KiB", NOISE_LIMIT_BYTES / 1024);
        char byte = (char)cursor_u8(input);
        if (byte == '\n') {
            launch->line[launch->line_length] = '\0';
            launch->line_length = 0;
            handle_line(launch, launch->line, reply);
        } else if (launch->line_length < sizeof(launch->line) - 1) {
            launch->line[launch->line_length++] = byte;
        }
    }
    return true;
}
