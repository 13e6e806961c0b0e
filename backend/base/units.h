/* Durations, times and amounts, to and from the forms that people read and type. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Returned by value, so that a call can stand in a printf: `units_count(n).text`. */
struct label {
    char text[48];
};

/* 18,400 */
struct label units_count(uint64_t count);
/* 0, 0.5, 310, 18.4k, 1.2M */
struct label units_short(double amount);
/* 512 B, 1.5 GiB */
struct label units_bytes(double bytes);
/* 412 Gb/s */
struct label units_bit_rate(double bytes_per_second);
/* 45s, 14m, 3h, 22d */
struct label units_age(double seconds);
/* 5 minutes, 1 day 2 hours 30 seconds */
struct label units_duration_words(int64_t seconds);
/* 0x0002c90200000002 */
struct label units_guid(uint64_t guid);
/* 2026-12-25T11:36:22.120Z */
struct label units_time(int64_t unix_ms);
/* strftime, in the local zone. */
struct label units_local_time(int64_t unix_ms, const char *format);

/* Seconds, or parts such as 500ms, 90s, 15m, 1h30m, 7d, 2w. */
bool units_parse_duration(const char *text, double *seconds, struct error *error);
/* Bytes, or a number with K, M, G or T, which are powers of 1,024. */
bool units_parse_size(const char *text, int64_t *bytes, struct error *error);
/* RFC 3339; local HH:MM[:SS], meaning its last occurrence up to `base_ms`; or -10m or +10m from `base_ms`. */
bool units_parse_time(const char *text, int64_t base_ms, int64_t *unix_ms, struct error *error);

/* When something is to end: a duration, the next HH:MM, RFC 3339, or a date, weekday or "tomorrow" with an
 * optional time. A day alone means 09:00, so that nothing ends at night. */
bool units_parse_end(const char *text, int64_t now_ms, int64_t *unix_ms, struct error *error);
/* Milliseconds since 1970. */
int64_t wall_clock_ms(void);
