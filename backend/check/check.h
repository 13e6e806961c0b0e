/* The health check of this node: one sample from the agent's collectors, judged by the console's rules and
 * the error history. Everything here blocks; the command puts a hard limit on its time. */
#pragma once

#include "base/map.h"
#include "config/config.h"
#include "model/model.h"

/* It owns all but the config. */
struct check {
    const struct config *config;
    char *node;
    struct model *model;
    /* Rows, worst first. */
    struct vec findings;
    /* Of the findings that are not acknowledged; at least a warning if errors cannot be counted, or one of
     * the site's checks cannot run. */
    enum severity severity;
    /* From what could not be checked, a rule or a site check, to why. */
    struct map unchecked;
    /* Strings: anything else that the admin should know. */
    struct vec remarks;
    /* Strings: the rules that --drain acts on. */
    struct vec drain_rules;
};

/* NULL for a wrong config, or if nothing could be checked. */
struct check *check_new(const struct config *config, struct error *error);
void check_free(struct check *check);
/* False if the config turns the rule off. */
bool check_runs_rule(const struct check *check, const char *rule);
/* An acknowledged finding counts as a watch. */
enum severity check_severity_of(const struct row *finding);

/* A status line for Nagios and NHC, then the details. */
void check_write_text(const struct check *check, struct buf *out);
/* One ERROR line if a finding is critical; else nothing. */
void check_write_torque(const struct check *check, struct buf *out);

/* Drains or resumes the node if that is called for, and appends a line on what it did or could not do. */
void check_act(const struct check *check, struct buf *out);
