#include "sources/nodes/ssh/wire.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RATION_BYTES = 64 * 1024,
    HELD_LIMIT_BYTES = 2 << 20,
    UNSENT_LIMIT_BYTES = 8 << 20,
};

static LIBSSH2_REALLOC_FUNC(resize)
{
    struct wire *wire = *abstract;
    wire->held_bytes -= (int64_t)malloc_usable_size(ptr);
    void *memory = mem_resize(ptr, count ? count : 1, 1);
    wire->held_bytes += (int64_t)malloc_usable_size(memory);
    return memory;
}

static LIBSSH2_ALLOC_FUNC(allocate)
{
    return resize(NULL, count, abstract);
}

static LIBSSH2_FREE_FUNC(release)
{
    ((struct wire *)*abstract)->held_bytes -= (int64_t)malloc_usable_size(ptr);
    free(ptr);
}

void *wire_allocate(struct wire *wire, size_t size)
{
    return allocate(size, &(void *){wire});
}

static ssize_t receive(libssh2_socket_t fd, void *buffer, size_t length, int flags UNUSED, void **abstract)
{
    struct wire *wire = *abstract;
    if (wire->held_bytes > HELD_LIMIT_BYTES || wire->unsent.length > UNSENT_LIMIT_BYTES)
        wire->flooded = wire->broken = true;
    if (wire->broken)
        return -ECONNRESET;
    if (!wire->may_read)
        return -EAGAIN;
    ssize_t got = recv(fd, buffer, length, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        wire->broken = true;
        return -ECONNRESET;
    }
    wire->turn_bytes += got > 0 ? (size_t)got : 0;
    /* A short read has emptied the socket, which saves the call that would only say so. */
    wire->may_read = got == (ssize_t)length && wire->turn_bytes < RATION_BYTES;
    wire->heard |= got > 0;
    return got > 0 ? got : -EAGAIN;
}

static ssize_t transmit(libssh2_socket_t fd UNUSED, const void *buffer, size_t length, int flags UNUSED,
                        void **abstract)
{
    buf_add(&((struct wire *)*abstract)->unsent, buffer, length);
    return (ssize_t)length;
}

static void set_callback(LIBSSH2_SESSION *session, int type, void (*callback)(void))
{
#if LIBSSH2_VERSION_NUM >= 0x010b01
    libssh2_session_callback_set2(session, type, callback);
#else
    libssh2_session_callback_set(session, type, (void *)callback);
#endif
}

/* A session has some 80 KB of buffers, which libssh2 clears and an agent's short lines never reach. A page
 * that is given back reads as zeros again. */
static void give_back_blank_pages(char *memory)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    char *page = memory + (size - (uintptr_t)memory % size) % size,
         *end = memory + malloc_usable_size(memory);

    while (page + size <= end) {
        char *first = page;

        while (page + size <= end && !*page && memcmp(page, page + 1, size - 1) == 0)
            page += size;
        if (page > first)
            madvise(first, (size_t)(page - first), MADV_DONTNEED);
        page += size;
    }
}

bool wire_open(struct wire *wire, int fd)
{
    *wire = (struct wire){.fd = fd};
    wire->session = libssh2_session_init_ex(allocate, release, resize, wire);
    if (!wire->session)
        return false;
    give_back_blank_pages((char *)wire->session);
    libssh2_session_set_blocking(wire->session, 0);
    set_callback(wire->session, LIBSSH2_CALLBACK_RECV, (void (*)(void))receive);
    set_callback(wire->session, LIBSSH2_CALLBACK_SEND, (void (*)(void))transmit);
    return true;
}

/* libssh2 would drop the names that it does not know by itself, but with an overlapping memcpy. */
bool wire_prefer(struct wire *wire, int method, const char *list)
{
    const char **supported = NULL;
    int count = libssh2_session_supported_algs(wire->session, method, &supported);
    struct buf known = {0};
    char *names = mem_strdup(list), *rest = names;
    for (const char *name; (name = strsep(&rest, ","));) {
        for (int i = 0; i < count; i++) {
            if (strcmp(name, supported[i]) != 0)
                continue;
            buf_separate(&known, ",");
            buf_puts(&known, name);
        }
    }
    bool set = known.length > 0 && libssh2_session_method_pref(wire->session, method, known.data) == 0;
    if (count > 0)
        libssh2_free(wire->session, (void *)supported);
    buf_free(&known);
    free(names);
    return set;
}

void wire_break(struct wire *wire)
{
    wire->broken = true;
}

void wire_close(struct wire *wire)
{
    wire_break(wire);
    if (wire->session)
        libssh2_session_free(wire->session);
    close(wire->fd);
    buf_free(&wire->unsent);
}

void wire_allow_reading(struct wire *wire)
{
    wire->may_read = true;
    wire->turn_bytes = 0;
}

void wire_flush(struct wire *wire)
{
    if (wire->unsent.length == 0)
        return;
    ssize_t sent = send(wire->fd, wire->unsent.data, wire->unsent.length, MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    /* After an error the socket still gives what the server said last, and then its end. */
    if (sent < 0 || (size_t)sent == wire->unsent.length)
        buf_free(&wire->unsent);
    else
        buf_consume(&wire->unsent, (size_t)sent);
}
