#include "actions/probe/tally.h"

#include "base/hostlist.h"
#include "base/map.h"
#include "base/text.h"
#include "model/phrase.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIZE_LIMIT_BYTES = 256 << 20,
    /* What a path or a version costs beside its own bytes. */
    OVERHEAD_BYTES = 96,
    VERSIONS_NAMED = 4,
    WORD_BITS = 64,
};

/* A set of nodes is an array of words, with a bit for each node. */
struct version {
    /* Hashes of what the nodes said. */
    uint64_t content, owner;
    bool unread;
    struct version *next;
    uint64_t nodes[];
};

struct tally {
    size_t node_count, words, bytes;
    /* From each path to its first version. */
    struct map paths;
};

/* The compared nodes that agree about one file. A NULL version stands for those that lack it. */
struct camp {
    const struct version *version;
    const uint64_t *nodes;
    size_t count, first;
};

struct file_comparison {
    const struct tally *tally;
    char *const *names;
    /* Sets of nodes: those that have a name; and for the path in hand, those that lack it. */
    uint64_t *compared, *lacking;
    struct camp *camps;
    size_t camp_count;
    /* From a set, in hex, to its hostlist. The same few sets differ in file after file. */
    struct map hostlists;
};

struct tally *tally_new(size_t node_count)
{
    struct tally *tally = mem_new(1, sizeof(*tally));
    tally->node_count = node_count;
    tally->words = (node_count + WORD_BITS - 1) / WORD_BITS;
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

static bool holds(const uint64_t *nodes, size_t node)
{
    return nodes[node / WORD_BITS] >> node % WORD_BITS & 1;
}

static void add_node(uint64_t *nodes, size_t node)
{
    nodes[node / WORD_BITS] |= UINT64_C(1) << node % WORD_BITS;
}

bool tally_add(struct tally *tally, size_t node, const char *path, const char *content, const char *owner)
{
    uint64_t content_hash = map_hash_text(0, content), owner_hash = map_hash_text(0, owner);
    struct version *first = map_get(&tally->paths, path), *found = NULL;
    for (struct version *version = first; version; version = version->next) {
        if (holds(version->nodes, node))
            return true;
        found = version->content == content_hash && version->owner == owner_hash ? version : found;
    }
    if (!found) {
        size_t size = sizeof(*found) + tally->words * sizeof(*found->nodes);
        if (tally->bytes > SIZE_LIMIT_BYTES)
            return false;
        tally->bytes += size + OVERHEAD_BYTES + (first ? 0 : strlen(path));
        found = mem_new(1, size);
        *found = (struct version){content_hash, owner_hash, !*content, first};
        map_put(&tally->paths, path, found);
    }
    add_node(found->nodes, node);
    return true;
}

bool tally_has(const struct tally *tally, const char *path)
{
    return map_get(&tally->paths, path) != NULL;
}

/* The first compared node of the set, from `from` on; the number of nodes if there is none. */
static size_t next_node(const struct file_comparison *comparison, const uint64_t *nodes, size_t from)
{
    for (size_t word = from / WORD_BITS; word < comparison->tally->words; word++) {
        uint64_t bits = nodes[word] & comparison->compared[word];
        if (word == from / WORD_BITS)
            bits &= UINT64_MAX << from % WORD_BITS;
        if (bits)
            return word * WORD_BITS + (size_t)__builtin_ctzll(bits);
    }
    return comparison->tally->node_count;
}

static void list_nodes(const struct file_comparison *comparison, const uint64_t *nodes, struct vec *names)
{
    for (size_t node = 0; (node = next_node(comparison, nodes, node)) < comparison->tally->node_count; node++)
        vec_push(names, comparison->names[node]);
}

static void count_as_odd(const struct file_comparison *comparison, const uint64_t *nodes, size_t *odd_counts)
{
    for (size_t node = 0; (node = next_node(comparison, nodes, node)) < comparison->tally->node_count; node++)
        odd_counts[node]++;
}

static size_t count_nodes(const struct file_comparison *comparison, const uint64_t *nodes)
{
    size_t count = 0;
    for (size_t word = 0; word < comparison->tally->words; word++)
        count += (size_t)__builtin_popcountll(nodes[word] & comparison->compared[word]);
    return count;
}

/* A file is not missing in its own right where its folder is missing or was not read. */
static void excuse_by_folder(struct file_comparison *comparison, const char *path)
{
    char *folder = mem_strndup(path, (size_t)((strrchr(path, '/') ? strrchr(path, '/') : path) - path));
    const struct version *first = map_get(&comparison->tally->paths, folder);
    for (size_t word = 0; first && word < comparison->tally->words; word++) {
        uint64_t readers = 0;
        for (const struct version *version = first; version; version = version->next)
            readers |= version->unread ? 0 : version->nodes[word];
        comparison->lacking[word] &= readers;
    }
    free(folder);
}

static void add_camp(struct file_comparison *comparison, const struct version *version, const uint64_t *nodes)
{
    size_t count = count_nodes(comparison, nodes);
    if (count > 0)
        comparison->camps[comparison->camp_count++] =
            (struct camp){version, nodes, count, next_node(comparison, nodes, 0)};
}

/* The largest first; of two equal ones, that which has the file, and then that with the first node. */
static int compare_camps(const void *left_item, const void *right_item)
{
    const struct camp *left = left_item, *right = right_item;
    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    if (!left->version != !right->version)
        return left->version ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

/* Returns whether some node could not read the file. */
static bool form_camps(struct file_comparison *comparison, const struct map_entry *path)
{
    size_t words = comparison->tally->words;
    bool unread = false;
    comparison->camp_count = 0;
    memcpy(comparison->lacking, comparison->compared, words * sizeof(uint64_t));
    for (const struct version *version = path->value; version; version = version->next) {
        for (size_t word = 0; word < words; word++)
            comparison->lacking[word] &= ~version->nodes[word];
        if (version->unread)
            unread |= count_nodes(comparison, version->nodes) > 0;
        else
            add_camp(comparison, version, version->nodes);
    }
    if (count_nodes(comparison, comparison->lacking) > 0)
        excuse_by_folder(comparison, path->key);
    add_camp(comparison, NULL, comparison->lacking);
    qsort(comparison->camps, comparison->camp_count, sizeof(*comparison->camps), compare_camps);
    return unread;
}

static const char *difference_of(const struct version *usual, const struct version *odd)
{
    if (!odd)
        return "is missing on";
    if (!usual)
        return "is only on";
    return usual->content == odd->content ? "has another mode or owner on" : "differs on";
}

static const char *hostlist_of(struct file_comparison *comparison, const uint64_t *nodes)
{
    struct buf key = {0};
    struct vec names = {0};
    for (size_t word = 0; word < comparison->tally->words; word++)
        buf_printf(&key, "%" PRIx64 ",", nodes[word]);
    char *folded = map_get(&comparison->hostlists, buf_text(&key));
    if (!folded) {
        list_nodes(comparison, nodes, &names);
        folded = hostlist_fold(&names);
        map_put(&comparison->hostlists, buf_text(&key), folded);
    }
    vec_free(&names);
    buf_free(&key);
    return folded;
}

static void add_lesser_camps(struct file_comparison *comparison, struct buf *text)
{
    uint64_t *rest = mem_new(comparison->tally->words, sizeof(*rest));
    for (size_t i = VERSIONS_NAMED; i < comparison->camp_count; i++) {
        for (size_t word = 0; word < comparison->tally->words; word++)
            rest[word] |= comparison->camps[i].nodes[word];
    }
    buf_printf(text, "; is otherwise different on " P_HOSTS, hostlist_of(comparison, rest));
    free(rest);
}

static char *describe(struct file_comparison *comparison, const char *path)
{
    const struct camp *camps = comparison->camps;
    struct buf text = {0}, clean = {0};
    text_add_clean(&clean, path, strlen(path));
    buf_printf(&text, P_PRIVATE, buf_text(&clean));
    for (size_t i = 1; i < comparison->camp_count && i < VERSIONS_NAMED; i++)
        buf_printf(&text, "%s %s " P_HOSTS, i > 1 ? ";" : "",
                   difference_of(camps[0].version, camps[i].version),
                   hostlist_of(comparison, camps[i].nodes));
    if (comparison->camp_count > VERSIONS_NAMED)
        add_lesser_camps(comparison, &text);
    if (camps[0].version)
        buf_printf(&text, ", against " P_HOSTS, hostlist_of(comparison, camps[0].nodes));
    buf_free(&clean);
    return buf_take(&text);
}

static int compare_paths(const void *left, const void *right)
{
    return text_compare_natural((*(struct map_entry *const *)left)->key,
                                (*(struct map_entry *const *)right)->key);
}

static void compare_all(struct file_comparison *comparison, size_t most_listed, struct tally_result *result)
{
    struct vec differing = {0};
    map_each (path, &comparison->tally->paths) {
        result->unread += form_camps(comparison, path);
        if (comparison->camp_count > 1)
            vec_push(&differing, path);
        for (size_t i = 1; i < comparison->camp_count; i++)
            count_as_odd(comparison, comparison->camps[i].nodes, result->odd_counts);
    }
    result->differing = differing.count;
    if (differing.count > 0)
        qsort(differing.items, differing.count, sizeof(*differing.items), compare_paths);
    for (size_t i = 0; i < differing.count && i < most_listed; i++) {
        const struct map_entry *path = differing.items[i];
        form_camps(comparison, path);
        vec_push(&result->differences, describe(comparison, path->key));
    }
    vec_free(&differing);
}

struct tally_result tally_compare(const struct tally *tally, char *const *names, size_t most_listed)
{
    struct tally_result result = {.paths = tally->paths.count,
                                  .odd_counts = mem_new(tally->node_count, sizeof(size_t))};
    /* A node is in one camp at most. */
    struct file_comparison comparison = {.tally = tally,
                                         .names = names,
                                         .compared = mem_new(tally->words, sizeof(uint64_t)),
                                         .lacking = mem_new(tally->words, sizeof(uint64_t)),
                                         .camps = mem_new(tally->node_count, sizeof(struct camp))};
    for (size_t node = 0; node < tally->node_count; node++) {
        if (names[node])
            add_node(comparison.compared, node);
    }
    compare_all(&comparison, most_listed, &result);
    map_free(&comparison.hostlists, free);
    free(comparison.compared);
    free(comparison.lacking);
    free(comparison.camps);
    return result;
}

void tally_result_free(struct tally_result *result)
{
    vec_free_all(&result->differences);
    free(result->odd_counts);
}
