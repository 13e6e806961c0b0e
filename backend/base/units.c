#include "base/units.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static const struct time_unit {
    const char *letter, *word;
    int64_t seconds;
} time_units[] = {
    {"w", "week", 604800}, {"d", "day", 86400}, {"h", "hour", 3600}, {"m", "minute", 60}, {"s", "second", 1}};

static PRINTF_LIKE(1, 2) struct label label_printf(const char *format, ...)
{
    struct label label;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(label.text, sizeof(label.text), format, arguments);
    va_end(arguments);
    return label;
}

struct label units_count(uint64_t count)
{
    if (count < 1000)
        return label_printf("%" PRIu64, count);
    return label_printf("%s,%03" PRIu64, units_count(count / 1000).text, count % 1000);
}

/* Divides until at most three digits are left before the point, and keeps one after it below 100. */
static struct label scaled(double amount, double step, const char *const *suffixes)
{
    for (; fabs(amount) >= 999.5 && suffixes[1]; suffixes++)
        amount /= step;
    bool whole = fabs(amount) >= 99.95 || amount == floor(amount);

    return label_printf("%.*f%s", whole ? 0 : 1, amount, *suffixes);
}

struct label units_short(double amount)
{
    /* Something must never read as nothing. */
    if (amount > 0 && amount < 0.05)
        return label_printf("%.1g", amount);
    return scaled(amount, 1000, (const char *[]){"", "k", "M", "G", "T", "P", "E", NULL});
}

struct label units_bytes(double bytes)
{
    return scaled(round(bytes), 1024, (const char *[]){" B", " KiB", " MiB", " GiB", " TiB", " PiB", NULL});
}

struct label units_bit_rate(double bytes_per_second)
{
    return scaled(round(8 * bytes_per_second), 1000,
                  (const char *[]){" b/s", " kb/s", " Mb/s", " Gb/s", " Tb/s", " Pb/s", NULL});
}

struct label units_age(double seconds)
{
    const struct time_unit *unit = &time_units[1];

    while (unit->seconds > 1 && seconds < (double)unit->seconds)
        unit++;
    return label_printf("%.0f%s", seconds > 0 ? floor(seconds / (double)unit->seconds) : 0, unit->letter);
}

struct label units_duration_words(int64_t seconds)
{
    struct label label = {""};

    for (size_t i = 1; i < COUNT_OF(time_units); i++) {
        int64_t count = seconds / time_units[i].seconds;

        seconds %= time_units[i].seconds;
        if (count)
            label = label_printf("%s%s%" PRId64 " %s%s", label.text, label.text[0] ? " " : "", count,
                                 time_units[i].word, count == 1 ? "" : "s");
    }
    return label.text[0] ? label : label_printf("0 seconds");
}

struct label units_guid(uint64_t guid)
{
    return label_printf("0x%016" PRIx64, guid);
}

static struct label format_time(const struct tm *parts, const char *format)
{
    struct label label;

    if (!parts || !strftime(label.text, sizeof(label.text), format, parts))
        return label_printf("?");
    return label;
}

struct label units_time(int64_t unix_ms)
{
    time_t seconds = (time_t)(unix_ms / 1000 - (unix_ms % 1000 < 0));
    struct tm parts;

    return label_printf("%s.%03dZ", format_time(gmtime_r(&seconds, &parts), "%Y-%m-%dT%H:%M:%S").text,
                        (int)((unix_ms % 1000 + 1000) % 1000));
}

struct label units_local_time(int64_t unix_ms, const char *format)
{
    time_t seconds = (time_t)(unix_ms / 1000);
    struct tm parts;

    return format_time(localtime_r(&seconds, &parts), format);
}

/* Reads a number without a sign and the letters after it. */
static bool read_amount(const char **at, double *amount, struct label *unit)
{
    int digits = (int)strspn(*at, "0123456789.");
    const char *letters = *at + digits + strspn(*at + digits, " \t");
    int length = 0;

    while (isalpha((unsigned char)letters[length]))
        length++;
    if (digits > 30 || !text_to_real(label_printf("%.*s", digits, *at).text, amount))
        return false;
    *unit = label_printf("%.*s", length, letters);
    *at = letters + length + strspn(letters + length, " \t");
    return true;
}

static double seconds_in(const char *unit)
{
    size_t length = strlen(unit);

    if (strcasecmp(unit, "ms") == 0)
        return 0.001;
    if (length > 1 && tolower((unsigned char)unit[length - 1]) == 's')
        length--;
    for (size_t i = 0; length && i < COUNT_OF(time_units); i++) {
        if (strncasecmp(unit, time_units[i].word, length) == 0)
            return (double)time_units[i].seconds;
    }
    return 0;
}

bool units_parse_duration(const char *text, double *seconds, struct error *error)
{
    const char *at = text;
    double total = 0, amount;
    struct label unit;

    if (text_to_real(text, &amount) && amount >= 0 && amount < 1e12) {
        *seconds = amount;
        return true;
    }
    while (read_amount(&at, &amount, &unit) && seconds_in(unit.text) > 0) {
        total += amount * seconds_in(unit.text);
        if (!*at && total < 1e12) {
            *seconds = total;
            return true;
        }
    }
    return error_set(error, "'%s' is not a duration; write seconds, or such as 90s, 15m, 1h30m or 7d", text);
}

