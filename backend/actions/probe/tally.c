#include "actions/probe/tally.h"

#include "base/hostlist.h"
#include "base/map.h"
#include "base/text.h"
#include "model/phrase.h"

#include <stdlib.h>
#include <string.h>

enum {
    SIZE_LIMIT_BYTES = 256 << 20,
    /* What a path or a version costs beside its own bytes. */
    OVERHEAD_BYTES = 96,
    VERSIONS_NAMED = 4,
};

struct version {
    /* Hashes of what the nodes said. */
    uint64_t content, owner;
    bool unread;
    struct version *next;
    uint8_t nodes[];
};

struct tally {
    size_t node_count, bytes;
    /* From each path to its first version. */
    struct map paths;
};

/* The nodes that agree about one file. A NULL version stands for those that lack it. */
struct camp {
    const struct version *version;
    struct vec names;
};

struct tally *tally_new(size_t node_count)
{
    struct tally *tally = mem_new(1, sizeof(*tally));
    tally->node_count = node_count;
    return tally;
}

static void free_versions(void *first)
{
    for (struct version *version = first, *next; version; version = next) {
        next = version->next;
        free(version);
    }
}

void tally_free(struct tally *tally)
{
    map_free(&tally->paths, free_versions);
    free(tally);
}

static bool holds(const struct version *version, size_t node)
{
    return version->nodes[node / 8] & (1U << node % 8);
}

static const struct version *version_on(const struct tally *tally, const char *path, size_t node)
{
    const struct version *version = map_get(&tally->paths, path);
    while (version && !holds(version, node))
        version = version->next;
    return version;
}

bool tally_add(struct tally *tally, size_t node, const char *path, const char *content, const char *owner)
{
    uint64_t content_hash = map_hash_text(0, content), owner_hash = map_hash_text(0, owner);
    struct version *first = map_get(&tally->paths, path), *found = NULL;
    for (struct version *version = first; version; version = version->next) {
        if (holds(version, node))
            return true;
        found = version->content == content_hash && version->owner == owner_hash ? version : found;
    }
    if (!found) {
        size_t size = sizeof(*found) + (tally->node_count + 7) / 8;
        if (tally->bytes > SIZE_LIMIT_BYTES)
            return false;
        tally->bytes += size + OVERHEAD_BYTES + (first ? 0 : strlen(path));
        found = mem_new(1, size);
        *found = (struct version){content_hash, owner_hash, !*content, first};
        map_put(&tally->paths, path, found);
    }
    found->nodes[node / 8] |= (uint8_t)(1U << node % 8);
    return true;
}

bool tally_has(const struct tally *tally, const char *path)
{
    return map_get(&tally->paths, path) != NULL;
}

/* A file is not missing in its own right where its folder is missing or was not read. */
static bool folder_explains(const struct tally *tally, const char *path, size_t node)
{
    char *folder = mem_strndup(path, (size_t)((strrchr(path, '/') ? strrchr(path, '/') : path) - path));
    const struct version *version = version_on(tally, folder, node);
    bool explains = version ? version->unread : tally_has(tally, folder);
    free(folder);
    return explains;
}

static struct camp *camp_for(struct vec *camps, const struct version *version)
{
    vec_each (struct camp *, camp, camps) {
        if (camp->version == version)
            return camp;
    }
    struct camp *camp = mem_new(1, sizeof(*camp));
    camp->version = version;
    vec_push(camps, camp);
    return camp;
}

/* The largest first; of two equal ones, that which has the file, and then that with the first name. */
static int compare_camps(const void *left_item, const void *right_item)
{
    const struct camp *left = *(struct camp *const *)left_item, *right = *(struct camp *const *)right_item;
    if (left->names.count != right->names.count)
        return left->names.count > right->names.count ? -1 : 1;
    if (!left->version != !right->version)
        return left->version ? -1 : 1;
    return text_compare_natural(left->names.items[0], right->names.items[0]);
}

static const char *difference_of(const struct version *usual, const struct version *odd)
{
    if (!odd)
        return "is missing on";
    if (!usual)
        return "is only on";
    return usual->content == odd->content ? "has another mode or owner on" : "differs on";
}

