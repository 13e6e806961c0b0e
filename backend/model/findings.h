/* Questions about a model's findings that views, actions and reports share. */
#pragma once

#include "base/buf.h"
#include "base/units.h"
#include "base/vec.h"
#include "model/model.h"

/* Each appends rows, the worst first, the acknowledged last, then the newest. The list does not own them. */
void findings_ranked(const struct model *model, struct vec *rows);
void findings_on_node(const struct model *model, const char *node, struct vec *rows);
/* On either end of the port's link. */
void findings_on_link(const struct row *port, struct vec *rows);
/* On the device or any of its ports. */
void findings_on_device(const struct row *device, struct vec *rows);
/* Appends copies of the names of the hosts that the finding is about. */
void finding_hosts(const struct row *finding, struct vec *names);
/* Appends the places that an acknowledgement of it now would cover, each with a space after it: its links if
 * it stands for several, else its hosts. A finding on one link or switch has none, since its subject names
 * that. */
void finding_add_places(const struct row *finding, struct buf *places);
/* How that list names one end of a link, or with port 0 a switch; and a link of a folded finding. */
struct label link_place(uint64_t guid, uint64_t port);
struct label member_place(const struct row *member);

/* The counters whose gain a finding of this rule is about, as a set of counters.h; and what they count. */
uint32_t finding_counters(const char *rule);
const char *finding_counted_noun(const char *rule);
/* Appends its jobs and those that it may touch, with commas between. */
void finding_add_all_jobs(const struct row *finding, struct buf *ids);
void finding_give_jobs_to_event(const struct row *finding, struct row *event);
/* The finding that counts the port among too many to list, or NULL. */
struct row *finding_folding(const struct row *port);
