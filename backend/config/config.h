/* Every setting, from the config files and the command line. One table, in options/, drives the parsing,
 * --help and the example file. A config owns its strings and does not change once loaded. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

#define CONFIG_SYSTEM_PATH "/etc/fabtop.conf"
#define CONFIG_SERVER_PATH "/run/fabtop/socket"

/* The commands that accept an option. */
enum command_set {
    FOR_CONSOLE = 1 << 0,
    FOR_SNAPSHOT = 1 << 1,
    FOR_RECORD = 1 << 2,
    FOR_REPLAY = 1 << 3,
    FOR_CUT = 1 << 4,
    FOR_CHECK = 1 << 5,
    FOR_PROBE = 1 << 6,
    FOR_EXPORT = 1 << 7,
    FOR_DOCTOR = 1 << 8,
    FOR_SERVE = 1 << 9,
    FOR_DO = 1 << 10,
    FOR_RELAY = 1 << 11,
    FOR_JOB = 1 << 12,
    FOR_REPORT = 1 << 13,
    FOR_ROUTE = 1 << 14,
    FOR_PLAN = 1 << 15,
    FOR_ACCEPT = 1 << 16,
    FOR_TICKET = 1 << 17,
    /* These attach to a server if there is one. */
    FOR_CLIENTS = FOR_CONSOLE | FOR_SNAPSHOT | FOR_EXPORT | FOR_DO | FOR_JOB | FOR_REPORT | FOR_ROUTE |
                  FOR_PLAN | FOR_ACCEPT | FOR_TICKET,
    FOR_LIVE = FOR_CLIENTS | FOR_RECORD | FOR_PROBE | FOR_DOCTOR | FOR_SERVE,
    FOR_ALL = (1 << 18) - 1,
};

enum option_type {
    OPTION_FLAG,
    OPTION_COUNT,
    OPTION_SIZE,
    OPTION_REAL,
    OPTION_SECONDS,
    /* NULL when unset or empty, like the two below. */
    OPTION_TEXT,
    /* A hostlist, checked when read and kept as written. */
    OPTION_HOSTS,
    /* A command, checked when read; text_split_words gives its words. */
    OPTION_WORDS,
    /* Paths with colons between. */
    OPTION_PATHS,
};

typedef bool option_FLAG;
typedef int64_t option_COUNT, option_SIZE;
typedef double option_REAL, option_SECONDS;
typedef char *option_TEXT, *option_HOSTS, *option_WORDS, *option_PATHS;

struct option_spec {
    /* The key in a config file, and the member of struct config. */
    const char *key;
    enum option_type type;
    size_t offset;
    /* For the keys of a named section such as [action NAME]: the section's first word. */
    const char *section;
    /* The default, as it would be written in the file. */
    const char *fallback;
    /* Checked when max > 0. */
    double min, max;
    /* For text: the allowed words, as "a|b|c". */
    const char *choices;
    /* On the command line: --flag, -letter, the name of its value, and the commands that take it. */
    const char *flag, *value;
    char letter;
    unsigned commands;
    /* A path on this host, in which ~ is a home folder. */
    bool path;
    /* It says what is watched or how, so whoever gives it wants a run of their own. */
    bool chooses_source;
    /* Not a key of the config file. */
    bool flag_only;
    /* Once on, nothing that is read later turns it off. */
    bool sticky;
    /* A section is refused without this key. */
    bool required;
    const char *help;
};

/* A section such as [action power-cycle]. Read it with config_section_get. */
struct config_section {
    char *kind, *name;
    /* "FILE:LINE", for messages. */
    char *origin;
    struct vec keys, values;
};

struct config {
#define OPTION(key, type, ...) option_##type key;
#define SECTION_KEY(...)
#include "config/options/all.def"
#undef OPTION
#undef SECTION_KEY
    /* The last option that chose a source, on the command line or in the file of -c; or NULL. */
    const struct option_spec *source_choice;
    /* `server` is from the command line, so there is no run of its own in place of that. */
    bool insists_on_server;
    /* For accept, where -w has another meaning: `nodes` as the files have it. */
    char *usual_nodes;
    /* Of struct config_section. */
    struct vec sections;
};

extern const struct option_spec option_table[];
extern const size_t option_count;

/* With every default. */
struct config *config_new(void);
void config_free(struct config *config);
/* `section` is NULL for a top-level key. */
const struct option_spec *config_find_option(const char *section, const char *key);
bool config_set(struct config *config, const struct option_spec *option, const char *text,
                struct error *error);
bool config_section_set(struct config_section *section, const struct option_spec *option, const char *text,
                        struct error *error);
/* `name` stands for the text in messages. */
bool config_read_text(struct config *config, const char *name, const char *text, struct error *error);
/* Reads `path`, or if it is NULL the system's file and then the user's. The system's read_only always holds.
 */
bool config_load(struct config *config, const char *path, struct error *error);

const struct config_section *config_section_find(const struct config *config, const char *kind,
                                                 const char *name);
/* The checked text of a key, else its default, else NULL. A flag is "yes" or "no". */
const char *config_section_get(const struct config_section *section, const char *key);

/* The user's own folder for config and themes, for the caller to free; NULL with no home. */
char *config_user_folder(void);
/* A file in the state folder, for the caller to free. The folder may not exist yet. */
char *config_state_path(const struct config *config, const char *name);
void config_write_example(struct buf *out);
