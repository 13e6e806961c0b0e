/* Plans and locations as sheets: fabtop's own, UFM's NDT files, and point-to-point sheets. */
#include "sources/cabling/plan.h"

#include "base/hostlist.h"
#include "base/sheet.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEVICE,
    PORT,
    RACK,
    UNIT,
    END_COLUMNS
};

#define ANY_DEVICE " name device node"
#define ANY_PORT " port hcaport"

static const struct sheet_column plan_columns[2 * END_COLUMNS] = {
    {"startdevice fieldsstartdevice anode" ANY_DEVICE, true},
    {"startport aport" ANY_PORT, true},
    {"startdevicelocation arack rack", false},
    {"aru u uheight unit", false},
    {"enddevice znode" ANY_DEVICE, true},
    {"endport zport" ANY_PORT, true},
    {"enddevicelocation zrack rack", false},
    {"zru u uheight unit", false},
};

struct plan_reading {
    struct cabling *cabling;
    const char *name;
};

char *cabling_lower(const char *name)
{
    char *lower = mem_strdup(name);

    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}

static void free_location(void *item)
{
    struct location *location = item;

    if (location) {
        free(location->rack);
        free(location->unit);
    }
    free(location);
}

static void add_location(struct cabling *cabling, const char *name, const char *rack, const char *unit)
{
    if (!*rack && !*unit)
        return;

    struct location *location = mem_new(1, sizeof(*location));
    char *key = cabling_lower(name);

    *location = (struct location){mem_strdup(*rack ? rack : NULL), mem_strdup(*unit ? unit : NULL)};
    free_location(map_put(&cabling->locations, key, location));
    free(key);
}

bool cabling_add_link(struct cabling *cabling, const struct planned_end ends[2], const char *name,
                      size_t line, struct error *error)
{
    if (cabling->links.count == PLAN_ROWS_LIMIT)
        return error_set(error, "a plan may have %d rows", PLAN_ROWS_LIMIT);

    struct planned_link *link = mem_new(1, sizeof(*link));

    for (size_t i = 0; i < 2; i++)
        link->ends[i] = (struct planned_end){mem_strdup(ends[i].device), mem_strdup(ends[i].port)};
    link->line = mem_printf("%s line %zu", name, line);
    vec_push(&cabling->links, link);
    return true;
}

/* A spreadsheet turns 1/3/1 into 1/3/2001 or 2001-01-03, and 1/3 into 3-Jan. */
static bool looks_like_date(const char *port)
{
    size_t digits = 0, longest = 0;

    for (const char *at = port; *at; at++) {
        digits = isdigit((unsigned char)*at) ? digits + 1 : 0;
        longest = digits > longest ? digits : longest;
    }
    return isdigit((unsigned char)*port) && (strchr(port, '-') || longest == 4 || longest == 5) &&
           !strchr(port, ' ');
}

/* A row with one cell is a title or a total, and one whose far end is empty is a spare port. */
static bool take_link(void *context, const struct vec *cells, size_t line, struct error *error)
{
    const struct plan_reading *reading = context;
    char *const *cell = (char *const *)cells->items;
    struct planned_end ends[2];
    size_t filled = 0;

    for (size_t i = 0; i < 2; i++, cell += END_COLUMNS) {
        ends[i] = (struct planned_end){cell[DEVICE], cell[PORT]};
        filled += (size_t)(*cell[DEVICE] != '\0') + (*cell[PORT] != '\0');
        if (looks_like_date(cell[PORT]))
            return error_set(error, "the port '%s' looks like a date; give that column the format Text",
                             cell[PORT]);
        add_location(reading->cabling, cell[DEVICE], cell[RACK], cell[UNIT]);
    }
    if (filled <= 1 || (!*ends[1].device && !*ends[1].port))
        return true;
    if (filled < 4)
        return error_set(error, "a link needs a device and a port at each end");
    return cabling_add_link(reading->cabling, ends, reading->name, line, error);
}

bool cabling_read_plan(struct cabling *cabling, const char *name, struct buf *text, struct error *error)
{
    size_t before = cabling->links.count;
    bool good = cabling_is_discovery(buf_text(text))
                    ? cabling_read_discovery(cabling, name, text->data, error)
                    : sheet_read(text, plan_columns, COUNT_OF(plan_columns),
                                 "StartDevice, StartPort, EndDevice and EndPort", take_link,
                                 &(struct plan_reading){cabling, name}, error);

    return good && (cabling->links.count > before || error_set(error, "it has no link"));
}

static bool take_location(void *cabling, const struct vec *cells, size_t line UNUSED, struct error *error)
{
    const char *name = cells->items[0];
    struct vec names = {0};
    bool good = !strchr(name, '[') || hostlist_expand(name, &names, error);

    if (!names.count)
        vec_push_copy(&names, name);
    vec_each (const char *, each, &names)
        add_location(cabling, each, cells->items[1], cells->items[2]);
    vec_free_all(&names);
    return good && (((struct cabling *)cabling)->locations.count <= PLAN_ROWS_LIMIT ||
                    error_set(error, "it may have %d names", PLAN_ROWS_LIMIT));
}

bool cabling_read_locations(struct cabling *cabling, const struct buf *text, struct error *error)
{
    static const struct sheet_column columns[] = {
        {"host hostname" ANY_DEVICE, true}, {"rack", true}, {"unit u ru uheight rackunit", false}};

    return sheet_read(text, columns, COUNT_OF(columns), "Name and Rack", take_location, cabling, error);
}

void cabling_free(struct cabling *cabling)
{
    vec_each (struct planned_link *, link, &cabling->links) {
        for (size_t i = 0; i < 2; i++) {
            free(link->ends[i].device);
            free(link->ends[i].port);
        }
        free(link->line);
    }
    vec_free_all(&cabling->links);
    map_free(&cabling->locations, free_location);
}
