/* What the console and an agent say to each other on the agent's stdin and stdout. It is text, so that sh and
 * awk can speak it. This module reads and writes single lines, and needs only libc.
 *
 * A line is a type, then words of the form key=value, with single spaces between and LF at the end. A value
 * has %XX in place of '%', spaces and control characters. Both ends skip types and keys that they do not
 * know.
 *
 * Console to agent:
 *   site-check name=N file=F|command=C ...   any number, before the first settings
 *   kernel-pattern name=N matches=RE severity=S          likewise
 *   memo key=K value=V                       likewise: what the last agent on this node left
 *   settings version=1 node=NAME delay=SECONDS sysroot=DIR snapshot=0|1 cores=0|1 ...
 *                                            the first starts the agent; later ones replace it
 *   beat in_ms=N                             sample then, and at whole delays from then
 *   clock asked=N                            say the time at once
 *   resend                                   say everything again, changed or not
 *   request id=N name=NAME ...               start a request; a key may repeat
 *   cancel id=N
 * The agent exits at the end of its input. With no sysroot in the settings it takes FABTOP_SYSROOT.
 *
 * Agent to console:
 *   hello version=1 agent=binary|sh time=UNIX_SECONDS     the first line; health=1 if it has the sources
 *                                            of docs/node-health.md
 *   node FIELD=VALUE ...                     and likewise, each with its keys:
 *   socket id=N     core cpu=N     hca name=NAME     port hca=NAME port=N     session pid=N
 *   zombie parent_pid=N     binding cpu_list=LIST     unchecked rule=NAME     site-check name=NAME
 *   gpu pci_address=A     pci pci_address=A     dimm name=N     mount path=P     fault key=K     roce key=K
 *   stall rule=NAME     kernel-line sequence=N
 *   stale type=TYPE                          rows of the type are out of date, since their worker is late
 *   begin type=TYPE, end type=TYPE           rows of the type that are not named between the two are gone
 *   counters hca=NAME port=N clock=MICROSECONDS SYSFS_NAME=VALUE ...   ethtool=1 if some are ethtool's
 *   event severity=ok|watch|warning|critical text=TEXT    something that happened once
 *   kernel-event pattern=N rule=R meaning=M device=D job=J application=0|1 count=N [time=UNIX_SECONDS]
 *                                            the same from the kernel log; with a time if it lies in the past
 *   cable hca=NAME guid=GUID json=TEXT ...   what mlxlink printed for that card, in pieces
 *   memo key=K value=V                       keep this for the next agent; an empty value takes it back,
 *                                            and a new value for the key `boot` takes back all
 *   clock asked=N time=UNIX_SECONDS ms=N     the answer
 *   sample time=UNIX_SECONDS                 ends a sample; sent every `delay`, even with no change
 *   settled                                  all that a snapshot waits for has been sent
 *   progress id=N ...                        from a request
 *   done id=N ok=0|1 text=TEXT               its last line
 *
 * A FIELD is a name from model/metrics/node.def. One that is left out keeps its value, an empty value is
 * unknown, and "-" is unsupported. A counter comes with its clock at every reading. Numbers are decimal, and
 * below zero only in a SIGNED field. Flags are 0 or 1, choices go by name, GUIDs are hex with or without
 * colons, and times are seconds since 1970 by the node's clock. The least useful agent says:
 *
 *   hello version=1 agent=sh time=1798198582
 *   node agent.lacks=passive%20checks,%20actions cpus=12 mhz_mean=2501 load_percent=12.5
 *   socket id=0 cpus=6 mhz_min=2501 mhz_mean=2501 mhz_max=2501
 *   port hca=mlx5_0 port=1 state=active link_layer=InfiniBand width=4x speed=HDR
 *   begin type=session
 *   session pid=30050 user=carol tty=pts/31 login_time=1796000000 input_time=1796297782 work_time=1796297782
 *   end type=session
 *   sample time=1798198582
 *   settled
 *
 * The console works out a session's age, idle time and activity, and sends an sh agent no requests. */
#pragma once

#include "base/buf.h"

enum {
    PROTOCOL_VERSION = 1,
    PROTOCOL_LINE_LIMIT = 16384,
    PROTOCOL_WORD_LIMIT = 128,
    /* A longer value is cut when it is written. */
    PROTOCOL_VALUE_LIMIT = 4096,
    /* An agent serves this many requests at once, and refuses any more. */
    PROTOCOL_REQUEST_LIMIT = 15,
};

#define PROTOCOL_BOOT_MEMO "boot"
#define GOVERNOR_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

/* It points into the line that it was parsed from. */
struct message {
    const char *type;
    size_t count;
    struct {
        const char *key, *value;
    } words[PROTOCOL_WORD_LIMIT];
};

/* Splits and decodes a line in place. False if it is malformed. */
bool message_parse(char *line, struct message *message);
/* The first value of the key, or NULL. */
const char *message_get(const struct message *message, const char *key);
/* These give the fallback for a value that is missing or is not a number. */
int64_t message_int(const struct message *message, const char *key, int64_t fallback);
double message_real(const struct message *message, const char *key, double fallback);

/* To write a line: buf_puts its type, add its words, and buf_puts "\n". NULL is written as empty. */
void message_add(struct buf *out, const char *key, const char *value);
void message_add_int(struct buf *out, const char *key, int64_t value);
void message_add_seconds(struct buf *out, const char *key, double seconds);
/* Keys and values in turn, ended by NULL. */
void message_add_pairs(struct buf *out, const char *const *pairs);

/* Returns false to stop the reading. */
typedef bool line_handler(void *context, char *line);

enum feed_result {
    FEED_OK,
    FEED_STOPPED,
    /* A line is past the limit, or holds a NUL. */
    FEED_NOT_TEXT,
};

/* Adds bytes to `pending`, and handles each whole line, without its LF. */
enum feed_result message_feed(struct buf *pending, const char *bytes, size_t length, line_handler *handle,
                              void *context);

/* With the node's name for each %h, for the caller to free. NULL for a NULL or empty pattern. */
char *protocol_expand_sysroot(const char *pattern, const char *node);
