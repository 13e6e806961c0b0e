/* The views: one file each, holding its columns and whatever else it draws. A view reads whichever model it
 * is handed, and keeps no state but its table's memo. */
#pragma once

#include "views/heat_map.h"
#include "widgets/table.h"

enum {
    VIEW_COUNT = 8,
    VIEW_PANES = 2,
};

struct scene {
    const struct model *model;
    /* NULL if no row is. */
    const struct row *selected;
    /* In the first table. */
    size_t row_count;
    struct heat_map *map;
};

struct view {
    const char *title;
    /* The second is optional, and stands below the first. */
    const struct table_spec *tables[VIEW_PANES];
    /* Optional: cuts room off the bottom of the area, and draws there. */
    void (*draw_below)(const struct scene *scene, struct canvas *canvas, struct area *area);
    /* Says why the first table has no rows. */
    void (*explain_empty)(const struct model *model, struct buf *out);
};

extern const struct view problems_view, ports_view, nodes_view, cpus_view, sessions_view, jobs_view,
    topology_view, events_view;
/* In the order of their keys. */
extern const struct view *const view_table[VIEW_COUNT];

/* Folds the selected switch, or goes to the one above it; or unfolds it. */
void topology_fold(struct table *table, bool fold);

/* What views share. */

bool source_is_troubled(const struct row *source);
/* Its name, problem and fix. */
void source_add_trouble(const struct row *source, struct buf *out);
/* For a table that one source fills: what keeps that source from it, or else the text. */
void view_explain_source(const struct model *model, const char *name, const char *text, struct buf *out);

/* A choice in the role that `roles` gives for its value. */
void view_add_choice(struct buf *out, const struct row *row, enum field field, const enum role *roles,
                     size_t count);
/* "leaf02/4", "node22 mlx5_0" */
void view_add_port_name(struct buf *out, const struct row *port);
void view_add_end_name(struct buf *out, const char *device, bool is_switch, uint64_t number);
/* The other end, by the same kind of name. False if there has been none. */
bool view_add_peer_name(struct buf *out, const struct row *port);
/* "4x HDR", or the state if it is not active. */
void view_add_link(struct buf *out, const struct row *port);
/* The ids of a node's jobs, with the user of the first. */
void view_add_jobs(struct buf *out, const struct row *node);
/* The busier direction of a link. */
bool view_port_load(const struct row *port, double *percent);
