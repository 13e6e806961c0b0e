/* The views: one file each, holding its columns and whatever else it draws. A view reads whichever model it
 * is handed, and keeps no state but its table's memo. */
#pragma once

#include "views/heat_map.h"
#include "widgets/page.h"
#include "widgets/table.h"

enum {
    VIEW_COUNT = 9,
    VIEW_PANES = 2,
};

struct draw_context {
    const struct model *model;
    /* NULL if no row is. */
    const struct row *selected;
    /* In the first table. */
    size_t row_count;
    struct heat_map *map;
    /* Writes what is known of a finding, in that many lines if it can. */
    void (*write_evidence)(struct page *page, const struct row *finding, int height);
};

struct view {
    const char *title;
    /* The second is optional, and stands below the first. */
    const struct table_spec *tables[VIEW_PANES];
    /* Optional: cuts room off the bottom of the area, and draws there. */
    void (*draw_below)(const struct draw_context *context, struct canvas *canvas, struct area *area);
    /* Says why the first table has no rows. */
    void (*explain_empty)(const struct model *model, struct buf *out);
    /* Optional: it hides itself while the model has no row of this kind. */
    enum kind needs;
};

extern const struct view problems_view, ports_view, nodes_view, cpus_view, sessions_view, jobs_view,
    topology_view, events_view, gpus_view;
/* In the order of their keys. */
extern const struct view *const view_table[VIEW_COUNT];

bool view_shows(const struct view *view, const struct model *model);
/* A line each for its use, memory and power. */
void gpus_add_meters(struct buf *out, const struct row *gpu);

/* Folds the selected switch, or goes to the one above it; or unfolds it. */
void topology_fold(struct table *table, bool fold);

/* For a table that one source fills: what keeps that source from it, or else the text. */
void view_explain_source(const struct model *model, const char *name, const char *text, struct buf *out);