static void add_hosts(struct buf *text, const char *words, const struct vec *names)
{
    char *folded = hostlist_fold(names);
    buf_printf(text, "%s " P_HOSTS, words, folded);
    free(folded);
}

static char *describe(const char *path, const struct vec *camps)
{
    const struct camp *usual = camps->items[0];
    struct buf text = {0}, clean = {0};
    struct vec rest = {0};
    text_add_clean(&clean, path, strlen(path));
    buf_printf(&text, P_PRIVATE " ", buf_text(&clean));
    for (size_t i = 1; i < camps->count; i++) {
        const struct camp *camp = camps->items[i];
        if (i < VERSIONS_NAMED) {
            buf_puts(&text, i > 1 ? "; " : "");
            add_hosts(&text, difference_of(usual->version, camp->version), &camp->names);
            continue;
        }
        vec_each (char *, name, &camp->names)
            vec_push(&rest, name);
    }
    if (rest.count > 0)
        add_hosts(&text, "; is otherwise different on", &rest);
    if (usual->version)
        add_hosts(&text, ", against", &usual->names);
    vec_free(&rest);
    buf_free(&clean);
    return buf_take(&text);
}

struct comparison {
    const struct tally *tally;
    char *const *names;
    size_t *odd_counts;
    /* For the path in hand: each node's camp, or NULL. */
    struct camp **camp_of;
    /* A bit for each node that has a name. */
    uint8_t *compared;
    struct tally_totals totals;
};

/* The usual case, which must not cost a step for each node. */
static bool all_hold(const struct comparison *comparison, const struct version *version)
{
    for (size_t i = 0; i < (comparison->tally->node_count + 7) / 8; i++) {
        if (comparison->compared[i] & ~version->nodes[i])
            return false;
    }
    return !version->unread;
}

/* Returns a phrase, or NULL if the nodes agree. */
static char *compare_path(struct comparison *comparison, const char *path, const struct version *first)
{
    if (all_hold(comparison, first))
        return NULL;
    const struct tally *tally = comparison->tally;
    struct vec camps = {0};
    bool unread = false;
    for (size_t node = 0; node < tally->node_count; node++) {
        const struct version *version = first;
        while (version && !holds(version, node))
            version = version->next;
        bool counts =
            comparison->names[node] && (version ? !version->unread : !folder_explains(tally, path, node));
        unread |= comparison->names[node] && version && version->unread;
        comparison->camp_of[node] = counts ? camp_for(&camps, version) : NULL;
        if (counts)
            vec_push(&comparison->camp_of[node]->names, comparison->names[node]);
    }
    comparison->totals.unread += unread;
    char *difference = NULL;
    if (camps.count > 1) {
        qsort(camps.items, camps.count, sizeof(*camps.items), compare_camps);
        difference = describe(path, &camps);
        for (size_t node = 0; node < tally->node_count; node++)
            comparison->odd_counts[node] +=
                comparison->camp_of[node] && comparison->camp_of[node] != camps.items[0];
    }
    vec_each (struct camp *, camp, &camps)
        vec_free(&camp->names);
    vec_free_all(&camps);
    return difference;
}

struct tally_totals tally_compare(const struct tally *tally, char *const *names, size_t *odd_counts,
                                  tally_report *report, void *context)
{
    struct comparison comparison = {tally,
                                    names,
                                    odd_counts,
                                    mem_new(tally->node_count, sizeof(struct camp *)),
                                    mem_new(tally->node_count / 8 + 1, 1),
                                    {.paths = tally->paths.count}};
    for (size_t node = 0; node < tally->node_count; node++)
        comparison.compared[node / 8] |= (uint8_t)(names[node] ? 1U << node % 8 : 0);
    struct vec differences = {0};
    map_each (entry, &tally->paths) {
        char *difference = compare_path(&comparison, entry->key, entry->value);
        if (difference)
            vec_push(&differences, difference);
    }
    vec_sort_unique(&differences);
    comparison.totals.differing = differences.count;
    vec_each (const char *, difference, &differences)
        report(context, difference);
    vec_free_all(&differences);
    free(comparison.camp_of);
    free(comparison.compared);
    return comparison.totals;
}
