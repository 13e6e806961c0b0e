/* Everything that the model knows about one row, as a page. */
#pragma once

#include "widgets/column.h"
#include "widgets/page.h"

void detail_write(struct page *page, const struct row *row);
/* Where Enter leads from a row: from a finding to its link, login, job or node, and from those to their node.
 */
const struct row *detail_next(const struct row *row);
/* A finding with its evidence and next step. */
void detail_add_finding(struct page *page, const struct row *finding);
/* The same and, if that still fits the height, the gist of its link, node or login. */
void detail_write_evidence(struct page *page, const struct row *finding, int height);

/* One for each kind. */
typedef void detail_writer(struct page *page, const struct row *row);
detail_writer detail_of_port, detail_of_device, detail_of_node, detail_of_socket, detail_of_session,
    detail_of_job, detail_of_queue, detail_of_finding, detail_of_event, detail_of_cluster, detail_of_gpu,
    detail_of_ended_job;
/* These take a node. */
detail_writer detail_of_kernel_log, detail_add_health;

detail_writer preview_of_port, preview_of_node;

/* What those share. */

/* Frees the list. */
void detail_add_findings(struct page *page, struct vec *findings);
/* Appends the findings whose text field has this value. */
void detail_find_findings(const struct model *model, enum field field, const char *value,
                          struct vec *findings);
/* Appends a line of a label and a value for page_facts. */
void detail_fact(struct buf *facts, const char *label, const struct row *row, enum field field);
/* The same for each of these that has a value, and then for the kind's other fields that have a label. The
 * list ends with FIELD_NONE. */
void detail_listed_facts(struct buf *facts, const struct row *row, const enum field *list);
/* The same for every field that has a value and whose name starts with the prefix, so that a new metric shows
 * with no more work. With a prefix of "" that is each field whose name has no dot. */
void detail_facts(struct buf *facts, const struct row *row, const char *prefix);
/* Those facts under a heading, if there are any. */
void detail_add_section(struct page *page, const char *heading, const struct row *row, const char *prefix);
/* The rows as a grid, leaving out the columns of low priority that do not fit. Frees the list. */
void detail_add_table(struct page *page, const char *heading, const struct column *columns, struct vec *rows);
void detail_add_children(struct page *page, const char *heading, const struct column *columns,
                         const struct row *parent, enum kind kind);
/* The jobs on a node, which may be NULL. */
void detail_add_jobs(struct page *page, const struct row *node);
/* Those whose routes cross a link between switches, and the links that a job's routes cross. Both are known
 * while the link or job is in focus. */
detail_writer detail_add_crossing_jobs, detail_add_job_links;
/* What the memory of parts has on a port, a GPU or a node. */
detail_writer detail_add_past;
