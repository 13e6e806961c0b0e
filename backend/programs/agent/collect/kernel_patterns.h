/* What a line of the kernel log means: the built-in table of kernel_patterns.def, and the site's own
 * patterns. It does no I/O. */
#pragma once

#include "base/map.h"
#include "model/schema.h"
#include "programs/agent/protocol.h"

enum line_verdict {
    LINE_IGNORED,
    /* Worth a line among the events, and no finding. */
    LINE_EVENT,
    /* The same for an application's own fault. */
    LINE_APPLICATION,
    LINE_WATCH,
    LINE_WARNING,
    LINE_CRITICAL,
};

struct kernel_match {
    char name[64];
    const char *rule;
    enum line_verdict verdict;
    enum remedy remedy;
    /* NULL for a pattern of the site's. */
    const char *meaning;
    /* So many lines, at least so far apart, within that time make it `repeated` instead. */
    unsigned repeats, apart_seconds, within_seconds;
    enum line_verdict repeated;
    /* It ends the faults of its device whose names start so, or with `softens` leaves them warnings. */
    const char *ends;
    bool softens;
    /* Empty or 0 unless the line has them. */
    char device[64], server[128], job[32];
    int pid;
};

/* Starts as {0}. */
struct kernel_patterns {
    /* Of struct site_pattern. */
    struct vec site;
    /* What earlier lines said: each GPU's serial by its address, the GPU named last, and the firmware's
     * report that is being printed. */
    struct map serials;
    char last_gpu[64];
    enum line_verdict report_verdict;
    bool report_of_pcie;
};

void kernel_patterns_free(struct kernel_patterns *patterns);
/* Takes a kernel-pattern line. */
void kernel_patterns_add(struct kernel_patterns *patterns, const struct message *message);
/* False for a line that means nothing. The text is as /dev/kmsg escapes it. */
bool kernel_patterns_match(struct kernel_patterns *patterns, const char *text, struct kernel_match *match);
/* Whether a built-in pattern has that name. `names` gets the others, and does not own them. */
bool kernel_patterns_has(const char *name, struct vec *names);
