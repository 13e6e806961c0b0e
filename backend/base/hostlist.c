#include "base/hostlist.h"

#include "base/map.h"
#include "base/node_file.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    NUMBER_DIGITS_LIMIT = 18,
};

static const char digits[] = "0123456789";
static const char separators[] = ", \t\r\n";

bool hostlist_name_is_safe(const char *name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:-";
    size_t length = strspn(name, allowed);

    return length > 0 && length <= HOST_NAME_LIMIT && !name[length] && !strchr("._:-", *name);
}

bool hostlist_same_host(const char *left, const char *right)
{
    size_t length = strcspn(left, ".");

    if (strcasecmp(left, right) == 0)
        return true;
    /* The first part of an address is not a short name. */
    if (length != strcspn(right, ".") || length == strspn(left, digits))
        return false;
    return (!left[length] || !right[length]) && strncasecmp(left, right, length) == 0;
}

struct range {
    uint64_t first, last;
    int width;
};

static bool read_number(const char **at, uint64_t *number)
{
    size_t length = strspn(*at, digits);

    if (length == 0 || length > NUMBER_DIGITS_LIMIT)
        return false;
    *number = strtoull(*at, NULL, 10);
    *at += length;
    return true;
}

/* Reads "7" or "01-16", and leaves `at` on the comma or bracket after it. */
static bool read_range(const char **at, struct range *range, struct error *error)
{
    *at += strspn(*at, " ");
    range->width = (int)strspn(*at, digits);
    bool numbers = read_number(at, &range->first);

    range->last = range->first;
    if (numbers && **at == '-') {
        ++*at;
        numbers = read_number(at, &range->last);
    }
    if (!**at)
        return error_set(error, "a [ is not closed");
    if (!numbers || (**at != ',' && **at != ']'))
        return error_set(error, "brackets hold numbers and ranges, such as [1,04-16]");
    if (range->last < range->first)
        return error_set(error, "the range %" PRIu64 "-%" PRIu64 " runs backwards", range->first,
                         range->last);
    return true;
}

static bool add_name(const char *name, struct vec *names, struct error *error)
{
    if (strchr(name, ']'))
        return error_set(error, "a ] has no [");
    if (!hostlist_name_is_safe(name))
        return error_set(error,
                         "a host name starts with a letter or digit, goes on with those or . _ : -, "
                         "and has at most %d characters",
                         HOST_NAME_LIMIT);
    if (names->count >= HOSTLIST_LIMIT)
        return error_set(error, "more than the limit of %d hosts", HOSTLIST_LIMIT);
    vec_push_copy(names, name);
    return true;
}

/* Adds every name that `rest` makes after what `name` holds. */
static bool expand_item(const char *rest, struct buf *name, struct vec *names, struct error *error)
{
    size_t literal = strcspn(rest, "[");

    buf_add(name, rest, literal);
    if (!rest[literal] || name->length > HOST_NAME_LIMIT)
        return add_name(buf_text(name), names, error);
    const char *at = rest + literal, *close = strchr(at, ']');
    size_t stem = name->length;

    if (!close)
        return error_set(error, "a [ is not closed");
    while (at < close) {
        struct range range = {0};

        at++;
        if (!read_range(&at, &range, error))
            return false;
        for (uint64_t number = range.first; number <= range.last; number++) {
            buf_truncate(name, stem);
            buf_printf(name, "%0*" PRIu64, range.width, number);
            if (!expand_item(close + 1, name, names, error))
                return false;
        }
    }
    return true;
}

size_t hostlist_item_length(const char *list)
{
    size_t length = 0;

    for (bool inside = false; list[length] && (inside || !strchr(separators, list[length])); length++)
        inside = list[length] == '[' || (inside && list[length] != ']');
    return length;
}

