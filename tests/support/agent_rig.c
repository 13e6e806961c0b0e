#include "support/agent_rig.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

static void keep(void *context, const void *bytes, size_t length)
{
    buf_add(context, bytes, length);
}

void agent_rig_reconnect(struct agent_rig *rig)
{
    agent_link_free(rig->link);
    struct check_list *checks = check_list_new(rig->config, &rig->error);
    rig->link = agent_link_new(&rig->live, checks, "node01", NULL, keep, &rig->sent);
    check_list_free(checks);
}

struct agent_rig *agent_rig_new(void)
{
    struct agent_rig *rig = mem_new(1, sizeof(*rig));
    uv_loop_init(&rig->loop);
    rig->config = config_new();
    rig->live = (struct live){.loop = &rig->loop, .config = rig->config, .model = model_new()};
    update_clock(rig->live.model, wall_clock_ms(), 0);
    update_row(rig->live.model, KIND_NODE, KEY(.text = {"node01"}));
    agent_rig_reconnect(rig);
    return rig;
}

void agent_rig_free(struct agent_rig *rig)
{
    agent_link_free(rig->link);
    model_free(rig->live.model);
    config_free(rig->config);
    uv_loop_close(&rig->loop);
    buf_free(&rig->sent);
    free(rig);
}

bool agent_rig_say(struct agent_rig *rig, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = mem_vprintf(format, arguments);
    va_end(arguments);
    bool accepted = agent_link_receive(rig->link, text, strlen(text), &rig->error);
    free(text);
    return accepted;
}
