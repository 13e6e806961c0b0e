/* The server's end of --server ssh:HOST. The server sees this process, and so the account that ssh let in. */
#include "engine/session.h"

#include "base/file.h"
#include "engine/attached/line.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

bool session_relay(const char *path, struct error *error)
{
    int server = line_connect(path, error);
    char bytes[65536];

    if (server < 0)
        return error_prefix(error, "%s", path);
    fcntl(server, F_SETFL, 0);
    struct pollfd ends[] = {{server, .events = POLLIN}, {STDIN_FILENO, .events = POLLIN}};
    while (poll(ends, COUNT_OF(ends), -1) > 0) {
        bool downstream = ends[0].revents;
        ssize_t got = read(downstream ? server : STDIN_FILENO, bytes, sizeof(bytes));

        /* A server that has hung up may have left its refusal to be read. */
        if (got <= 0 ||
            (!file_write_all(downstream ? STDOUT_FILENO : server, bytes, (size_t)got) && downstream))
            break;
    }
    close(server);
    return true;
}