static bool expand_list(const char *list, bool files, struct vec *names, struct error *error)
{
    bool done = true;

    for (list += strspn(list, separators); done && *list; list += strspn(list, separators)) {
        /* A path may hold spaces. */
        size_t length = files && *list == '^' ? strcspn(list, ",") : hostlist_item_length(list);
        char *item = mem_strndup(list, length);
        struct buf name = {0};

        if (files && *item == '^')
            done = node_file_read(item + 1, names, error);
        else if (!expand_item(item, &name, names, error))
            done = error_prefix(error, "hostlist '%.80s%s'", item, length > 80 ? "..." : "");
        buf_free(&name);
        free(item);
        list += length;
    }
    return done;
}

bool hostlist_expand(const char *list, struct vec *names, struct error *error)
{
    return expand_list(list, false, names, error);
}

bool hostlist_expand_argument(const char *list, struct vec *names, struct error *error)
{
    return expand_list(list, true, names, error);
}

/* Names that differ only in their last number. */
struct host_family {
    const char *name;
    size_t prefix_length, suffix_at;
    struct buf ranges;
    struct range open;
    size_t count;
};

static void close_range(struct host_family *family)
{
    const struct range *range = &family->open;

    buf_separate(&family->ranges, ",");
    buf_printf(&family->ranges, "%0*" PRIu64, range->width, range->first);
    if (range->last > range->first)
        buf_printf(&family->ranges, "-%0*" PRIu64, range->width, range->last);
}

static void add_member(struct host_family *family, const char *number_text, size_t length)
{
    uint64_t number = strtoull(number_text, NULL, 10);
    bool same_padding =
        (int)length == family->open.width || ((int)length > family->open.width && *number_text != '0');

    if (family->count && number == family->open.last + 1 && same_padding) {
        family->open.last = number;
    } else {
        if (family->count)
            close_range(family);
        family->open = (struct range){number, number, (int)length};
    }
    family->count++;
}

static struct host_family *find_family(struct map *families, const char *name, size_t start, size_t end)
{
    char *pattern = end ? mem_printf("%.*s[]%s", (int)start, name, name + end) : mem_strdup(name);
    struct host_family *family = map_get(families, pattern);

    if (!family) {
        family = mem_new(1, sizeof(*family));
        *family = (struct host_family){.name = name, .prefix_length = start, .suffix_at = end};
        map_put(families, pattern, family);
    }
    free(pattern);
    return family;
}

/* Returns the name's family, which is most often that of the name before it. */
static struct host_family *add_to_family(struct map *families, struct host_family *family, const char *name)
{
    /* The number that tells hosts apart is in the short name, except in an address. */
    size_t end = isdigit((unsigned char)*name) ? strlen(name) : strcspn(name, ".");

    while (end && !isdigit((unsigned char)name[end - 1]))
        end--;
    size_t start = end;

    while (start && isdigit((unsigned char)name[start - 1]) && end - start < NUMBER_DIGITS_LIMIT)
        start--;
    if (!end || !family || !family->suffix_at || family->prefix_length != start ||
        memcmp(family->name, name, start) != 0 || strcmp(family->name + family->suffix_at, name + end) != 0)
        family = find_family(families, name, start, end);
    if (end)
        add_member(family, name + start, end - start);
    return family;
}

static bool ascends(const struct vec *names)
{
    for (size_t i = 1; i < names->count; i++) {
        if (text_compare_natural(names->items[i - 1], names->items[i]) >= 0)
            return false;
    }
    return true;
}

char *hostlist_fold(const struct vec *names)
{
    struct vec sorted = {0};
    struct map families = {0};
    struct host_family *last = NULL;
    struct buf out = {0};

    if (!ascends(names)) {
        vec_each (const char *, name, names)
            vec_push_copy(&sorted, name);
        vec_sort_unique(&sorted);
        names = &sorted;
    }
    vec_each (const char *, name, names)
        last = add_to_family(&families, last, name);
    map_each (entry, &families) {
        struct host_family *family = entry->value;

        buf_separate(&out, ",");
        if (family->count > 1) {
            close_range(family);
            buf_printf(&out, "%.*s[%s]%s", (int)family->prefix_length, family->name, family->ranges.data,
                       family->name + family->suffix_at);
        } else {
            buf_puts(&out, family->name);
        }
        buf_free(&family->ranges);
    }
    map_free(&families, free);
    vec_free_all(&sorted);
    return buf_take(&out);
}
