/* Every reader of a node's /proc and /sys. The input is a tree: a line "== PATH" starts a file, "== PATH ->
 * NAME" is a link, and "== sample" takes a sample. Whatever the files say, the console must accept the
 * report.
 */
#include "support/fuzz.h"

#include "base/file.h"
#include "base/text.h"
#include "programs/agent/collect/collector.h"
#include "rules/rules.h"
#include "support/agent_rig.h"
#include "support/unit.h"

#include <assert.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_SAMPLES = 3,
    LONGEST_HEADING = 200,
};

#define MARK "\n== "
#define ARROW " -> "

static bool stays_inside(const char *path)
{
    return *path && *path != '/' && !strstr(path, "..");
}

static void add_file(const char *root, char *heading, const char *content, size_t length)
{
    char *target = strstr(heading, ARROW);
    struct error error;

    if (target) {
        *target = '\0';
        target += strlen(ARROW);
    }
    if (!stays_inside(heading) || (target && !stays_inside(target)))
        return;
    char *path = mem_printf("%s/%s", root, heading);
    char *folder = mem_strndup(path, (size_t)(strrchr(path, '/') - path));

    file_make_folders(folder, 0700, &error);
    if (!target || symlink(target, path) != 0) {
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

        if (fuzz_decoded(fd >= 0)) {
            file_write_all(fd, content, length);
            close(fd);
        }
    }
    free(folder);
    free(path);
}

static void sample(struct collector *collector, struct agent_rig *rig)
{
    struct buf *out = &collector_context(collector)->out;

    collector_refresh(collector);
    collector_sample(collector);
    buf_puts(out, "sample\n");
    if (!agent_link_receive(rig->link, out->data, out->length, &rig->error)) {
        fprintf(stderr, "the console refused the agent: %s\n", rig->error.text);
        abort();
    }
    buf_truncate(out, 0);
}

static void play(const char *root, const char *at, const char *end, struct collector *collector,
                 struct agent_rig *rig)
{
    int samples = 1;

    at = memmem(at, (size_t)(end - at), MARK, strlen(MARK));
    while (at) {
        at += strlen(MARK);
        const char *next = memmem(at, (size_t)(end - at), MARK, strlen(MARK)), *stop = next ? next : end;
        const char *line_end = memchr(at, '\n', (size_t)(stop - at));
        const char *content = line_end ? line_end + 1 : stop;
        char *heading = mem_strndup(at, (size_t)((line_end ? line_end : stop) - at));

        if (text_equal(heading, "sample") && samples++ < MOST_SAMPLES)
            sample(collector, rig);
        else if (strlen(heading) <= LONGEST_HEADING)
            add_file(root, heading, content, (size_t)(stop - content));
        free(heading);
        at = next;
    }
    sample(collector, rig);
}

static struct collector *start_collector(const char *root)
{
    struct collector *collector = collector_new();
    struct buf line = {0};
    struct message settings;

    collector_work_in_place(collector);
    buf_puts(&line, "settings node=node01 snapshot=1 cores=1 all_counters=1 zombie_seconds=0 check_seconds=0 "
                    "kernel_lines=1");
    message_add(&line, "sysroot", root);
    if (!message_parse(line.data, &settings) || !collector_obey(collector, &settings))
        abort();
    buf_free(&line);
    return collector;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place)
{
    return place->level > 0 ? remove(path) : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *root;
    struct agent_rig *rig = agent_rig_new();

    if (!root && !file_make_folders(root = unit_path("node"), 0700, &rig->error))
        abort();
    struct collector *collector = start_collector(root);
    struct rules *rules = rules_new(rig->config, NEEDS_SWEEP | NEEDS_SCHEDULER, &rig->error);

    play(root, (const char *)data, (const char *)data + size, collector, rig);
    rules_run(rules, rig->live.model, NULL);
    update_commit(rig->live.model);
    assert(model_count(rig->live.model, KIND_NODE) == 1);
    rules_free(rules);
    collector_free(collector);
    agent_rig_free(rig);
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return 0;
}
