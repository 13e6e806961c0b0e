#include "console/act.h"

#include "base/hostlist.h"
#include "base/units.h"
#include "console/dialog.h"
#include "model/findings.h"
#include "model/subject.h"

#include <stdlib.h>

static const char *const action_names[] = {"drain", "resume", "end-login"};

static bool uses_tags(struct console *console)
{
    return !console_page(console) && console_table(console)->tags.count;
}

/* A row that a source has just removed is still on the screen until the next sample, so look it up again. */
static const struct row *present_subject(struct console *console)
{
    struct row_ref ref = {0};

    row_ref_set(&ref, console_subject(console));
    const struct row *row = ref.kind ? row_ref_find(&ref, console_model(console)) : NULL;
    row_ref_set(&ref, NULL);
    return row;
}

static bool find_rows(struct console *console, struct vec *rows, struct error *error)
{
    struct table *table = console_table(console);
    const struct row *row = present_subject(console);

    if (uses_tags(console)) {
        table_tagged_rows(table, console_model(console), rows);
        return rows->count || error_set(error, "The tagged rows have gone. U clears the tags");
    }
    if (row)
        vec_push(rows, (void *)row);
    else if (console_page(console))
        error_set(error, "This has gone, so nothing was done");
    else if (table->selected.kind)
        error_set(error, "The selected %s has gone, so nothing was done. Select another", table->spec->noun);
    else
        error_set(error, "Nothing is selected");
    return row != NULL;
}

static bool may_act(struct console *console, struct error *error)
{
    if (!console->session)
        return error_set(error, "Actions are off in a replay");
    if (console->timeline.player)
        return error_set(error, "Actions are off while the screen is paused. z returns to the present");
    if (session_refusal(console->session))
        return error_set(error, "Actions are off: %s", session_refusal(console->session));
    /* Its selection moves by itself. */
    if (!console_page(console) && console_table(console)->spec->log)
        return error_set(error, "An event takes no actions. Enter opens it");
    return true;
}

bool act_possible(struct console *console, int argument UNUSED)
{
    struct error unused;

    if (!may_act(console, &unused))
        return false;
    const struct row *row = console_subject(console);
    return uses_tags(console) || (row && row_kind(row) != KIND_CLUSTER);
}

bool act_applies(struct console *console, int which)
{
    if (!act_possible(console, 0))
        return false;

    const struct row *row =
        uses_tags(console) ? row_ref_find(console_table(console)->tags.last->value, console_model(console))
                           : console_subject(console);
    return row && session_has_action(console->session, action_names[which], row);
}

static size_t count_hidden(struct table *table, const struct vec *rows)
{
    struct map shown = {0};

    for (size_t i = 0; table->filter && i < table_count(table); i++) {
        const struct row *row = table_at(table, i)->row;

        if (table_is_tagged(table, row))
            map_put(&shown, units_guid((uintptr_t)row).text, table);
    }
    size_t hidden = table->filter && rows->count > shown.count ? rows->count - shown.count : 0;

    map_free(&shown, NULL);
    return hidden;
}

static void start_action(struct console *console, const void *action)
{
    struct vec rows = {0};
    const struct plan *plan = NULL;
    struct error error;

    if (may_act(console, &error) && find_rows(console, &rows, &error))
        plan = session_plan(console->session, action, &rows, &error);
    if (plan)
        dialog_open(console, plan);
    else
        console_notice(console, ROLE_WARNING, "%s", error.text);
    if (plan && uses_tags(console)) {
        console->dialog.tagged = console_table(console);
        console->dialog.hidden = count_hidden(console->dialog.tagged, &rows);
    }
    vec_free(&rows);
}

void act_named(struct console *console, const struct press *press UNUSED, int which)
{
    struct error error;

    if (!may_act(console, &error))
        console_notice(console, ROLE_WARNING, "%s", error.text);
    else if (!session_has_action(console->session, action_names[which], NULL))
        console_notice(console, ROLE_WARNING, "There is no %s action here", action_names[which]);
    else
        start_action(console, action_names[which]);
}

void act_menu(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct vec rows = {0}, offers = {0};
    struct error error = {"No action applies to this row"};

    if (may_act(console, &error) && find_rows(console, &rows, &error)) {
        char *title = uses_tags(console) ? mem_printf("Actions on %zu tagged", rows.count) : NULL;

        console_open_menu(console, title ? title : "Actions", start_action);
        session_list_actions(console->session, &rows, &offers);
        vec_each (const struct action_offer *, offer, &offers)
            menu_add(&console->menu, offer->name, offer->title);
        vec_free_all(&offers);
        free(title);
    }
    if (!console->menu.entries.count) {
        menu_close(&console->menu);
        console_notice(console, ROLE_WARNING, "%s", error.text);
    }
    vec_free(&rows);
}

/* A node description must not choose where ssh goes, so a port counts only once its host's agent vouches. */
static bool rests_on_description(const struct row *row)
{
    const struct row *port = row_kind(row) == KIND_PORT ? row : NULL;

    if (row_kind(row) == KIND_DEVICE)
        return !row_is(row, DEVICE_VERIFIED, 1);
    if (row_kind(row) == KIND_FINDING)
        port = finding_port(row);
    if (port && !row_text(port, PORT_NODE))
        port = port_last_peer(port);
    return port && !row_is(row_parent(port), DEVICE_VERIFIED, 1);
}

static const char *ssh_target(struct console *console, struct error *error)
{
    if (!may_act(console, error))
        return NULL;

    const struct row *row = present_subject(console), *node = row ? subject_node(row) : NULL;
    if (!node)
        error_set(error, "Select a row that stands for one node");
    else if (rests_on_description(row))
        error_set(error, "Only its description joins this port to %s. Use the Nodes view",
                  row_string(node, NODE_NAME));
    else
        return row_string(node, NODE_NAME);
    return NULL;
}

bool act_can_ssh(struct console *console, int argument UNUSED)
{
    struct error unused;

    return ssh_target(console, &unused) != NULL;
}

void act_ssh(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct vec argv = {0};
    struct error error;
    const char *node = ssh_target(console, &error);

    if (node && session_login_argv(console->config, node, &argv, &error))
        terminal_run(console->terminal, &argv);
    else
        console_notice(console, ROLE_WARNING, "%s", error.text);
    vec_free_all(&argv);
}

static void add_hosts_of(const struct row *row, struct vec *names)
{
    const struct row *node = subject_node(row);
    struct error unused;

    if (row_kind(row) == KIND_FINDING)
        finding_hosts(row, names);
    else if (row_kind(row) == KIND_JOB)
        hostlist_expand(row_string(row, JOB_NODES), names, &unused);
    else if (node)
        vec_push_copy(names, row_string(node, NODE_NAME));
}

/* It is shown too, since not every terminal lets a program set the clipboard. */
void act_copy_hosts(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct vec rows = {0}, names = {0};
    struct error error = {"This row stands for no node"};

    find_rows(console, &rows, &error);
    vec_each (const struct row *, row, &rows)
        add_hosts_of(row, &names);
    if (names.count) {
        char *hostlist = hostlist_fold(&names);

        terminal_copy(console->terminal, hostlist);
        console_notice(console, ROLE_TEXT, "Copied: %s", hostlist);
        free(hostlist);
    } else {
        console_notice(console, ROLE_WARNING, "%s", error.text);
    }
    vec_free_all(&names);
    vec_free(&rows);
}
