#include "details/detail.h"

#include "model/parts.h"
#include "model/phrase.h"
#include "widgets/column.h"

#include <stdlib.h>

enum {
    MOST_ENTRIES = 10
};

static const char *entry_kind(const struct item *item, struct buf *scratch UNUSED)
{
    return row_int(item->row, PAST_REPAIR) ? "repair" : "fault";
}

static const struct column past_columns[] = {
    {"time", "WHEN", .field = PAST_TIME},
    {"kind", "WHAT", .text = entry_kind},
    {"where", "WHERE", .field = PAST_WHERE, .priority = 2},
    {"user", "BY", .field = PAST_USER, .optional = true, .priority = 3},
    {"message", "", .field = PAST_MESSAGE, .optional = true},
    {0},
};

void detail_add_past(struct page *page, const struct row *row)
{
    struct vec entries = {0};
    struct buf swaps = {0};

    parts_find_past(row, &entries);
    while (entries.count > MOST_ENTRIES)
        vec_remove_at(&entries, 0);
    detail_add_table(page, "Faults and repairs", past_columns, &entries);
    parts_describe_swaps(row, &swaps);

    char *plain = phrase_plain(buf_text(&swaps));

    page_labelled(page, "Parts", plain);
    free(plain);
    buf_free(&swaps);
}
