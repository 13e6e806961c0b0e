/* A phrase is a message whose arguments keep their types, so that a recording can be anonymized inside its
 * messages. Write one with printf and these macros in place of "%s":
 *
 *     mem_printf(P_USER " is idle on " P_HOST, user, node)
 *
 * Each wraps its argument in control characters. Cleaned text never holds those, so text from the model or
 * from text_add_clean cannot forge an argument. */
#pragma once

#include "base/buf.h"

enum phrase_mark {
    MARK_HOST = 0x10,
    MARK_HOSTS,
    MARK_USER,
    MARK_DEVICE,
    MARK_NAME,
    MARK_ADDRESS,
    MARK_GUID,
    MARK_PRIVATE,
    MARK_END,
};

/* Every mark, as a string. */
extern const char phrase_marks[];

#define P_HOST "\020%s\030"
/* A folded hostlist. */
#define P_HOSTS "\021%s\030"
#define P_USER "\022%s\030"
/* A switch's or HCA's name or node description. */
#define P_DEVICE "\023%s\030"
/* Any other name that a site chose: a job, a queue, the cluster. */
#define P_NAME "\024%s\030"
#define P_ADDRESS "\025%s\030"
/* Takes units_guid(guid).text. */
#define P_GUID "\026%s\030"
/* Dropped by anonymizing: command lines, paths, reasons, other programs' messages. */
#define P_PRIVATE "\027%s\030"

/* Appends the phrase as people read it. */
void phrase_add_plain(struct buf *out, const char *phrase);
/* The same, for the caller to free. */
char *phrase_plain(const char *phrase);
/* Appends the phrase with its marks kept and everything else cleaned as text_add_clean does. */
void phrase_add_clean(struct buf *out, const char *phrase);
