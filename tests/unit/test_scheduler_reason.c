#include "support/unit.h"

#include "base/text.h"
#include "sources/scheduler/reason.h"

#include <stdlib.h>
#include <string.h>

static void expect(char *got, const char *wanted)
{
    assert_non_null(got);
    assert_string_equal(got, wanted);
    free(got);
}

static char *add(const char *old, const char *text, size_t limit)
{
    return reason_add(old, REASON_OPERATOR, text, "ann", limit);
}

static void an_edited_reason_keeps_its_prefix_and_operator(UNUSED void **state)
{
    expect(add("", "bad cable", 999), "fabtop: bad cable (by ann)");
    expect(add("", "fabtop: bad cable (by ann)", 999), "fabtop: bad cable (by ann)");
    expect(add("", "fabtop: bad cable (by ann) ticket 7", 999), "fabtop: bad cable ticket 7 (by ann)");
    expect(add("", "", 999), "fabtop: (by ann)");
}

static void only_our_own_earlier_part_is_replaced(UNUSED void **state)
{
    expect(add("NHC: disk; fabtop: old (by ann)", "new", 999), "NHC: disk; fabtop: new (by ann)");
    expect(add("fabtop: fan (by bo)", "new", 999), "fabtop: fan (by bo); fabtop: new (by ann)");
    expect(add("a\n|b ;", "new", 999), "a\n|b ;; fabtop: new (by ann)");
}

static void only_our_part_is_shortened(UNUSED void **state)
{
    expect(add("theirs", "0123456789", 28), "theirs; fabtop: 012 (by ann)");
    expect(add("theirs", "\xc3\xa9\xc3\xa9", 28), "theirs; fabtop: \xc3\xa9 (by ann)");
    expect(add("theirs", "0123456789", 24), "theirs; fabtop: (by ann)");
    assert_null(add("theirs", "0123456789", 23));
}

static void removing_leaves_what_others_wrote(UNUSED void **state)
{
    expect(reason_without("disk; fabtop: a; b (by ann)ticket 9", NULL, NULL), "disk; ticket 9");
    expect(reason_without("fabtop: unsigned; disk", NULL, NULL), "disk");
    expect(reason_without("see fabtop: it is red", NULL, NULL), "see fabtop: it is red");
    expect(reason_without("fabtop-check: x (by limits); fabtop: y (by ann)", REASON_CHECK, NULL),
           "fabtop: y (by ann)");
}

static void no_text_can_forge_a_part_or_cost_another_its_words(UNUSED void **state)
{
    static const char *const pieces[] = {
        "; ", "fabtop:", "fabtop-check:", " (by ", "ann", "limits", ")", " ", "\n", "x", ";", "\xc3\xa9"};
    uint64_t seed = 6;

    for (int round = 0; round < 20000; round++) {
        struct buf text = {0};
        struct vec authors = {0};
        for (uint64_t count = unit_random(&seed) % 10; count > 0; count--)
            buf_puts(&text, pieces[unit_random(&seed) % COUNT_OF(pieces)]);
        size_t limit = 30 + unit_random(&seed) % 60;
        char *reason = add("NHC: disk", buf_text(&text), limit);

        assert_true(strlen(reason) <= limit && text_is_clean(reason));
        reason_authors(reason, NULL, &authors);
        assert_int_equal(authors.count, 1);
        assert_string_equal(authors.items[0], "ann");
        expect(reason_without(reason, REASON_OPERATOR, "ann"), "NHC: disk");
        free(reason);
        vec_free_all(&authors);
        buf_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_edited_reason_keeps_its_prefix_and_operator),
        cmocka_unit_test(only_our_own_earlier_part_is_replaced),
        cmocka_unit_test(only_our_part_is_shortened),
        cmocka_unit_test(removing_leaves_what_others_wrote),
        cmocka_unit_test(no_text_can_forge_a_part_or_cost_another_its_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
