#include "base/date.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

static int64_t clock_ms(clockid_t clock)
{
    struct timespec now = {0};

    (void)clock_gettime(clock, &now); /* Fails only for an unknown clock. */
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t date_now(void)
{
    return clock_ms(CLOCK_REALTIME);
}

int64_t monotonic_ms(void)
{
    return clock_ms(CLOCK_MONOTONIC);
}

static bool read_digits(const char **at, int fewest, int most, int *value)
{
    int count = 0;

    for (*value = 0; count < most && isdigit((unsigned char)**at); count++)
        *value = *value * 10 + (*(*at)++ - '0');
    return count >= fewest;
}

static bool skip_one_of(const char **at, const char *characters)
{
    if (!**at || !strchr(characters, **at))
        return false;
    (*at)++;
    return true;
}

static bool parse_distance(const char *text, int64_t now, int64_t *time)
{
    static const char units[] = "smhdw";
    static const int64_t seconds[] = {1, 60, 3600, 86400, 604800};
    const char *at = text + 1;
    int count;

    if (!read_digits(&at, 1, 5, &count) || !at[0] || (at[1] && !streq(at, "min")) ||
        !strchr(units, *at))
        return false;
    *time = now + (*text == '-' ? -count : count) * seconds[strchr(units, *at) - units] * 1000;
    return true;
}

static bool parse_day(const char **at, struct tm *day)
{
    if (!read_digits(at, 4, 4, &day->tm_year) || !skip_one_of(at, "-") ||
        !read_digits(at, 1, 2, &day->tm_mon) || !skip_one_of(at, "-") ||
        !read_digits(at, 1, 2, &day->tm_mday))
        return false;
    day->tm_year -= 1900;
    day->tm_mon -= 1;

    struct tm normal = *day;
    return day->tm_year > 70 && timegm(&normal) > 0 && normal.tm_mon == day->tm_mon &&
           normal.tm_mday == day->tm_mday;
}

static bool parse_clock(const char **at, struct tm *day, int *milliseconds)
{
    if (!skip_one_of(at, "Tt ") || !read_digits(at, 1, 2, &day->tm_hour) || !skip_one_of(at, ":") ||
        !read_digits(at, 2, 2, &day->tm_min))
        return false;
    if (skip_one_of(at, ":") && !read_digits(at, 2, 2, &day->tm_sec))
        return false;
    if (skip_one_of(at, ".")) {
        if (!isdigit((unsigned char)**at))
            return false;
        for (int weight = 100; isdigit((unsigned char)**at); weight /= 10)
            *milliseconds += (*(*at)++ - '0') * weight;
    }
    return day->tm_hour < 24 && day->tm_min < 60 && day->tm_sec <= 60;
}

static bool parse_offset(const char *at, int *seconds)
{
    int sign = *at == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;

    if (!skip_one_of(&at, "Zz")) {
        if (!skip_one_of(&at, "+-") || !read_digits(&at, 2, 2, &hours))
            return false;
        (void)skip_one_of(&at, ":");
        if (!read_digits(&at, 2, 2, &minutes))
            return false;
    }
    *seconds = sign * (hours * 3600 + minutes * 60);
    return !*at && hours < 24 && minutes < 60;
}

/* The C library knows other zones only through TZ, so that is changed during the call. */
static time_t make_time_in_zone(struct tm *day, const char *timezone)
{
    day->tm_isdst = -1;
    if (is_blank(timezone))
        return mktime(day);

    const char *current = getenv("TZ");
    AUTO_FREE char *saved = current ? strdup(current) : NULL;
    if ((current && !saved) || setenv("TZ", timezone, 1) != 0)
        return -1;
    time_t seconds = mktime(day);
    if ((saved ? setenv("TZ", saved, 1) : unsetenv("TZ")) != 0)
        return -1;
    tzset();
    return seconds;
}

static bool parse_moment(const char *at, enum day_edge edge, const char *timezone, int64_t *time)
{
    struct tm day = {0};
    int milliseconds = 0;
    int offset = 0;

    if (!parse_day(&at, &day))
        return false;
    if (!*at)
        day.tm_mday += edge == DAY_END;
    else if (!parse_clock(&at, &day, &milliseconds) || (*at && !parse_offset(at, &offset)))
        return false;

    time_t seconds = *at ? timegm(&day) - offset : make_time_in_zone(&day, timezone);
    *time = (int64_t)seconds * 1000 + milliseconds;
    return seconds > 0;
}

spark_status date_parse(const char *text, enum day_edge edge, const char *timezone, int64_t now,
                        int64_t *time, struct error *error)
{
    bool relative = *text == '+' || *text == '-';

    /* An end that was meant to be months away would come in minutes. */
    if (*text == '+' && text[strlen(text) - 1] == 'm')
        return fail(error, SPARK_INVALID,
                    "bad date '%s': 'm' could be minutes or months; give +30min, +90d or +12w",
                    text);
    if (relative ? parse_distance(text, now, time) && *time > 0
                 : parse_moment(text, edge, timezone, time))
        return SPARK_OK;
    return fail(
        error, SPARK_INVALID,
        "bad date '%s': give a day that exists as 2027-03-19, a time as 2027-03-19T17:00:00Z, or a distance as +14d or -7d",
        text);
}

const char *date_format(int64_t time, char out[DATE_TEXT_SIZE])
{
    time_t seconds = (time_t)(time / 1000);
    struct tm parts;

    if (!gmtime_r(&seconds, &parts) || !strftime(out, DATE_TEXT_SIZE, "%FT%TZ", &parts))
        out[0] = '\0';
    return out;
}

spark_status timezone_check(const char *name, struct error *error)
{
    char path[PATH_MAX];
    struct stat file;
    int length = snprintf(path, sizeof(path), "/usr/share/zoneinfo/%s", name);

    if (streq(name, "UTC") || (length > 0 && (size_t)length < sizeof(path) && !strchr(name, '.') &&
                               stat(path, &file) == 0 && S_ISREG(file.st_mode)))
        return SPARK_OK;
    return fail(
        error, SPARK_INVALID,
        "unknown time zone '%s': give a name under /usr/share/zoneinfo (the package tzdata), such as Europe/Oslo",
        name);
}
