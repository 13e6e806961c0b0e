#include "base/node_file.h"

#include "base/file.h"
#include "base/home.h"
#include "base/hostlist.h"
#include "base/map.h"
#include "base/text.h"
#include "base/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEADINGS "node nodes nodelist nodename nodenames host hosts hostlist hostname hostnames name"

enum {
    NODE_FILE_LIMIT = 16 << 20
};

struct node_file {
    /* Of the whole file: some line has "np=", as in Torque's; some line has any "="; some starts with a name
     * that has a number. */
    bool torque, attributes, numbered;
    /* The hosts so far, and each word that has followed another on a line, with the first such line's host.
     */
    struct map hosts, followers;
    struct vec *names;
};

static bool has_number(const char *word)
{
    return strpbrk(word, DIGITS) != NULL;
}

/* Whether two names are the same up to their numbers, as node01 and node[02-09]. */
static bool are_kin(const char *left, const char *right)
{
    size_t stem = strcspn(left, DIGITS "[");

    return has_number(left) && has_number(right) && stem == strcspn(right, DIGITS "[") &&
           strncmp(left, right, stem) == 0;
}

/* Splits at blanks. A list with commas stays one word, whatever blanks it has. */
static void split_line(const char *line, struct vec *words)
{
    while (*(line += strspn(line, " \t"))) {
        size_t length = hostlist_item_length(line);

        while (line[length + strspn(line + length, " \t")] == ',') {
            length += strspn(line + length, ", \t");
            length += hostlist_item_length(line + length);
        }
        vec_push(words, mem_strndup(line, length));
        line += length;
    }
}

/* "node01:4", "node01:ts", "node01:ppn=4". An IPv6 address has more colons. */
static void cut_count(char *word)
{
    char *colon = strchr(word, ':');

    if (colon && colon[1] && !strchr(word, ',') && (!strchr(colon + 1, ':') || strchr(colon, '=')))
        *colon = '\0';
}

static bool is_heading(const char *word)
{
    char *lower = mem_strndup(word, strcspn(word, ",:"));

    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    bool heading = list_has_word(HEADINGS, lower);

    free(lower);
    return heading;
}

static bool may_be_title(const struct node_file *file, const struct vec *words)
{
    const char *first = words->items[0];

    if (strrchr(first, ':') == first + strlen(first) - 1 && strchr(first, ':') == strrchr(first, ':'))
        return true;
    if (has_number(first))
        return false;
    return (file->numbered && isupper((unsigned char)*first)) || (!file->hosts.count && is_heading(first));
}

static bool add_hosts(struct node_file *file, const char *list, struct error *error)
{
    struct vec names = {0};
    bool good = hostlist_expand(list, &names, error);

    vec_each (const char *, name, &names)
        if (!map_put(&file->hosts, name, file))
            vec_push_copy(file->names, name);
    vec_free_all(&names);
    return good && (file->names->count <= HOSTLIST_LIMIT ||
                    error_set(error, "more than the limit of %d hosts", HOSTLIST_LIMIT));
}

/* A property looks like a host of another kind. But it has no number, or it follows several hosts. */
static bool add_follower(struct node_file *file, const char *first, const char *word, struct error *error)
{
    const char *earlier = map_get(&file->followers, word);

    if (are_kin(first, word))
        return add_hosts(file, word, error);
    if (file->torque)
        return true;
    if (file->attributes || (earlier && !text_equal(earlier, first)) ||
        (file->numbered && !(has_number(first) && has_number(word))) ||
        (!has_number(first) && isupper((unsigned char)*first) && islower((unsigned char)*word)))
        return error_set(error, "is '%.60s' a host? If so, put a comma before it; if not, a #", word);
    if (!earlier)
        map_put(&file->followers, word, mem_strdup(first));
    return add_hosts(file, word, error);
}

static bool read_words(struct node_file *file, const struct vec *words, struct error *error)
{
    char *first = words->items[0];

    if (!file->hosts.count && words->count == 1 && !strchr(first, ',') && is_heading(first))
        return true;
    if (may_be_title(file, words))
        return error_set(
            error,
            "'%.60s' looks like a title. Put a # before it or, if it is a host, write it in lower case",
            first);
    cut_count(first);
    if (!add_hosts(file, first, error))
        return false;
    for (size_t i = 1; i < words->count; i++) {
        char *word = words->items[i];

        cut_count(word);
        /* An attribute or a count of slots; what follows is not a host either. */
        if (strchr(word, '=') || (i + 1 < words->count && *(const char *)words->items[i + 1] == '=') ||
            (has_number(first) && !word[strspn(word, DIGITS)] && !are_kin(first, word)))
            break;
        if (!add_follower(file, first, word, error))
            return false;
    }
    return true;
}

bool node_file_read(const char *path, struct vec *names, struct error *error)
{
    char *expanded = home_expand(path);
    struct buf content = {0};
    struct vec lines = {0};
    struct node_file file = {.names = names};
    bool good = file_read_text(expanded, NODE_FILE_LIMIT, &content, error);
    char *rest = content.data;

    for (char *line; good && (line = text_next_line(&rest));) {
        line[strcspn(line, "#")] = '\0';
        vec_push(&lines, line = text_trim(line));
        file.torque |= strstr(line, "np=") != NULL;
        file.attributes |= strchr(line, '=') != NULL;
        file.numbered |= islower((unsigned char)*line) && strcspn(line, DIGITS) < strcspn(line, " \t");
    }
    for (size_t i = 0; good && i < lines.count; i++) {
        struct vec words = {0};

        split_line(lines.items[i], &words);
        good = !words.count || read_words(&file, &words, error) || error_prefix(error, "%s:%zu", path, i + 1);
        vec_free_all(&words);
    }
    good = good && (file.hosts.count || error_set(error, "%s names no host", path));
    map_free(&file.hosts, NULL);
    map_free(&file.followers, free);
    vec_free(&lines);
    buf_free(&content);
    free(expanded);
    return good;
}
