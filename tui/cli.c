#include "cli.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    HELP_COLUMN = 28,
    HELP_WIDTH = 80
};

const struct command *const command_table[] = {
    &console_command,
    &snapshot_command,
    &serve_command,
    &do_command,
    &job_command,
    &report_command,
    &route_command,
    &ticket_command,
    &accept_command,
    &plan_command,
    &record_command,
    &replay_command,
    &cut_command,
    &check_command,
    &probe_command,
    &export_command,
    &doctor_command,
    &relay_command,
    NULL,
};

static const struct request_flag {
    const char *flag, *help;
    char letter;
    enum cli_request request;
} request_flags[] = {
    {"example-config", "Print a config file with every key and its default", '\0', CLI_EXAMPLE_CONFIG},
    {"help", "Print this; after a command, its own options", 'h', CLI_HELP},
    {"version", "Print the version", 'V', CLI_VERSION},
};

/* getopt_long is not used because it takes abbreviations, which a later option would break in scripts. */
struct option_parser {
    struct cli *cli;
    char **next;
    /* The text given for each row of option_table, or NULL. */
    char **given;
    struct error *error, later_error;
};

static const struct option_spec *find_option(const char *flag, char letter)
{
    for (size_t i = 0; i < option_count; i++) {
        const struct option_spec *option = &option_table[i];

        if (option->flag && (flag ? strcmp(option->flag, flag) == 0 : option->letter == letter))
            return option;
    }
    return NULL;
}

static bool take_request(struct cli *cli, const char *flag, char letter)
{
    for (size_t i = 0; i < COUNT_OF(request_flags); i++) {
        if (flag ? strcmp(request_flags[i].flag, flag) == 0 : request_flags[i].letter == letter) {
            cli->request = request_flags[i].request;
            return true;
        }
    }
    return false;
}

static bool refuse_flag(const char *flag, struct error *error)
{
    struct vec flags = {0};

    for (size_t i = 0; i < option_count; i++) {
        if (option_table[i].flag)
            vec_push(&flags, (void *)option_table[i].flag);
    }
    for (size_t i = 0; i < COUNT_OF(request_flags); i++)
        vec_push(&flags, (void *)request_flags[i].flag);
    error_set(error, "unknown option --%s; the nearest is --%s", flag, text_nearest(flag, &flags));
    vec_free(&flags);
    return false;
}

/* `attached` is a value that was written in the same word, or NULL. */
static bool take_option(struct option_parser *parser, const struct option_spec *option, const char *attached)
{
    char **given = &parser->given[option - option_table];
    const char *value = attached ? attached : option->type == OPTION_FLAG ? "yes" : *parser->next;

    if (!value || !*value)
        return error_set(parser->error, "--%s needs a value: %s", option->flag,
                         option->value ? option->value : "yes");
    if (!attached && option->type != OPTION_FLAG)
        parser->next++;
    /* As in pdsh, lists that are given again add up. */
    char *whole = *given && (option->type == OPTION_HOSTS || option->type == OPTION_PATHS)
                      ? mem_printf("%s%c%s", *given, option->type == OPTION_HOSTS ? ',' : ':', value)
                      : mem_strdup(value);

    free(*given);
    *given = whole;
    return true;
}

static bool take_long(struct option_parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    char *flag = mem_strndup(word, strcspn(word, "="));
    const struct option_spec *option = find_option(flag, '\0');
    bool good = option ? take_option(parser, option, equals ? equals + 1 : NULL)
                       : take_request(parser->cli, flag, '\0') || refuse_flag(flag, parser->error);

    free(flag);
    return good;
}

static bool take_letters(struct option_parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const struct option_spec *option = find_option(NULL, *letters);

        if (option && option->type != OPTION_FLAG)
            return take_option(parser, option, letters[1] ? letters + 1 : NULL);
        if (option ? !take_option(parser, option, NULL) : !take_request(parser->cli, NULL, *letters))
            return error_set(parser->error, "unknown option -%c", *letters);
    }
    return true;
}

static bool take_command(struct cli *cli, const char *word, struct error *error)
{
    struct vec names = {0};

    if (strcmp(word, "help") == 0)
        return take_request(cli, word, '\0');
    for (size_t i = 1; command_table[i]; i++) {
        vec_push(&names, (void *)command_table[i]->name);
        if (strcmp(command_table[i]->name, word) == 0)
            cli->command = command_table[i];
    }
    if (!cli->command->name)
        error_set(error, "unknown command '%s'; the nearest is '%s'", word, text_nearest(word, &names));
    vec_free(&names);
    return cli->command->name != NULL;
}

