/* Keeps Slurm's daemons and commands on loopback. Left alone they listen on every address. */
#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */

int gethostname(char *name, size_t size)
{
    (void)snprintf(name, size, "localhost");
    return 0;
}

int bind(int fd, __CONST_SOCKADDR_ARG any, socklen_t size)
{
    const struct sockaddr *address = any.__sockaddr__;
    struct sockaddr_in local;

    if (address->sa_family != AF_INET || size < sizeof local)
        return (int)syscall(SYS_bind, fd, address, size);
    memcpy(&local, address, sizeof local);
    if (local.sin_addr.s_addr == htonl(INADDR_ANY))
        local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return (int)syscall(SYS_bind, fd, &local, sizeof local);
}

/* With AI_ADDRCONFIG, a machine that has only loopback resolves nothing. */
int getaddrinfo(const char *node, const char *service, const struct addrinfo *hints, struct addrinfo **result)
{
    int (*next)(const char *, const char *, const struct addrinfo *, struct addrinfo **);
    void *symbol = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo relaxed = {0};

    memcpy(&next, &symbol, sizeof next);
    if (hints)
        relaxed = *hints;
    relaxed.ai_flags &= ~AI_ADDRCONFIG;
    return next(node, service, &relaxed, result);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