bool units_parse_size(const char *text, int64_t *bytes, struct error *error)
{
    static const char *const units[][3] = {
        {"", "B", "bytes"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}, {"T", "TB", "TiB"}};
    const char *at = text;
    struct label unit;
    double amount = 0;
    bool number = read_amount(&at, &amount, &unit) && !*at;

    for (size_t i = 0; number && i < 3 * COUNT_OF(units); i++) {
        double size = ldexp(amount, (int)(i / 3) * 10);

        if (strcasecmp(unit.text, units[i / 3][i % 3]) == 0 && size < 9e18) {
            *bytes = (int64_t)size;
            return true;
        }
    }
    return error_set(error, "'%s' is not a size; write bytes, or such as 500M or 10G", text);
}

/* Reads HH:MM[:SS[.fraction]], and returns what follows it or NULL. */
static const char *read_clock(const char *text, struct tm *parts, int64_t *ms)
{
    const char *at = strptime(text, "%H:%M", parts);

    parts->tm_sec = 0;
    *ms = 0;
    if (!at || *at != ':')
        return at;
    at = strptime(at, ":%S", parts);
    if (at && at[0] == '.' && isdigit((unsigned char)at[1])) {
        for (int weight = 100; isdigit((unsigned char)*++at); weight /= 10)
            *ms += (*at - '0') * weight;
    }
    return at;
}

static int64_t local_ms(struct tm parts)
{
    parts.tm_isdst = -1;
    return (int64_t)mktime(&parts) * 1000;
}

/* Without a zone it is local time. */
static bool parse_date_time(const char *text, int64_t *unix_ms)
{
    struct tm parts = {0}, zone = {0};
    int64_t ms;
    const char *at = strptime(text, "%Y-%m-%d", &parts);
    int day = parts.tm_mday;

    if (!at || !*at || !strchr("Tt ", *at))
        return false;
    at = read_clock(at + 1, &parts, &ms);
    if (!at)
        return false;
    int64_t utc_ms = (int64_t)timegm(&parts) * 1000 + ms;
    const char *end = strcasecmp(at, "z") == 0 || !*at ? "" : strptime(at, "%z", &zone);

    if (!end || *end || parts.tm_mday != day)
        return false;
    *unix_ms = *at ? utc_ms - zone.tm_gmtoff * 1000 : local_ms(parts) + ms;
    return true;
}

static bool parse_time_of_day(const char *text, int64_t base_ms, int64_t *unix_ms)
{
    time_t base = (time_t)(base_ms / 1000);
    struct tm parts;
    int64_t ms;
    const char *end = localtime_r(&base, &parts) ? read_clock(text, &parts, &ms) : NULL;

    if (!end || *end)
        return false;
    if (local_ms(parts) + ms > base_ms)
        parts.tm_mday--;
    *unix_ms = local_ms(parts) + ms;
    return true;
}

bool units_parse_time(const char *text, int64_t base_ms, int64_t *unix_ms, struct error *error)
{
    double seconds = 0;

    if ((*text == '-' || *text == '+') && units_parse_duration(text + 1, &seconds, error)) {
        *unix_ms = base_ms + (*text == '-' ? -1 : 1) * llround(seconds * 1000);
        return true;
    }
    if (parse_date_time(text, unix_ms) || parse_time_of_day(text, base_ms, unix_ms))
        return true;
    return error_set(error, "'%s' is not a time; write such as 2026-12-25T03:12:00Z, 03:12, 03:12:30 or -10m",
                     text);
}

/* Moves `parts` to the day that the text begins with, and returns what follows it, or NULL. */
static const char *read_coming_day(const char *text, struct tm *parts)
{
    struct tm named = *parts;
    const char *rest;

    if (strncasecmp(text, "tomorrow", strlen("tomorrow")) == 0) {
        parts->tm_mday++;
        return text + strlen("tomorrow");
    }
    if ((rest = strptime(text, "%A", &named))) {
        parts->tm_mday += (named.tm_wday - parts->tm_wday + 6) % 7 + 1;
        return rest;
    }
    rest = strptime(text, "%Y-%m-%d", parts);
    named = *parts;
    timegm(&named);
    return named.tm_mday == parts->tm_mday ? rest : NULL;
}

bool units_parse_end(const char *text, int64_t now_ms, int64_t *unix_ms, struct error *error)
{
    enum {
        MORNING_HOUR = 9,
        DAY_MS = 86400000,
    };
    time_t now = (time_t)(now_ms / 1000);
    struct tm parts;
    double seconds = 0;
    int64_t ms = 0;

    if (units_parse_duration(text + (*text == '+'), &seconds, error)) {
        *unix_ms = now_ms + llround(seconds * 1000);
        return true;
    }
    if (parse_date_time(text, unix_ms) || parse_time_of_day(text, now_ms + DAY_MS, unix_ms))
        return true;
    const char *rest = localtime_r(&now, &parts) ? read_coming_day(text, &parts) : NULL;
    parts.tm_hour = MORNING_HOUR;
    parts.tm_min = parts.tm_sec = 0;
    if (rest && *rest == ' ')
        rest = read_clock(rest + 1, &parts, &ms);
    if (!rest || *rest)
        return error_set(
            error,
            "'%s' is no duration, date, time or weekday; write such as 8h, 2027-01-15, 17:00 or friday",
            text);
    *unix_ms = local_ms(parts) + ms;
    return true;
}

int64_t wall_clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
