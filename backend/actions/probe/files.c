/* The files probe: hashes trees on each node, and lists the files on which the nodes disagree. */
#include "actions/probe/probe.h"
#include "actions/probe/tally.h"
#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

enum {
    PARALLEL_NODES = 16,
    TIME_LIMIT_SECONDS = 3600,
    /* With the default excludes, these keep the request within one line of the protocol. */
    WORD_LIMIT = 30,
    INPUT_LIMIT_BYTES = 2000,
    PATHS_PER_NODE_LIMIT = 500000,
    PROGRESS_EVERY_PATHS = 1000,
    LISTED_LIMIT = 10000,
};

struct files_probe {
    struct tally *tally;
    /* For each node. A name is the target's, and is there once the node has sent all its files. */
    size_t *path_counts;
    char **names;
    size_t compared;
    struct tally_result result;
};

static bool read_words(const char *text, struct vec *words, struct error *error)
{
    size_t before = words->count;
    if (!text_split_words(text, words, error))
        return false;
    if (words->count - before > WORD_LIMIT || strlen(text) > INPUT_LIMIT_BYTES)
        return error_set(error, "at most %d paths or patterns, in %d bytes, can be given", WORD_LIMIT,
                         INPUT_LIMIT_BYTES);
    return true;
}

static bool read_paths(const struct plan *plan, struct vec *paths, struct error *error)
{
    if (!read_words(plan_input(plan, "paths"), paths, error))
        return false;
    vec_each (char *, path, paths) {
        if (*path != '/')
            return error_set(error, "'%s' is not an absolute path", path);
        for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
            path[length - 1] = '\0';
    }
    return paths->count > 0 || error_set(error, "name at least one file or folder");
}

static bool read_excludes(const struct plan *plan, struct vec *patterns, struct error *error)
{
    const char *defaults = plan->live->config->probe_default_excludes;
    if (defaults && !text_split_words(defaults, patterns, error))
        return false;
    if (patterns->count > (size_t)2 * WORD_LIMIT)
        return error_set(error, "probe_default_excludes holds more than %d patterns", 2 * WORD_LIMIT);
    return read_words(plan_input(plan, "exclude"), patterns, error);
}

static bool plan_files(struct plan *plan, const struct vec *rows, struct error *error)
{
    const struct config *config = plan->live->config;
    plan_add_input(plan, "paths", "Paths", config->probe_paths ? config->probe_paths : "");
    plan_add_input(plan, "exclude", "Also leave out", config->probe_excludes ? config->probe_excludes : "");
    if (!probe_plan(plan, rows, error))
        return false;
    return plan->targets.count > 1 ||
           error_set(error, "files can only be compared between two or more nodes");
}

static bool describe(struct plan *plan, struct error *error)
{
    struct vec paths = {0}, patterns = {0};
    bool valid = read_paths(plan, &paths, error) && read_excludes(plan, &patterns, error);
    struct buf list = {0};
    text_add_command(&list, &paths);
    plan_add_command(plan, "the agent reads and hashes " P_PRIVATE ", leaving out %zu patterns",
                     buf_text(&list), patterns.count);
    buf_free(&list);
    vec_free_all(&paths);
    vec_free_all(&patterns);
    return valid && probe_check_jobs(plan, error);
}

static void begin(struct probe_run *run)
{
    struct files_probe *comparison = run->state = mem_new(1, sizeof(*comparison));
    *comparison = (struct files_probe){.tally = tally_new(run->count),
                                       .path_counts = mem_new(run->count, sizeof(size_t)),
                                       .names = mem_new(run->count, sizeof(char *))};
}

static void release(struct probe_run *run)
{
    struct files_probe *comparison = run->state;
    tally_free(comparison->tally);
    tally_result_free(&comparison->result);
    free(comparison->path_counts);
    free(comparison->names);
    free(comparison);
}

/* Takes over the values. */
static void add_pairs(struct vec *pairs, const char *key, struct vec *values)
{
    vec_each (char *, value, values) {
        vec_push_copy(pairs, key);
        vec_push(pairs, value);
    }
    vec_free(values);
}

