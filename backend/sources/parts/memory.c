#include "sources/parts/memory.h"

#include "base/state_file.h"
#include "base/text.h"
#include "model/phrase.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Far enough from the ends of int64_t for any sum of times. */
#define TIME_LIMIT_MS (INT64_C(1) << 48)

static const struct state_format format = {.magic = "FTOPPART", .version = PARTS_VERSION};

static void free_entry(struct part_entry *entry)
{
    for (size_t i = 0; i < PART_TEXTS; i++)
        free(entry->texts[i]);
    free(entry);
}

void parts_free(struct parts_memory *memory)
{
    vec_each (struct part_entry *, entry, &memory->entries)
        free_entry(entry);
    vec_free(&memory->entries);
    map_free_lists(&memory->places);
    map_free(&memory->faulty, free);
}

static struct vec *entries_at(struct parts_memory *memory, const char *parts, bool make)
{
    char *place = mem_strndup(parts, strcspn(parts, ","));
    struct vec *entries = make ? map_list(&memory->places, place) : map_get(&memory->places, place);

    free(place);
    return entries;
}

struct part_entry *parts_last_at(const struct parts_memory *memory, const char *parts)
{
    const struct vec *entries = entries_at((struct parts_memory *)memory, parts, false);
    struct part_entry *last = NULL;

    for (size_t i = 0; entries && i < entries->count; i++)
        if (!last || ((struct part_entry *)entries->items[i])->time_ms >= last->time_ms)
            last = entries->items[i];
    return last;
}

/* Two runs see a fault begin at different times. It is one unless the first had ended, or a repair lies
 * between. */
static struct part_entry *find_same(const struct vec *entries, const struct part_entry *entry)
{
    struct part_entry *before = NULL, *after = NULL;

    vec_each (struct part_entry *, other, entries) {
        if (other->time_ms == entry->time_ms && other->repair == entry->repair)
            return other;
        if (other->time_ms < entry->time_ms && (!before || other->time_ms > before->time_ms))
            before = other;
        if (other->time_ms > entry->time_ms && (!after || other->time_ms < after->time_ms))
            after = other;
    }
    if (entry->repair)
        return NULL;
    if (before && !before->repair && before->boot_id == entry->boot_id &&
        (!before->ended_ms || before->ended_ms > entry->time_ms))
        return before;
    return after && !after->repair && after->boot_id == entry->boot_id &&
                   (!entry->ended_ms || entry->ended_ms > after->time_ms)
               ? after
               : NULL;
}

void parts_add(struct parts_memory *memory, const struct part_entry *entry)
{
    struct vec *entries = entries_at(memory, entry->texts[PART_LIST], true);
    struct part_entry *own = find_same(entries, entry);

    if (own) {
        memory->unshown |= entry->time_ms < own->time_ms;
        own->time_ms = entry->time_ms < own->time_ms ? entry->time_ms : own->time_ms;
        own->ended_ms = entry->ended_ms > own->ended_ms ? entry->ended_ms : own->ended_ms;
        if (strlen(entry->texts[PART_LIST]) > strlen(own->texts[PART_LIST]))
            mem_replace(&own->texts[PART_LIST], entry->texts[PART_LIST]);
        return;
    }
    own = memcpy(mem_new(1, sizeof(*own)), entry, sizeof(*own));
    for (size_t i = 0; i < PART_TEXTS; i++)
        own->texts[i] = mem_strndup(entry->texts[i], text_cut_length(entry->texts[i], PARTS_TEXT_LIMIT));
    vec_push(&memory->entries, own);
    vec_push(entries, own);
    memory->unshown = true;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = (*(struct part_entry *const *)left)->time_ms,
            b = (*(struct part_entry *const *)right)->time_ms;

    return (a > b) - (a < b);
}

void parts_settle(struct parts_memory *memory)
{
    if (memory->unshown && memory->entries.count)
        qsort(memory->entries.items, memory->entries.count, sizeof(void *), compare_times);
    while (memory->entries.count > PARTS_ENTRY_LIMIT) {
        struct part_entry *oldest = vec_remove_at(&memory->entries, 0);

        vec_remove(entries_at(memory, oldest->texts[PART_LIST], true), oldest);
        free_entry(oldest);
    }
}

void parts_encode(const struct parts_memory *memory, struct buf *out)
{
    vec_each (const struct part_entry *, entry, &memory->entries) {
        buf_add_zigzag(out, entry->time_ms);
        buf_add_zigzag(out, entry->ended_ms);
        buf_add_varint(out, entry->boot_id);
        buf_add_u8(out, entry->repair);
        for (size_t i = 0; i < PART_TEXTS; i++)
            buf_add_string(out, entry->texts[i]);
    }
}

bool parts_decode(struct parts_memory *memory, struct cursor *in)
{
    for (size_t count = 0; in->left && !in->failed && count < PARTS_ENTRY_LIMIT; count++) {
        char texts[PART_TEXTS][PARTS_TEXT_LIMIT + 1];
        struct part_entry entry;

        entry.time_ms = cursor_zigzag(in) % TIME_LIMIT_MS;
        entry.ended_ms = cursor_zigzag(in) % TIME_LIMIT_MS;
        entry.boot_id = cursor_varint(in);
        entry.repair = cursor_u8(in);
        for (size_t i = 0; i < PART_TEXTS; i++)
            entry.texts[i] = cursor_string(in, texts[i], sizeof(texts[i]));
        if (!in->failed)
            parts_add(memory, &entry);
    }
    parts_settle(memory);
    return !in->failed;
}

static bool merge_file(struct parts_memory *memory, const char *path, bool may_move, struct error *error)
{
    struct buf bytes = {0};
    enum state_result result = state_file_read(path, &format, &bytes, NULL, error);
    struct cursor in = cursor_over(bytes.data, bytes.length);

    if (result == STATE_READ && !parts_decode(memory, &in)) {
        error_set(error, "%s is damaged", path);
        result = STATE_DAMAGED;
    }
    buf_free(&bytes);
    if (result != STATE_DAMAGED || !may_move)
        return result <= STATE_MISSING;

    char *aside = mem_printf("%s.damaged", path);

    rename(path, aside);
    free(aside);
    return true;
}

bool parts_sync(struct parts_memory *memory, const char *path, bool save, struct error *error)
{
    int lock = save ? state_file_lock(path, error) : -1;
    struct buf bytes = {0};
    bool good = (!save || lock >= 0) && merge_file(memory, path, save, error);

    if (good && save) {
        parts_encode(memory, &bytes);
        good = state_file_write(path, &format, &bytes, error);
    }
    if (lock >= 0)
        close(lock);
    buf_free(&bytes);
    return good;
}
