#include "programs/agent/collect/logind.h"

#include "base/text.h"
#include "base/words.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LAST_SYSTEM_UID = 999,
    SHM_FILES_LIMIT = 4096,
};

/* The first that has a file of some name hides the others'. */
static const char *const folders[] = {"etc", "run", "usr/local/lib", "usr/lib"};

void logind_free(struct logind *logind)
{
    free(logind->only_users);
    free(logind->excluded_users);
    map_free_lists(&logind->owners);
}

uint64_t logind_scope_of(struct tree *tree, struct process *process)
{
    if (!process->scope_known) {
        char *cgroups = tree_value(tree, "proc/%d/cgroup", process->pid);
        char *scope = cgroups ? strstr(cgroups, ".slice/session-") : NULL;
        if (scope)
            scope[strcspn(scope + strlen(".slice/"), "/\n") + strlen(".slice/")] = '\0';
        process->scope = scope ? map_hash_text(0, scope) | 1 : 0;
        process->scope_known = true;
    }
    return process->scope;
}

static bool is_yes(const char *value)
{
    return strcasecmp(value, "on") == 0 || (*value && strchr("1yYtT", *value));
}

/* A list grows with each line, and an empty value empties it. */
static void extend_list(char **list, const char *value)
{
    char *longer = mem_printf("%s %s", *list && *value ? *list : "", value);
    free(*list);
    *list = longer;
}

/* With `defaults`, it takes the lines that are commented out: they are what this systemd was built with. */
static void take_settings(struct logind *logind, char *text, bool defaults)
{
    for (char *line; text && (line = text_next_line(&text));) {
        line = text_trim(line);
        if ((*line == '#') != defaults || !strchr(line, '='))
            continue;
        const char *key = text_trim(strsep(&line, "=") + defaults), *value = text_trim(line);
        if (text_equal(key, "KillUserProcesses"))
            logind->kills = is_yes(value);
        else if (text_equal(key, "RemoveIPC"))
            logind->removes_ipc = is_yes(value);
        else if (!defaults && text_equal(key, "KillOnlyUsers"))
            extend_list(&logind->only_users, value);
        else if (!defaults && text_equal(key, "KillExcludeUsers"))
            extend_list(&logind->excluded_users, value);
    }
}

static char *read_first(struct tree *tree, const char *path)
{
    char *text = NULL;
    for (size_t i = 0; !text && i < COUNT_OF(folders); i++)
        text = tree_read(tree, "%s/systemd/%s", folders[i], path);
    return text;
}

static int compare_bytes(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void read_settings(struct logind *logind, struct tree *tree)
{
    struct vec names = {0};
    if (logind->read)
        return;
    logind->read = logind->removes_ipc = true;
    take_settings(logind, read_first(tree, "logind.conf"), true);
    take_settings(logind, read_first(tree, "logind.conf"), false);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        tree_list(tree, &names, "%s/systemd/logind.conf.d", folders[i]);
    vec_sort_unique(&names);
    if (names.count)
        qsort(names.items, names.count, sizeof(void *), compare_bytes);
    vec_each (const char *, name, &names) {
        char *path = mem_printf("logind.conf.d/%s", name);
        if (text_equal(strrchr(name, '.'), ".conf"))
            take_settings(logind, read_first(tree, path), false);
        free(path);
    }
    vec_free_all(&names);
}

bool logind_kills(struct logind *logind, struct tree *tree, const char *user)
{
    read_settings(logind, tree);
    if (list_has_word(logind->excluded_users ? logind->excluded_users : "root", user))
        return false;
    bool has_only = logind->only_users && logind->only_users[strspn(logind->only_users, " ")];
    return has_only ? list_has_word(logind->only_users, user) : logind->kills;
}

static void count_for(struct logind *logind, const char *uid)
{
    vec_push(map_list(&logind->owners, uid), logind);
}

/* `column` is that of the owner, from 0. */
static void count_system_v(struct logind *logind, struct tree *tree, const char *name, int column)
{
    char *text = tree_read(tree, "proc/sysvipc/%s", name), *rest;
    for (char *line; text && (line = text_next_line(&text));) {
        const char *word = strtok_r(line, " ", &rest);
        for (int i = 0; word && i < column; i++)
            word = strtok_r(NULL, " ", &rest);
        if (word)
            count_for(logind, word);
    }
}

static void count_objects(struct logind *logind, struct tree *tree)
{
    struct vec names = {0};
    struct stat status;
    char uid[24];
    logind->counted = true;
    count_system_v(logind, tree, "shm", 7);
    count_system_v(logind, tree, "sem", 4);
    count_system_v(logind, tree, "msg", 7);
    tree_list(tree, &names, "dev/shm");
    for (size_t i = 0; i < names.count && i < SHM_FILES_LIMIT; i++) {
        /* Not through a link, which a user could aim at a mount that hangs. */
        char *path = mem_printf("dev/shm/%s", (const char *)names.items[i]);
        if (fstatat(tree->root_fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            snprintf(uid, sizeof(uid), "%u", (unsigned)status.st_uid);
            count_for(logind, uid);
        }
        free(path);
    }
    vec_free_all(&names);
}

int64_t logind_ipc_at_stake(struct logind *logind, struct tree *tree, const char *user, int64_t uid)
{
    char key[24];
    read_settings(logind, tree);
    if (!logind->removes_ipc || uid <= LAST_SYSTEM_UID || tree_has(tree, "var/lib/systemd/linger/%s", user))
        return -1;
    if (!logind->counted)
        count_objects(logind, tree);
    snprintf(key, sizeof(key), "%lld", (long long)uid);
    const struct vec *objects = map_get(&logind->owners, key);
    return objects ? (int64_t)objects->count : 0;
}
