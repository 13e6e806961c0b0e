#include "programs/agent/collect/login_identity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PTS_FIRST_MAJOR = 136,
    PTS_LAST_MAJOR = 143,
    /* glibc's utmp, which musl's struct does not match. Where 32-bit programs can run, its times have 32
     * bits. */
#if defined(__aarch64__) || defined(__s390x__)
    UTMP_BYTES = 400,
#else
    UTMP_BYTES = 384,
#endif
    UTMP_USER_PROCESS = 7,
    UTMP_LINE_AT = 8,
    UTMP_LINE_BYTES = 32,
    UTMP_HOST_AT = 76,
    UTMP_HOST_BYTES = 256,
};

bool login_is_candidate(const struct processes *table, const struct process *process)
{
    return process->pid == process->session && !process->zombie &&
           process_serves_logins(processes_find(table, process->parent));
}

/* The N of pts/N, or -1. */
static int pts_number(const struct process *process)
{
    unsigned device = (unsigned)process->terminal;
    unsigned major = device >> 8 & 0xfff, minor = (device & 0xff) | (device >> 12 & 0xfff00);
    return major >= PTS_FIRST_MAJOR && major <= PTS_LAST_MAJOR
               ? (int)((major - PTS_FIRST_MAJOR) * 256 + minor)
               : -1;
}

/* Through the leader's own root where that is allowed, since a container has terminals of its own. */
bool login_stat_terminal(struct tree *tree, const struct process *leader, struct stat *status)
{
    int number = pts_number(leader);
    if (number < 0)
        return false;
    if (!tree->is_copy) {
        if (tree_stat(tree, status, "proc/%d/root/dev/pts/%d", leader->pid, number))
            return true;
        if (errno != EACCES && errno != EPERM)
            return false;
    }
    return tree_stat(tree, status, "dev/pts/%d", number);
}

static int64_t bytes_read_by(struct tree *tree, int pid)
{
    char file[32];
    snprintf(file, sizeof(file), "task/%d/io", pid);
    return label_number(tree_peek(tree, pid, file, 1024), "rchar");
}

int64_t login_input_bytes(struct tree *tree, const struct process *leader)
{
    int64_t shell = bytes_read_by(tree, leader->pid), command = bytes_read_by(tree, leader->foreground);
    if (shell < 0)
        return 0;
    return 1 + shell % INT32_MAX + (command > 0 ? command % INT32_MAX : 0);
}

/* From "sshd: carol@pts/3". It is right for users from LDAP too, whose names may hold an '@'. */
static char *user_in_title(const char *title)
{
    const char *start = title ? strstr(title, ": ") : NULL;
    const char *end = start ? strrchr(start, '@') : NULL;
    return end && end > start + 2 ? mem_strndup(start + 2, (size_t)(end - start - 2)) : NULL;
}

/* Only root may read another user's environment, but anyone may read utmp where there is one. */
static char *origin_in_utmp(struct tree *tree, const char *tty)
{
    const char *entries = tree_read(tree, "run/utmp");
    for (size_t at = 0; entries && at + UTMP_BYTES <= tree->text.length; at += UTMP_BYTES) {
        const char *host = entries + at + UTMP_HOST_AT;
        int16_t type;
        memcpy(&type, entries + at, sizeof(type));
        if (type == UTMP_USER_PROCESS && strncmp(entries + at + UTMP_LINE_AT, tty, UTMP_LINE_BYTES) == 0)
            return mem_strndup(host, strnlen(host, UTMP_HOST_BYTES));
    }
    return NULL;
}

static char *read_origin(struct tree *tree, int pid, const char *tty)
{
    char *origin = process_variable(tree, pid, "SSH_CONNECTION");
    if (origin)
        origin[strcspn(origin, " ")] = '\0';
    return origin || !tty ? origin : origin_in_utmp(tree, tty);
}

static char *copy_job_id(const char *text)
{
    size_t length = text ? strspn(text, "0123456789[]") : 0;
    return length ? mem_strndup(text, length) : NULL;
}

char *login_job_in_cgroup(const char *cgroups)
{
    static const char *const prefixes[] = {"/job_", "/torque/", "/jobid/", "/pbspro/",
                                           "/pbs_jobs.service/jobs/"};
    for (size_t i = 0; cgroups && i < COUNT_OF(prefixes); i++) {
        const char *found = strstr(cgroups, prefixes[i]);
        char *job = copy_job_id(found ? found + strlen(prefixes[i]) : NULL);
        if (job)
            return job;
    }
    /* Slurm may name a job's cgroup by an id that is not its number. */
    const char *scope = cgroups ? strstr(cgroups, "slurmstepd.scope/") : NULL;
    const char *id = scope ? strchr(scope, '/') + 1 : NULL;
    return id && strstr(id, "/step_") ? mem_strndup(id, strcspn(id, "/\n")) : NULL;
}

static char *read_job(struct tree *tree, int pid)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID"};
    char *job = login_job_in_cgroup(tree_value(tree, "proc/%d/cgroup", pid));
    for (size_t i = 0; !job && i < COUNT_OF(variables); i++) {
        char *value = process_variable(tree, pid, variables[i]);
        job = copy_job_id(value);
        free(value);
    }
    return job;
}

static bool serves_no_session(const char *title)
{
    return title && (strstr(title, "[listener]") || strstr(title, "[priv]") || strstr(title, "[postauth]"));
}

static bool is_fabtop(const char *text)
{
    return text && (strstr(text, "fabtop-agent") || strstr(text, "fabtop-fabric"));
}

/* sshd makes a session for each connection too, PAM makes one for each of its scripts, and in a container
 * sshd adopts orphans such as tmux. */
bool login_identify(struct tree *tree, const struct process *leader, struct login_identity *identity)
{
    tree->peeker.postponed = false;
    const char *command = process_command(tree, leader->pid);
    if (process_serves_logins(leader) && !(command && strstr(command, "@internal-sftp")))
        return false;
    if (!leader->terminal && (is_fabtop(leader->name) || is_fabtop(command)))
        return false;
    const char *title = process_command(tree, leader->parent);
    if (leader->parent == 1 || serves_no_session(title))
        return false;
    *identity =
        (struct login_identity){.user = title && strstr(title, "mosh-server") ? NULL : user_in_title(title)};
    if (!identity->user)
        identity->user = process_user(tree, leader->pid);
    if (pts_number(leader) >= 0)
        identity->tty = mem_printf("pts/%d", pts_number(leader));
    identity->origin = read_origin(tree, leader->pid, identity->tty);
    identity->job = read_job(tree, leader->pid);
    /* It is looked at again, once there is time. */
    if (tree->peeker.postponed)
        login_identity_free(identity);
    return !tree->peeker.postponed;
}

void login_identity_free(struct login_identity *identity)
{
    free(identity->user);
    free(identity->tty);
    free(identity->origin);
    free(identity->job);
}
