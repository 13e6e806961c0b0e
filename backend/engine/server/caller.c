#include "engine/server/caller.h"

#include "actions/audit.h"
#include "base/file.h"
#include "base/text.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ACCOUNT_BYTES = 16384
};

bool access_groups_find(struct access_groups *groups, const struct config *config, struct error *error)
{
    const char *names[] = {NULL, config->support_group, config->viewer_group, config->admin_group};

    for (enum access access = ACCESS_NONE; access <= ACCESS_ADMIN; access++) {
        const struct group *entry = names[access] ? getgrnam(names[access]) : NULL;
        uint64_t number = (gid_t)-1;

        if (names[access] && !entry && !(text_to_uint(names[access], 10, &number) && number < (gid_t)-1))
            return error_set(error, "%s_group: there is no group '%s'",
                             schema_choice_name(CLIENT_ACCESS, access), names[access]);
        groups->of[access] = entry ? entry->gr_gid : (gid_t)number;
    }
    return true;
}

static uid_t read_login_uid(pid_t pid)
{
    char path[48];
    struct buf text = {0};
    uint64_t uid = (uid_t)-1;

    snprintf(path, sizeof(path), "/proc/%d/loginuid", (int)pid);
    if (file_read(path, sizeof(path), &text, &(struct error){0}))
        text_to_uint(buf_text(&text), 10, &uid);
    buf_free(&text);
    return (uid_t)uid;
}

bool caller_read(struct caller *caller, int socket)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    /* A first call with no room only measures. */
    size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    *caller = (struct caller){peer.uid, peer.uid == 0 ? read_login_uid(peer.pid) : (uid_t)-1,
                              .groups = mem_new(size / sizeof(gid_t) + 1, sizeof(gid_t))};
    caller->groups[0] = peer.gid;
    caller->group_count = 1 + (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, caller->groups + 1, &size) == 0
                                   ? size / sizeof(gid_t)
                                   : 0);
    return true;
}

/* Someone who has just been added to a group need not log in again. */
static void add_listed_groups(struct caller *caller, const struct passwd *account)
{
    gid_t first;
    int count = 1;

    getgrouplist(account->pw_name, account->pw_gid, &first, &count);
    caller->groups = mem_resize(caller->groups, caller->group_count + (size_t)count, sizeof(gid_t));
    if (getgrouplist(account->pw_name, account->pw_gid, caller->groups + caller->group_count, &count) > 0)
        caller->group_count += (size_t)count;
}

/* Adds its groups to `member`, unless that is NULL. */
static char *name_of(uid_t uid, struct caller *member)
{
    char *scratch = mem_new(ACCOUNT_BYTES, 1);
    struct passwd entry, *account = NULL;

    getpwuid_r(uid, &entry, scratch, ACCOUNT_BYTES, &account);
    if (account && member)
        add_listed_groups(member, account);
    char *name = audit_operator_name(account ? account->pw_name : NULL, uid);
    free(scratch);
    return name;
}

void caller_look_up(struct caller *caller, const struct access_groups *groups)
{
    bool trusted = caller->uid == 0 || caller->uid == geteuid();

    caller->account = name_of(caller->uid, trusted ? NULL : caller);
    caller->name =
        caller->login_uid == (uid_t)-1 ? mem_strdup(caller->account) : name_of(caller->login_uid, NULL);
    caller->access = trusted ? ACCESS_ADMIN : ACCESS_NONE;
    for (enum access access = caller->access + 1; access <= ACCESS_ADMIN; access++)
        for (size_t i = 0; i < caller->group_count; i++)
            if (caller->groups[i] == groups->of[access] && groups->of[access] != (gid_t)-1)
                caller->access = access;
}

void caller_free(struct caller *caller)
{
    free(caller->groups);
    free(caller->account);
    free(caller->name);
}
