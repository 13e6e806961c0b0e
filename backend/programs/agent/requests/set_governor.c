/* request name=set-governor governor=NAME */
#include "base/file.h"
#include "base/text.h"
#include "programs/agent/collect/cpus.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/requests/request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SUDO_TIMEOUT_SECONDS = 20,
};

/* An offline CPU's governor cannot be read, or written. */
static void find_governor_files(struct tree *tree, struct vec *paths)
{
    struct vec names = {0};
    tree_list(tree, &names, CPU_FOLDER);
    vec_each (const char *, name, &names)
        if (text_starts_with(name, "cpu") && leading_number(name + 3) >= 0 &&
            tree_number(tree, CPU_FOLDER "/%s/online", name) != 0 &&
            tree_value(tree, CPU_FOLDER "/%s/cpufreq/scaling_governor", name))
            vec_push(paths, mem_printf("/" CPU_FOLDER "/%s/cpufreq/scaling_governor", name));
    vec_free_all(&names);
}

static bool write_through_sudo(const struct vec *paths, const char *line, struct error *error)
{
    static char *const words[] = {"sudo", "-n", "tee"};
    struct vec argv = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        vec_push(&argv, words[i]);
    vec_each (char *, path, paths)
        vec_push(&argv, path);
    struct run_result result;
    bool ok = run_command((const char *const *)argv.items, line, SUDO_TIMEOUT_SECONDS, &result, error);
    run_result_free(&result);
    vec_free(&argv);
    return ok;
}

static bool write_all(const struct request *request, const struct vec *paths, const char *line,
                      struct error *error)
{
    bool ok = true;
    vec_each (const char *, path, paths) {
        int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        if (fd < 0 && (errno == EACCES || errno == EPERM))
            return request->sudo
                       ? write_through_sudo(paths, line, error)
                       : error_set(error, "permission is missing: log in as root, or set node_sudo");
        if (fd < 0 || !file_write_all(fd, line, strlen(line)))
            ok = error_set(error, "%s: %s", path, strerror(errno));
        if (fd >= 0)
            close(fd);
    }
    return ok;
}

static bool apply(struct request *request, struct tree *tree, const struct vec *paths, const char *governor,
                  struct error *error)
{
    char *line = mem_printf("%s\n", governor);
    bool written = write_all(request, paths, line, error);
    free(line);
    size_t set = 0;
    vec_each (const char *, path, paths)
        set += text_equal(tree_value(tree, "%s", path), governor);
    buf_printf(&request->result, "%zu of %zu CPUs read back %s", set, paths->count, governor);
    if (!written)
        return error_prefix(error, "%s", request->result.data);
    return set == paths->count || error_set(error, "only %s", request->result.data);
}

bool set_governor(struct request *request, struct error *error)
{
    const char *governor = message_get(request->arguments, "governor");
    if (!governor || !*governor || governor[strspn(governor, GOVERNOR_LETTERS)])
        return error_set(error, "that is not the name of a governor");
    struct tree tree;
    struct vec paths = {0};
    tree_open(&tree, NULL);
    find_governor_files(&tree, &paths);
    bool ok = paths.count ? apply(request, &tree, &paths, governor, error)
                          : error_set(error, "no CPU has a cpufreq governor");
    vec_free_all(&paths);
    tree_close(&tree);
    return ok;
}
