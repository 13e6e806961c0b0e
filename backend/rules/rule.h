/* What a rule is, and how it reports. A rule is a pure function of what struct judge holds: it does no I/O
 * and reads no clock. It reports every finding that holds now; the engine opens, updates and closes them. */
#pragma once

#include "base/vec.h"
#include "config/config.h"
#include "model/model.h"
#include "model/phrase.h"

struct history;
struct lost_switches;
struct rules;

enum rule_needs {
    /* Other nodes to compare with. */
    NEEDS_PEERS = 1 << 0,
    /* More than one sample. */
    NEEDS_DURATION = 1 << 1,
    /* A sweep of the fabric. */
    NEEDS_SWEEP = 1 << 2,
    NEEDS_SCHEDULER = 1 << 3,
};

struct judge {
    const struct model *model;
    const struct config *config;
    const struct history *history;
    int64_t now_ms;
    /* Several rules ask about these, through fabric/switches.h. */
    const struct lost_switches *lost;
    /* The engine's own. */
    struct rules *rules;
};

struct rule {
    const char *name;
    const char *help;
    unsigned needs;
    /* Its findings are faults of the fabric, which only a person may declare mended. */
    bool of_fabric;
    /* A finding stays open this long after it was last reported, so that it does not flicker. */
    double linger_seconds;
    /* Optional: refuses a setting that only this rule can read. */
    bool (*check_config)(const struct config *config, struct error *error);
    void (*evaluate)(const struct judge *judge);
};

/* One of the things that a folded finding stands for. */
struct member {
    /* A phrase. */
    const char *where;
    /* Zero for a host. Port 0 is a whole switch. */
    uint64_t guid;
    unsigned port;
};

/* All of it is copied. Only the subject, severity and message are required. */
struct finding {
    /* Tells this finding from the rule's others, in every sample and run: "node07/1". */
    const char *subject;
    enum severity severity;
    /* One host, or a list of names for a finding about many. */
    const char *node;
    const struct vec *nodes;
    const struct vec *affected;
    /* Of struct member, for a finding that stands for several links or switches. */
    const struct vec *members;
    /* Of struct member: ports that suffer from it, and are not at fault. */
    const struct vec *victims;
    /* The rows of ports that are too many to be members. Each gets its level, and leads here. */
    const struct vec *unlisted;
    /* The port or device, job, queue or login that it is about. Port 0 is the device itself. */
    uint64_t guid;
    unsigned port;
    const char *job, *queue;
    int64_t pid;
    /* The addresses of its GPUs, with commas between; and what a repair would end, with spaces between. */
    const char *gpus, *marks;
    /* The cause may lie outside its hosts. */
    bool shared;
    /* Phrases. `where` defaults to the hosts. */
    const char *where, *message, *seen, *expected, *next_step;
    /* When it began, if that was before it was first reported. */
    int64_t since_ms;
    /* It opens only after being reported in every sample for this long. */
    double after_seconds;
};

void judge_report(const struct judge *judge, const struct finding *finding);
/* This rule's open finding on the subject, or NULL. */
const struct row *judge_previous(const struct judge *judge, const char *subject);
/* Keeps that finding open as it is: for when the data to judge it again is missing. */
void judge_keep(const struct judge *judge, const char *subject);
/* Whether the config lets this rule judge the node. judge_report checks `node` itself; a rule that folds many
 * nodes into one finding asks before it counts each. */
bool judge_covers(const struct judge *judge, const char *node);
/* Formats into memory that lasts until the rule returns. */
const char *judge_printf(const struct judge *judge, const char *format, ...) PRINTF_LIKE(2, 3);
/* The names folded, in the same memory. */
const char *judge_fold(const struct judge *judge, const struct vec *names);