static double arguments(const struct probe_node *node, struct vec *pairs)
{
    struct vec paths = {0}, patterns = {0};
    struct error ignored;
    read_paths(node->run->plan, &paths, &ignored);
    read_excludes(node->run->plan, &patterns, &ignored);
    add_pairs(pairs, "path", &paths);
    add_pairs(pairs, "exclude", &patterns);
    return TIME_LIMIT_SECONDS;
}

static void on_progress(struct probe_node *node, const struct message *progress)
{
    struct files_probe *comparison = node->run->state;
    const char *path = message_get(progress, "path"), *content = message_get(progress, "content");
    const char *owner = message_get(progress, "owner");
    size_t count = ++comparison->path_counts[node->index];
    if (!path || !content || !owner)
        probe_fail(node, "its agent sent a file with no hash");
    else if (count > PATHS_PER_NODE_LIMIT || !tally_add(comparison->tally, node->index, path, content, owner))
        probe_fail(node, "too many files; compare a smaller tree");
    else if (count % PROGRESS_EVERY_PATHS == 0)
        plan_progress(node->run->plan, node->target, "%s files so far", units_count(count).text);
}

static void on_end(struct probe_node *node)
{
    struct files_probe *comparison = node->run->state;
    if (node->failure)
        return;
    comparison->names[node->index] = node->target->node;
    comparison->compared++;
}

static void digest(void *state)
{
    struct files_probe *comparison = state;
    if (comparison->compared > 1)
        comparison->result = tally_compare(comparison->tally, comparison->names, LISTED_LIMIT);
}

static void remark_on_absent_trees(struct probe_run *run, const struct tally *tally)
{
    struct vec paths = {0};
    struct error ignored;
    read_paths(run->plan, &paths, &ignored);
    vec_each (const char *, path, &paths) {
        if (!tally_has(tally, path))
            probe_remark(run, SEVERITY_WARNING, P_PRIVATE " is on none of the nodes.", path);
    }
    vec_free_all(&paths);
}

static void report(struct probe_run *run)
{
    const struct files_probe *comparison = run->state;
    const struct tally_result *result = &comparison->result;
    remark_on_absent_trees(run, comparison->tally);
    vec_each (const char *, difference, &result->differences)
        probe_remark(run, SEVERITY_WATCH, "%s", difference);
    if (result->unread > 0)
        probe_remark(run, SEVERITY_WARNING, "Not compared, being unreadable or on another file system: %s.",
                     units_count(result->unread).text);
    probe_remark(run, result->differing ? SEVERITY_WARNING : SEVERITY_OK,
                 "Files that differ on %zu nodes: %s of %s%s.", comparison->compared,
                 units_count(result->differing).text, units_count(result->paths).text,
                 result->differing > LISTED_LIMIT ? ", of which the first are listed" : "");
    for (size_t i = 0; i < run->count; i++) {
        if (comparison->names[i])
            probe_result(&run->nodes[i], result->odd_counts[i] ? SEVERITY_WARNING : SEVERITY_OK,
                         "%s files, %s unlike the majority", units_count(comparison->path_counts[i]).text,
                         units_count(result->odd_counts[i]).text);
    }
}

static void conclude(struct probe_run *run)
{
    const struct files_probe *comparison = run->state;
    if (comparison->compared > 1) {
        report(run);
        return;
    }
    for (size_t i = 0; i < run->count; i++)
        probe_fail(&run->nodes[i], "no other node is left to compare it with");
}

const struct action files_action = {
    "probe-files",
    "Probe: compare files between tagged nodes",
    PROBE_HOOKS(plan_files, describe),
    .data = &(const struct probe_kind){.request = "probe-files",
                                       .parallel = PARALLEL_NODES,
                                       .begin = begin,
                                       .release = release,
                                       .arguments = arguments,
                                       .on_progress = on_progress,
                                       .on_end = on_end,
                                       .digest = digest,
                                       .conclude = conclude},
};
