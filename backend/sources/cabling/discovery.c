/* The output of ibnetdiscover as a plan. Real files have prompts and log lines, and have lost their tabs. */
#include "sources/cabling/plan.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct discovered_link {
    /* Names such as S-0002c90200000001, in the text. */
    const char *ids[2];
    char *ports[2];
    size_t line;
};

struct discovery {
    /* From an id to its description, in the text, and from a description to the list of its ids. */
    struct map descriptions, holders;
    struct buf links;
    const char *device;
};

static bool starts_device(const char *line)
{
    size_t word = text_starts_with(line, "Switch")                               ? 6
                  : text_starts_with(line, "Ca") || text_starts_with(line, "Rt") ? 2
                                                                                 : 0;
    size_t rest = word + strspn(line + word, " \t0123456789");

    return word && rest > word && line[rest] == '"';
}

bool cabling_is_discovery(const char *text)
{
    for (; *text; text += strcspn(text, "\r\n"), text += strspn(text, "\r\n \t"))
        if (starts_device(text))
            return true;
    return false;
}

/* Cuts the text between the next two marks out of *rest, or gives NULL. */
static char *cut_between(char **rest, char open, char close)
{
    char *start = *rest ? strchr(*rest, open) : NULL, *end = start ? strchr(start + 1, close) : NULL;

    *rest = end ? end + 1 : NULL;
    if (end)
        *end = '\0';
    return end ? start + 1 : NULL;
}

static bool take_line(struct discovery *discovery, char *line, size_t number, struct error *error)
{
    if (starts_device(line)) {
        char *id = cut_between(&line, '"', '"'), *first = line ? strchr(line, '"') : NULL;
        char *last = first ? strrchr(first + 1, '"') : NULL;

        if (!id)
            return error_set(error, "line %zu: the device's name is cut short", number);
        if (last)
            *last = '\0';
        if (!map_put(&discovery->descriptions, id, last ? first + 1 : id))
            vec_push(map_list(&discovery->holders, last ? first + 1 : id), id);
        discovery->device = id;
    } else if (*line == '[' && line[1] >= '0' && line[1] <= '9' && discovery->device) {
        struct discovered_link link = {{discovery->device}, .line = number};

        link.ports[0] = cut_between(&line, '[', ']');
        link.ids[1] = cut_between(&line, '"', '"');
        link.ports[1] = cut_between(&line, '[', ']');
        if (!link.ports[1])
            return error_set(error, "line %zu: the link is cut short", number);
        buf_add(&discovery->links, &link, sizeof(link));
    }
    return true;
}

/* A device that shares its description goes by its GUID. */
static char *name_of(const struct discovery *discovery, const char *id, const char *description)
{
    const struct vec *holders = map_get(&discovery->holders, description);
    struct buf name = {0};

    if (holders->count > 1 || !*description)
        description = strlen(id) == 18 && id[1] == '-' ? NULL : id;
    buf_puts(&name, description ? "" : "0x");
    description = description ? description : id + 2;
    text_add_clean(&name, description, strlen(description));
    return buf_take(&name);
}

static bool add_link(struct cabling *cabling, const char *name, const struct discovery *discovery,
                     const struct discovered_link *link, struct error *error)
{
    const char *descriptions[2];
    struct planned_end ends[2];

    for (size_t i = 0; i < 2; i++) {
        if (!(descriptions[i] = map_get(&discovery->descriptions, link->ids[i])))
            return error_set(error, "line %zu: it leads to %s, which the file lacks. Is it cut short?",
                             link->line, link->ids[i]);
        if (strstr(descriptions[i], "Aggregation Node"))
            return true;
    }
    for (size_t i = 0; i < 2; i++)
        ends[i] = (struct planned_end){name_of(discovery, link->ids[i], descriptions[i]), link->ports[i]};

    bool good = cabling_add_link(cabling, ends, name, link->line, error);

    free(ends[0].device);
    free(ends[1].device);
    return good;
}

bool cabling_read_discovery(struct cabling *cabling, const char *name, char *text, struct error *error)
{
    struct discovery discovery = {0};
    bool good = true;
    char *line;

    for (size_t number = 1; good && (line = text_next_line(&text)); number++)
        good = take_line(&discovery, text_trim(line), number, error);
    for (size_t i = 0; good && i < discovery.links.length / sizeof(struct discovered_link); i++)
        good = add_link(cabling, name, &discovery,
                        (const struct discovered_link *)(const void *)discovery.links.data + i, error);
    map_free(&discovery.descriptions, NULL);
    map_free_lists(&discovery.holders);
    buf_free(&discovery.links);
    return good;
}
