/* A hashed file costs one HMAC for each line and name. Only the older SHA-1 calls can start that from a saved
 * state, which makes it ten times cheaper. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "sources/nodes/ssh/known_hosts.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "sources/nodes/ssh/keys.h"
#include "sources/nodes/ssh/pattern.h"

#include <errno.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FILE_LIMIT_BYTES = 64 << 20,
    /* ssh-keyscan asks many hosts at once, so their lines mingle. */
    NEAR_LINES = 256,
};

struct entry {
    bool doubtful, matched;
    /* NULL if the name is hashed. */
    char *patterns;
    SHA_CTX inner, outer;
    unsigned char hash[SHA_DIGEST_LENGTH];
    struct buf key;
};

struct known_hosts {
    /* This owns them. */
    struct vec entries;
    /* From a name to a struct vec of the entries that are known to be for it. */
    struct map by_name;
    /* Those that each name must be tried against: wildcards, and hashed lines that are in doubt. */
    struct vec unindexed;
    /* The other hashed lines, in the file's order; and a struct landmark for each name found there, by name.
     */
    struct vec hashed, landmarks;
};

struct landmark {
    size_t position;
    char name[];
};

static void start_hmac(SHA_CTX *state, const struct buf *salt, unsigned char pad)
{
    unsigned char block[SHA_CBLOCK];
    for (size_t i = 0; i < sizeof(block); i++)
        block[i] = (unsigned char)((i < salt->length ? salt->data[i] : 0) ^ pad);
    SHA1_Init(state);
    SHA1_Update(state, block, sizeof(block));
}

/* |1|SALT|HASH */
static bool parse_hashed(const char *text, struct entry *entry)
{
    const char *bar = text_starts_with(text, "|1|") ? strchr(text + 3, '|') : NULL;
    struct buf salt = {0}, hash = {0};
    bool valid = bar && keys_decode_base64(text + 3, (size_t)(bar - text - 3), &salt) &&
                 keys_decode_base64(bar + 1, strlen(bar + 1), &hash) && salt.length == SHA_DIGEST_LENGTH &&
                 hash.length == SHA_DIGEST_LENGTH;
    if (valid) {
        start_hmac(&entry->inner, &salt, 0x36);
        start_hmac(&entry->outer, &salt, 0x5c);
        memcpy(entry->hash, hash.data, SHA_DIGEST_LENGTH);
    }
    buf_free(&salt);
    buf_free(&hash);
    return valid;
}

/* [@MARKER] NAMES TYPE KEY [COMMENT] */
static struct entry *parse_line(char *line)
{
    char *rest = NULL, *names = strtok_r(line, " \t", &rest);
    if (!names || *names == '#')
        return NULL;
    struct entry entry = {.doubtful = *names == '@'};
    if (entry.doubtful)
        names = strtok_r(NULL, " \t", &rest);
    if (!names || (*names == '|' && !parse_hashed(names, &entry)))
        return NULL;
    entry.patterns = *names == '|' ? NULL : mem_strdup(pattern_lower(names));
    const char *type = strtok_r(NULL, " \t", &rest), *key = strtok_r(NULL, " \t", &rest);
    if (!key || !keys_decode_base64(key, strlen(key), &entry.key) || !keys_blob_is(&entry.key, type))
        entry.doubtful = true;
    return memcpy(mem_new(1, sizeof(entry)), &entry, sizeof(entry));
}

static void add_entry(struct known_hosts *hosts, struct entry *entry)
{
    vec_push(&hosts->entries, entry);
    if (!entry->patterns && !entry->doubtful) {
        vec_push(&hosts->hashed, entry);
        return;
    }
    if (!entry->patterns || strpbrk(entry->patterns, "*?!")) {
        vec_push(&hosts->unindexed, entry);
        return;
    }
    char *names = mem_strdup(entry->patterns), *rest = names;
    for (const char *name; (name = strsep(&rest, ","));)
        vec_push(map_list(&hosts->by_name, name), entry);
    free(names);
}

struct known_hosts *known_hosts_parse(char *text)
{
    struct known_hosts *hosts = mem_new(1, sizeof(*hosts));
    /* To ssh a lone CR ends no line. */
    for (char *line; (line = strsep(&text, "\n"));) {
        struct entry *entry = parse_line(line);
        if (entry)
            add_entry(hosts, entry);
    }
    return hosts;
}

void known_hosts_free(struct known_hosts *hosts)
{
    if (!hosts)
        return;
    vec_each (struct entry *, entry, &hosts->entries) {
        free(entry->patterns);
        buf_free(&entry->key);
    }
    map_free_lists(&hosts->by_name);
    vec_free(&hosts->unindexed);
    vec_free(&hosts->hashed);
    vec_free_all(&hosts->landmarks);
    vec_free_all(&hosts->entries);
    free(hosts);
}

static bool hash_matches(const struct entry *entry, const char *name)
{
    unsigned char hash[SHA_DIGEST_LENGTH];
    SHA_CTX state = entry->inner;
    SHA1_Update(&state, name, strlen(name));
    SHA1_Final(hash, &state);
    state = entry->outer;
    SHA1_Update(&state, hash, sizeof(hash));
    SHA1_Final(hash, &state);
    return memcmp(hash, entry->hash, sizeof(hash)) == 0;
}

