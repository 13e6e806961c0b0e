#include "base/home.h"

#include "base/mem.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *home_expand(const char *path)
{
    if (*path != '~')
        return mem_strdup(path);
    const char *rest = path + strcspn(path, "/"), *home = getenv("HOME");
    char *name = mem_strndup(path + 1, (size_t)(rest - path - 1));

    if (*name || !home || !*home) {
        const struct passwd *user = *name ? getpwnam(name) : getpwuid(geteuid());

        home = user ? user->pw_dir : NULL;
    }
    free(name);
    return home ? mem_printf("%s%s", home, rest) : mem_strdup(path);
}
