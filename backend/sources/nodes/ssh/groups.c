#include "sources/nodes/ssh/groups.h"

#include "base/file.h"
#include "base/text.h"
#include "sources/nodes/ssh/pattern.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    FILE_LIMIT_BYTES = 16 << 20,
    FILE_LIMIT_COUNT = 256,
    TEMPLATE_LIMIT = 32,
};

static bool is_word(const char *word, const char *expected)
{
    return strcasecmp(word, expected) == 0;
}

static void add_patterns(struct groups *groups, char *list)
{
    char *rest = NULL;
    for (char *pattern = strtok_r(list, ",", &rest); pattern; pattern = strtok_r(NULL, ",", &rest)) {
        pattern += *pattern == '!';
        if (strpbrk(pattern, "*?"))
            vec_push_copy(&groups->patterns, pattern);
        else
            map_put(&groups->names, pattern, groups);
    }
}

static void scan_match(struct groups *groups, const struct vec *words)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *criterion = words->items[i];
        criterion += *criterion == '!';
        if (is_word(criterion, "all") || is_word(criterion, "final") || is_word(criterion, "canonical"))
            continue;
        char *argument = words->items[++i];
        if (argument && (is_word(criterion, "host") || is_word(criterion, "originalhost")))
            add_patterns(groups, pattern_lower(argument));
        else if (!argument || !(is_word(criterion, "user") || is_word(criterion, "localuser")))
            groups->doubtful = true;
    }
}

static void scan_value(struct groups *groups, const char *keyword, char *value)
{
    bool has_token = strchr(value, '%') != NULL;
    if (is_word(keyword, "host")) {
        add_patterns(groups, value);
    } else if (is_word(keyword, "include")) {
        groups->doubtful |= has_token || strchr(value, '$');
        vec_push_copy(&groups->includes, value);
    } else if (is_word(keyword, "hostname")) {
        struct vec *list = has_token ? &groups->templates : &groups->fixed_names;
        if (!has_token || !vec_has_text(list, value))
            vec_push_copy(list, value);
    } else if (is_word(keyword, "canonicalizehostname")) {
        groups->doubtful |= !is_word(value, "no");
    } else if (is_word(keyword, "userknownhostsfile") || is_word(keyword, "identityagent") ||
               is_word(keyword, "user")) {
        /* ssh -G prints these with their tokens already expanded. */
        groups->doubtful |= has_token;
    }
}

static void scan_line(struct groups *groups, char *line)
{
    size_t length = strcspn(line, " \t=");
    if (*line == '#' || !line[length])
        return;
    line[length] = '\0';
    char *rest = line + length + 1;
    struct vec words = {0};
    struct error ignored;
    if (strchr(line, '"') || !text_split_words(rest + strspn(rest, " \t="), &words, &ignored)) {
        groups->doubtful = true;
    } else if (is_word(line, "match")) {
        scan_match(groups, &words);
    } else {
        vec_each (char *, word, &words)
            scan_value(groups, line, word);
    }
    vec_free_all(&words);
}

void groups_scan(struct groups *groups, char *text)
{
    for (char *line; (line = text_next_line(&text));)
        scan_line(groups, text_trim(line));
    groups->doubtful |= groups->templates.count > TEMPLATE_LIMIT;
}

static void scan_file(struct groups *groups, const char *path)
{
    struct buf text = {0};
    struct error ignored;
    if (!file_read(path, FILE_LIMIT_BYTES, &text, &ignored))
        groups->doubtful |= errno != ENOENT;
    else if (text.data)
        groups_scan(groups, text.data);
    buf_free(&text);
}

