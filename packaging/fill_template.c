/* fill_template IN OUT: copies a file, replacing each line such as @OPTIONS@ with text from the tables of
 * commands and options, so that the manual and the completion cannot fall behind the program. */
#include "cli.h"
#include "command.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEMPLATE_LIMIT = 1 << 20
};

#define each_option(option) \
    for (const struct option_spec *option = option_table; (option) < option_table + option_count; (option)++)
#define each_command(command) \
    for (const struct command *const *command = command_table; *(command); (command)++)

static void add_roff(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '-')
            buf_puts(out, "\\-");
        else if (*text == '\\')
            buf_puts(out, "\\e");
        else if (*text == '\'')
            buf_puts(out, "\\(aq");
        else
            buf_add(out, text, 1);
    }
}

/* Adds `before`, the text escaped, and `after`; or nothing if there is no text. */
static void add_between(struct buf *out, const char *before, const char *text, const char *after)
{
    if (!text || !*text)
        return;
    buf_puts(out, before);
    add_roff(out, text);
    buf_puts(out, after);
}

static void add_meaning(struct buf *out, const struct option_spec *option)
{
    add_between(out, "\n\\&", option->help, ".\n");
    add_between(out, "One of: ", option->choices, ".\n");
    add_between(out, "Default: ", option->fallback, ".\n");
}

static void write_man_commands(struct buf *out)
{
    each_command(command)
    {
        buf_puts(out, ".TP\n\\fBfabtop\\fR");
        add_between(out, " \\fB", (*command)->name, "\\fR");
        add_between(out, " \\fI", (*command)->operands, "\\fR");
        buf_puts(out, "\n");
        add_between(out, "\\&", (*command)->help, ".\n");
    }
}

static void add_commands_of(struct buf *out, const struct option_spec *option)
{
    struct buf names = {0};

    each_command(command)
    {
        if (!(option->commands & (*command)->bit))
            continue;
        buf_separate(&names, ", ");
        buf_puts(&names, (*command)->name ? (*command)->name : "the console");
    }
    if (option->commands != FOR_ALL)
        add_between(out, "For: ", buf_text(&names), ".\n");
    buf_free(&names);
}

static void write_man_options(struct buf *out)
{
    each_option(option)
    {
        if (!option->flag)
            continue;
        buf_puts(out, ".TP\n");
        add_between(out, "\\fB\\-", (char[]){option->letter, 0}, "\\fR, ");
        add_between(out, "\\fB\\-\\-", option->flag, "\\fR");
        add_between(out, " \\fI", option->value, "\\fR");
        add_meaning(out, option);
        add_commands_of(out, option);
    }
}

static void write_keys(struct buf *out, bool of_sections)
{
    const char *section = NULL;

    each_option(option)
    {
        if (option->flag_only || of_sections != (option->section != NULL))
            continue;
        if (!text_equal(section, option->section))
            add_between(out, ".SS [", option->section, " NAME]\n");
        section = option->section;
        add_between(out, ".TP\n\\fB", option->key, "\\fR");
        add_meaning(out, option);
    }
}

static void write_man_keys(struct buf *out)
{
    write_keys(out, false);
    write_keys(out, true);
}

static void write_bash_flags(struct buf *out)
{
    each_command(command)
    {
        buf_printf(out, "        [%s]='--help", (*command)->name ? (*command)->name : "console");
        each_option(option)
        {
            if (option->flag && (option->commands & (*command)->bit))
                buf_printf(out, " --%s", option->flag);
        }
        buf_puts(out, "'\n");
    }
}

static void write_bash_values(struct buf *out)
{
    each_option(option)
    {
        const char *value = option->choices ? option->choices : option->value;

        if (option->flag && value)
            buf_printf(out, "        [--%s]='%s'\n", option->flag, value);
        if (option->letter && value)
            buf_printf(out, "        [-%c]='%s'\n", option->letter, value);
    }
}

static void fill_line(struct buf *out, const char *line)
{
    static const struct {
        const char *line;
        void (*write)(struct buf *out);
    } parts[] = {
        {"@COMMANDS@", write_man_commands}, {"@OPTIONS@", write_man_options},
        {"@KEYS@", write_man_keys},         {"@FLAGS@", write_bash_flags},
        {"@VALUES@", write_bash_values},    {"@EXAMPLE@", config_write_example},
    };

    for (size_t at = 0; at < COUNT_OF(parts); at++) {
        if (strcmp(line, parts[at].line) == 0) {
            parts[at].write(out);
            return;
        }
    }
    buf_printf(out, "%s\n", line);
}

int main(int argc, char **argv)
{
    struct buf in = {0}, out = {0};
    struct error error = {"usage: fill_template IN OUT"};
    bool done = argc == 3 && file_read_text(argv[1], TEMPLATE_LIMIT, &in, &error);

    for (char *rest = in.data, *line; done && (line = text_next_line(&rest));)
        fill_line(&out, line);
    done = done && file_replace(argv[2], out.data, out.length, 0644, &error);
    if (!done)
        fprintf(stderr, "fill_template: %s\n", error.text);
    buf_free(&in);
    buf_free(&out);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