/* Reads on after a mistake, since the command decides its exit status. The first one is reported. */
static bool take_words(struct option_parser *parser)
{
    bool good = true, options_ended = false;

    while (*parser->next) {
        char *word = *parser->next++;

        if (options_ended || word[0] != '-' || !word[1]) {
            if (parser->cli->command->name)
                vec_push(&parser->cli->operands, word);
            else
                good = take_command(parser->cli, word, parser->error) && good;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else {
            good = (word[1] == '-' ? take_long(parser, word + 2) : take_letters(parser, word + 1)) && good;
        }
        if (!good)
            parser->error = &parser->later_error;
    }
    return good;
}

static bool check_operands(const struct cli *cli, struct error *error)
{
    const struct command *command = cli->command;
    size_t wanted = command->operands != NULL;

    for (const char *at = command->operands; at && *at; at++)
        wanted += *at == ' ';
    bool open_ended = command->operands && strstr(command->operands, "...]");

    wanted -= open_ended;
    if (cli->operands.count < wanted)
        return error_set(error, "usage: fabtop %s %s", command->name, command->operands);
    if (cli->operands.count > wanted && !open_ended)
        return error_set(error, "unexpected argument '%s'", (char *)cli->operands.items[wanted]);
    return true;
}

/* A dump may be another site's, so none of its names is dialled. It has one state, so one sample will do. */
static void keep_to_dump(const struct cli *cli)
{
    struct config *config = cli->config;

    config->read_only = config->no_nodes = config->no_fabric = true;
    mem_replace(&config->scheduler, "none");
    mem_replace(&config->extra_nodes, NULL);
    mem_replace(&config->nodes, NULL);
    if (!config->samples && !(cli->command->bit & (FOR_CONSOLE | FOR_SERVE)))
        config->samples = 1;
}

static bool apply_options(const struct cli *cli, char **given, struct error *error)
{
    if (!config_load(cli->config, given[find_option("config", '\0') - option_table], error))
        return false;
    /* The usual files are the server's too. A file of -c may be about another cluster, unless it names the
     * server. */
    if (!given[find_option("config", '\0') - option_table] || cli->config->server)
        cli->config->source_choice = NULL;
    if (cli->command->bit == FOR_ACCEPT) {
        cli->config->usual_nodes = cli->config->nodes;
        cli->config->nodes = NULL;
    }
    cli->config->insists_on_server = given[find_option("server", '\0') - option_table] != NULL;
    for (size_t i = 0; i < option_count; i++) {
        const struct option_spec *option = &option_table[i];

        if (given[i] && !(option->commands & cli->command->bit))
            return error_set(error, "--%s does not apply to %s", option->flag,
                             cli->command->name ? cli->command->name : "the console");
        if (given[i] && !config_set(cli->config, option, given[i], error))
            return error_prefix(error, "--%s", option->flag);
    }
    if (cli->config->ibdiagnet)
        keep_to_dump(cli);
    return true;
}

bool cli_parse(struct cli *cli, int argc, char **argv, struct error *error)
{
    char **given = mem_new(option_count, sizeof(char *));

    *cli = (struct cli){.command = &console_command, .config = config_new()};
    struct option_parser parser = {
        .cli = cli, .next = argc > 0 ? argv + 1 : argv, .given = given, .error = error};
    bool good = take_words(&parser) &&
                (cli->request != CLI_RUN || (check_operands(cli, error) && apply_options(cli, given, error)));

    for (size_t i = 0; i < option_count; i++)
        free(given[i]);
    free(given);
    return good;
}

void cli_free(struct cli *cli)
{
    vec_free(&cli->operands);
    config_free(cli->config);
}

/* Takes `term`. */
static void write_entry(struct buf *out, char *term, const char *help)
{
    char indent[HELP_COLUMN + 1] = "";

    memset(indent, ' ', HELP_COLUMN);
    if (strlen(term) > HELP_COLUMN - 4)
        buf_printf(out, "  %s\n%s", term, indent);
    else
        buf_printf(out, "  %-*s", HELP_COLUMN - 2, term);
    text_add_wrapped(out, help, HELP_WIDTH - HELP_COLUMN, indent);
    buf_puts(out, "\n");
    free(term);
}

static char *spell_flag(char letter, const char *flag, const char *value)
{
    char *short_form = letter ? mem_printf("-%c,", letter) : mem_strdup("");
    char *term = mem_printf("%-4s--%s%s%s", short_form, flag, value ? " " : "", value ? value : "");

    free(short_form);
    return term;
}

static void write_option(struct buf *out, const struct option_spec *option)
{
    struct buf help = {0};

    buf_puts(&help, option->help);
    if (option->choices)
        buf_printf(&help, ": %s", option->choices);
    if (option->fallback)
        buf_printf(&help, " (default %s)", option->fallback);
    write_entry(out, spell_flag(option->letter, option->flag, option->value), help.data);
    buf_free(&help);
}

static char *spell_command(const struct command *command)
{
    return mem_printf("%s%s%s", command->name ? command->name : "(none)", command->operands ? " " : "",
                      command->operands ? command->operands : "");
}

void cli_write_help(const struct command *command, struct buf *out)
{
    if (command->name) {
        char *usage = spell_command(command);

        buf_printf(out, "Usage: fabtop %s [OPTIONS]\n", usage);
        text_add_wrapped(out, command->help, HELP_WIDTH, "");
        buf_puts(out, "\n");
        free(usage);
    } else {
        buf_puts(out, "Usage: fabtop [COMMAND] [OPTIONS]\ntop for a whole HPC cluster.\n\nCommands:\n");
        for (size_t i = 0; command_table[i]; i++)
            write_entry(out, spell_command(command_table[i]), command_table[i]->help);
    }
    buf_puts(out, "\nOptions:\n");
    for (size_t i = 0; i < option_count; i++) {
        if (option_table[i].flag && option_table[i].commands & command->bit)
            write_option(out, &option_table[i]);
    }
    for (size_t i = 0; i < COUNT_OF(request_flags); i++)
        write_entry(out, spell_flag(request_flags[i].letter, request_flags[i].flag, NULL),
                    request_flags[i].help);
}
