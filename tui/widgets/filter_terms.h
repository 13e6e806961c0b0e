/* A parsed filter: what filter_parse.c makes and filter.c applies. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "widgets/filter.h"

enum test {
    TEST_CONTAINS,
    TEST_IS,
    /* With * and ?. */
    TEST_PATTERN,
    TEST_HOSTS,
    TEST_NUMBER,
    /* A time by the clock, where a number would be an age. */
    TEST_MOMENT,
};

/* The results of a comparison of numbers that pass. */
enum {
    PASS_BELOW = 1 << 0,
    PASS_EQUAL = 1 << 1,
    PASS_ABOVE = 1 << 2,
};

struct term {
    /* Of struct column: any of them may meet the test. */
    struct vec columns;
    enum test test;
    bool negated, named_column;
    char *text;
    struct map hosts;
    double number;
    /* Values from `number` up to this much more count as equal to it. */
    double leeway;
    unsigned passes;
};

struct filter {
    /* Of struct term. */
    struct vec terms;
    struct buf scratch, word;
};

bool filter_text_passes(struct filter *filter, const struct term *term, const char *text);