static void add_key(struct host_keys *keys, const struct entry *entry)
{
    if (entry->doubtful) {
        keys->doubtful = true;
        return;
    }
    struct buf *key = mem_new(1, sizeof(*key));
    buf_add(key, entry->key.data, entry->key.length);
    vec_push(&keys->trusted, key);
}

/* How many landmarks come before the name, or are it. */
static size_t landmarks_up_to(const struct known_hosts *hosts, const char *name)
{
    size_t low = 0, high = hosts->landmarks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (text_compare_natural(((const struct landmark *)hosts->landmarks.items[middle])->name, name) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_landmark(struct known_hosts *hosts, size_t place, const char *name, size_t position)
{
    struct landmark *landmark = mem_new(1, sizeof(*landmark) + strlen(name) + 1);
    struct vec *list = &hosts->landmarks;
    landmark->position = position;
    memcpy(landmark->name, name, strlen(name));
    vec_push(list, landmark);
    memmove(list->items + place + 1, list->items + place, (list->count - 1 - place) * sizeof(void *));
    list->items[place] = landmark;
}

static bool claim(struct known_hosts *hosts, size_t position, const char *name)
{
    struct entry *entry = hosts->hashed.items[position];
    if (entry->matched || !hash_matches(entry, name))
        return false;
    entry->matched = true;
    vec_push(map_list(&hosts->by_name, name), entry);
    return true;
}

/* Each line has its own salt, so a name can only be tried against one line after another. But a cluster's
 * lines are mostly written in the order of its names, a host's together. So the search starts where the name
 * before this one was found, goes outwards, and ends a little past the first match. */
static void search_hashed(struct known_hosts *hosts, const char *name)
{
    size_t count = hosts->hashed.count, place = landmarks_up_to(hosts, name);
    const struct landmark *before = place ? hosts->landmarks.items[place - 1] : NULL;
    size_t start = before ? before->position : 0;
    for (size_t step = 0; step < count && !(before && text_equal(before->name, name)); step++) {
        size_t position = (step % 2 ? start + count - 1 - step / 2 : start + step / 2) % count;
        if (!claim(hosts, position, name))
            continue;
        for (size_t near = position > NEAR_LINES ? position - NEAR_LINES : 0;
             near < count && near <= position + NEAR_LINES; near++)
            claim(hosts, near, name);
        add_landmark(hosts, place, name, position);
        return;
    }
}

void known_hosts_find(struct known_hosts *hosts, const char *name, struct host_keys *keys)
{
    search_hashed(hosts, name);
    for (size_t i = hosts->unindexed.count; i-- > 0;) {
        struct entry *entry = hosts->unindexed.items[i];
        /* A hash stands for one name, so it need never be tried again. */
        if (!entry->patterns && hash_matches(entry, name))
            vec_push(map_list(&hosts->by_name, name), vec_remove_at(&hosts->unindexed, i));
        else if (entry->patterns && pattern_list_matches(entry->patterns, name))
            add_key(keys, entry);
    }
    const struct vec *entries = map_get(&hosts->by_name, name);
    for (size_t i = 0; entries && i < entries->count; i++)
        add_key(keys, entries->items[i]);
}

struct cached_file {
    struct stat status;
    /* NULL if it cannot be read. */
    struct known_hosts *hosts;
};

static bool is_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_ino == right->st_ino && left->st_size == right->st_size &&
           left->st_ctim.tv_sec == right->st_ctim.tv_sec && left->st_ctim.tv_nsec == right->st_ctim.tv_nsec;
}

static void refresh(struct cached_file *file, const char *path, const struct stat *status)
{
    if (file->hosts && is_same_file(&file->status, status))
        return;
    struct buf text = {0};
    struct error ignored;
    known_hosts_free(file->hosts);
    file->status = *status;
    /* A NUL would hide the lines after it, and a revocation may be among them. */
    bool whole = file_read(path, FILE_LIMIT_BYTES, &text, &ignored) && strlen(buf_text(&text)) == text.length;
    file->hosts = whole ? known_hosts_parse(text.data) : NULL;
    buf_free(&text);
}

void known_hosts_find_in_file(const char *path, const char *name, struct host_keys *keys)
{
    /* It lasts as long as the process, since a thread that hangs in here may outlive any owner. */
    static struct map cache;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    struct stat status;
    if (stat(path, &status) != 0) {
        keys->doubtful |= errno != ENOENT;
        return;
    }
    pthread_mutex_lock(&lock);
    struct cached_file *file = map_get(&cache, path);
    if (!file) {
        file = mem_new(1, sizeof(*file));
        map_put(&cache, path, file);
    }
    refresh(file, path, &status);
    if (file->hosts)
        known_hosts_find(file->hosts, name, keys);
    else
        keys->doubtful = true;
    pthread_mutex_unlock(&lock);
}

bool host_keys_have_type(const struct host_keys *keys, const char *type)
{
    vec_each (const struct buf *, key, &keys->trusted) {
        if (keys_blob_is(key, type))
            return true;
    }
    return false;
}

bool host_keys_trust(const struct host_keys *keys, const struct buf *key)
{
    vec_each (const struct buf *, listed, &keys->trusted) {
        if (keys_blob_equal(listed, key))
            return !keys->doubtful;
    }
    return false;
}

bool host_keys_empty(const struct host_keys *keys)
{
    return !keys->doubtful && keys->trusted.count == 0;
}

void host_keys_free(struct host_keys *keys)
{
    vec_each (struct buf *, key, &keys->trusted)
        buf_free(key);
    vec_free_all(&keys->trusted);
}
