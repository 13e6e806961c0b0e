/* A libssh2 session whose reads, writes and memory pass through here. libssh2 reads for as long as bytes
 * come, keeps every packet that nobody asks for, and must not be left with half a packet sent. So a wire
 * rations its reading and its memory, and takes all its output at once. */
#pragma once

#include "base/buf.h"

#include <libssh2.h>

/* It must not move once opened. */
struct wire {
    int fd;
    LIBSSH2_SESSION *session;
    struct buf unsent;
    /* Whether more may be read in this turn of the loop, and what has been. */
    bool may_read;
    size_t turn_bytes;
    int64_t held_bytes;
    /* The server has said something; the connection has ended; the server broke a bound. */
    bool heard, broken, flooded;
};

/* Takes over the socket, even if it fails. */
bool wire_open(struct wire *wire, int fd);
/* Allows only the algorithms of the list, which has commas between. False if libssh2 has none of them. */
bool wire_prefer(struct wire *wire, int method, const char *list);
/* Makes every further libssh2 call fail at once, so that each unwinds and frees its state. */
void wire_break(struct wire *wire);
void wire_close(struct wire *wire);
/* Call it when the socket has bytes to read. */
void wire_allow_reading(struct wire *wire);
/* Sends what the socket takes now. */
void wire_flush(struct wire *wire);
/* Memory for libssh2 to free. */
void *wire_allocate(struct wire *wire, size_t size);
