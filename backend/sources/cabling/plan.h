/* What the site's files say: the cabling plan, and where things stand. No I/O. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"

enum {
    PLAN_ROWS_LIMIT = 500000
};

/* As it is written. */
struct planned_end {
    char *device, *port;
};

struct planned_link {
    struct planned_end ends[2];
    /* Its file and line. */
    char *line;
};

struct location {
    char *rack, *unit;
};

/* Starts as {0}, and owns all of it. */
struct cabling {
    /* Of struct planned_link. One may be there from both of its ends. */
    struct vec links;
    /* From a name in lower case to its struct location. */
    struct map locations;
};

/* Each adds to what is there. The first changes the text; `name` stands for it in a link's line. */
bool cabling_read_plan(struct cabling *cabling, const char *name, struct buf *text, struct error *error);
bool cabling_read_locations(struct cabling *cabling, const struct buf *text, struct error *error);
void cabling_free(struct cabling *cabling);

/* For the caller to free. */
char *cabling_lower(const char *name);

/* For the readers. It copies the texts. */
bool cabling_add_link(struct cabling *cabling, const struct planned_end ends[2], const char *name,
                      size_t line, struct error *error);
bool cabling_is_discovery(const char *text);
bool cabling_read_discovery(struct cabling *cabling, const char *name, char *text, struct error *error);