/* An Include that is not absolute is taken from `folder`. */
static void scan_with_includes(struct groups *groups, const char *path, const char *folder, const char *home)
{
    scan_file(groups, path);
    for (size_t i = 0; i < groups->includes.count && !groups->doubtful; i++) {
        const char *name = groups->includes.items[i];
        char *pattern = text_starts_with(name, "~/")   ? mem_printf("%s%s", home, name + 1)
                        : *name == '/' || *name == '~' ? mem_strdup(name)
                                                       : mem_printf("%s/%s", folder, name);
        glob_t found = {0};
        if (glob(pattern, GLOB_TILDE, NULL, &found) == 0) {
            for (size_t at = 0; at < found.gl_pathc; at++)
                scan_file(groups, found.gl_pathv[at]);
        }
        globfree(&found);
        free(pattern);
        groups->doubtful |= i > FILE_LIMIT_COUNT;
    }
    vec_free_all(&groups->includes);
}

void groups_load(struct groups *groups, const char *path, const char *home)
{
    /* A wrapper or a build of the site's own may read files that are not known here. */
    char *program = file_find_program("ssh");
    groups->doubtful = !text_equal(program, "/usr/bin/ssh") && !text_equal(program, "/bin/ssh");
    free(program);

    char *folder = mem_printf("%s/.ssh", home), *user_file = mem_printf("%s/config", folder);
    scan_with_includes(groups, path ? path : user_file, folder, home);
    if (!path) {
        scan_with_includes(groups, "/etc/ssh/ssh_config", "/etc/ssh", home);
        scan_with_includes(groups, "/usr/etc/ssh/ssh_config", "/etc/ssh", home);
    }
    free(user_file);
    free(folder);
}

void groups_free(struct groups *groups)
{
    map_free(&groups->names, NULL);
    vec_free_all(&groups->patterns);
    vec_free_all(&groups->templates);
    vec_free_all(&groups->fixed_names);
    vec_free_all(&groups->includes);
}

static char *expand_template(const char *template, const char *node)
{
    return pattern_expand(template, "h%", (const char *[]){node, "%"});
}

/* Host minds letter case and Match does not, so the name counts in both forms. Frees it. */
static void add_matches(const struct groups *groups, char *name, struct buf *key)
{
    for (int pass = 0; name && pass < 2; pass++) {
        if (map_get(&groups->names, name))
            buf_printf(key, "=%s", name);
        for (size_t i = 0; i < groups->patterns.count; i++) {
            const char *pattern = groups->patterns.items[i];
            if (pattern_matches(pattern, strlen(pattern), name))
                buf_printf(key, " %zu", i);
        }
        buf_puts(key, ";");
        pattern_lower(name);
    }
    free(name);
}

char *groups_key(const struct groups *groups, const char *node)
{
    if (groups->doubtful)
        return mem_strdup(node);
    struct buf key = {0};
    add_matches(groups, mem_strdup(node), &key);
    /* Match host, and every Host in a final pass, see the name after HostName has changed it. */
    vec_each (const char *, template, &groups->templates)
        add_matches(groups, expand_template(template, node), &key);
    return buf_take(&key);
}

/* If the template explains the example, adds what it gives for the node. */
static void try_template(const char *template, const char *example, const char *example_hostname,
                         const char *node, struct vec *candidates)
{
    char *expanded = expand_template(template, example);
    if (expanded && is_word(expanded, example_hostname))
        vec_push(candidates, pattern_lower(expand_template(template, node)));
    free(expanded);
}

char *groups_hostname(const struct groups *groups, const char *example, const char *example_hostname,
                      const char *node)
{
    if (strcmp(example, node) == 0)
        return mem_strdup(example_hostname);
    struct vec candidates = {0};
    try_template("%h", example, example_hostname, node, &candidates);
    vec_each (const char *, template, &groups->templates)
        try_template(template, example, example_hostname, node, &candidates);
    vec_each (const char *, name, &groups->fixed_names) {
        if (is_word(name, example_hostname))
            vec_push_copy(&candidates, example_hostname);
    }
    vec_sort_unique(&candidates);
    char *hostname = candidates.count == 1 ? mem_strdup(candidates.items[0]) : NULL;
    vec_free_all(&candidates);
    return hostname;
}
