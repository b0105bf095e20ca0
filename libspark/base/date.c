#include "base/date.h"

#include <ctype.h>
#include <libical/ical.h>
#include <strings.h>
#include <time.h>

#include "base/vector.h"

enum {
    SECONDS_PER_DAY = 24 * 60 * 60
};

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

static bool set_day(struct tm *day, int year, int month, int day_of_month)
{
    *day = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day_of_month};

    struct tm normal = *day;
    return year > 1970 && timegm(&normal) > 0 && normal.tm_mon == day->tm_mon &&
           normal.tm_mday == day->tm_mday;
}

/* One of the three words of a day. */
struct part {
    int value; /* 0 when it is neither a number nor a month */
    bool is_year;
    bool is_month;
};

static struct part read_part(const char *text)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    const char *rest = text;
    int value;

    if (read_digits(&rest, 1, 4, &value) &&
        (!*rest || (strlen(rest) == 2 && strcasestr("st nd rd th", rest))))
        return (struct part){.value = value, .is_year = rest - text == 4};
    for (size_t i = 0; i < ARRAY_SIZE(months); i++)
        if (strlen(text) >= 3 && strncasecmp(months[i], text, strlen(text)) == 0)
            return (struct part){.value = (int)i + 1, .is_month = true};
    return (struct part){0};
}

static spark_status bad_date(const char *text, struct error *error)
{
    return fail(
        error, BAD_VALUE,
        "bad date '%s': give a day that exists as 2027-03-19, a time as 2027-03-19T17:00:00Z, or a distance as +14d or -7d",
        text);
}

static spark_status parse_day(const char *text, struct tm *day, struct error *error)
{
    AUTO_STRINGS(words);
    struct part parts[3] = {0};

    TRY(strings_split(&words, text, " ,./-", error));
    for (size_t i = 0; words.count == ARRAY_SIZE(parts) && i < words.count; i++)
        parts[i] = read_part(words.items[i]);
    if (!parts[0].value || !parts[1].value || !parts[2].value ||
        parts[0].is_year == parts[2].is_year ||
        parts[0].is_month + parts[1].is_month + parts[2].is_month > 1)
        return bad_date(text, error);

    bool year_first = parts[0].is_year;
    struct part a = parts[year_first];
    struct part b = parts[year_first + 1];
    bool day_first =
        b.is_month || (!year_first && !a.is_month && (strchr(text, '.') || a.value > 12));
    if (!year_first && !day_first && !a.is_month && b.value <= 12 && a.value != b.value)
        return fail(error, BAD_VALUE,
                    "the date '%s' could have its day or its month first; write it as 2027-03-19",
                    text);
    if (!set_day(day, parts[year_first ? 0 : 2].value, (day_first ? b : a).value,
                 (day_first ? a : b).value))
        return bad_date(text, error);
    return SPARK_OK;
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

/* Seconds east of UTC at a moment, in a zone or, for NULL, in the machine's. */
static time_t offset_at(icaltimezone *zone, time_t moment)
{
    struct icaltimetype utc = icaltime_from_timet_with_zone(moment, false, NULL);
    struct tm local;

    if (zone)
        return icaltimezone_get_utc_offset_of_utc_time(zone, &utc, NULL);
    return localtime_r(&moment, &local) ? local.tm_gmtoff : 0;
}

/* As in RFC 5545, a time that the clocks skip or repeat has the offset from before the change. */
static time_t local_to_utc(icaltimezone *zone, time_t local)
{
    time_t before = offset_at(zone, local - SECONDS_PER_DAY);
    time_t after = offset_at(zone, local - before);

    return local - (offset_at(zone, local - after) == after ? after : before);
}

static spark_status find_zone(const char *name, icaltimezone **zone, struct error *error)
{
    *zone = strchr(name, '.') ? NULL : icaltimezone_get_builtin_timezone(name);
    if (*zone)
        return SPARK_OK;
    return fail(
        error, BAD_VALUE,
        "unknown time zone '%s': give a name under /usr/share/zoneinfo (the package tzdata), such as Europe/Oslo",
        name);
}

/* Reads 2027-03-19T17:00, and leaves `at` before any offset. */
static bool parse_time(const char **at, struct tm *day, int *milliseconds)
{
    int year, month, day_of_month;

    return read_digits(at, 4, 4, &year) && skip_one_of(at, "-") && read_digits(at, 1, 2, &month) &&
           skip_one_of(at, "-") && read_digits(at, 1, 2, &day_of_month) &&
           set_day(day, year, month, day_of_month) && parse_clock(at, day, milliseconds);
}

static spark_status parse_moment(const char *text, enum day_edge edge, const char *timezone,
                                 int64_t *time, struct error *error)
{
    icaltimezone *zone = NULL;
    struct tm day = {0};
    const char *rest = strchr(text, ':') ? text : "";
    int milliseconds = 0;
    int offset = 0;

    if (!*rest) {
        TRY(parse_day(text, &day, error));
        day.tm_mday += edge == DAY_END;
    } else if (!parse_time(&rest, &day, &milliseconds) || (*rest && !parse_offset(rest, &offset))) {
        return bad_date(text, error);
    }
    if (!*rest && !is_blank(timezone))
        TRY(find_zone(timezone, &zone, error));

    time_t seconds = *rest ? timegm(&day) - offset : local_to_utc(zone, timegm(&day));
    *time = (int64_t)seconds * 1000 + milliseconds;
    return SPARK_OK;
}

spark_status date_parse(const char *text, enum day_edge edge, const char *timezone, int64_t now,
                        int64_t *time, struct error *error)
{
    if (*text != '+' && *text != '-')
        return parse_moment(text, edge, timezone, time, error);
    /* An end that was meant to be months away would come in minutes. */
    if (*text == '+' && text[strlen(text) - 1] == 'm')
        return fail(error, BAD_VALUE,
                    "bad date '%s': 'm' could be minutes or months; give +30min, +90d or +12w",
                    text);
    return parse_distance(text, now, time) && *time > 0 ? SPARK_OK : bad_date(text, error);
}

spark_status date_check_unique(const char *text, const char *timezone, struct error *error)
{
    icaltimezone *zone = NULL;
    struct tm day = {0};
    const char *rest = text;
    int milliseconds = 0;

    if (!parse_time(&rest, &day, &milliseconds) || *rest)
        return SPARK_OK;
    if (!is_blank(timezone))
        TRY(find_zone(timezone, &zone, error));

    time_t local = timegm(&day);
    time_t before = offset_at(zone, local - SECONDS_PER_DAY);
    time_t after = offset_at(zone, local + SECONDS_PER_DAY);
    bool is_before = offset_at(zone, local - before) == before;
    bool is_after = offset_at(zone, local - after) == after;
    if (before == after || is_before != is_after)
        return SPARK_OK;
    return fail(
        error, BAD_VALUE,
        "bad date '%s': the clocks change then, so %s; give another, or add an offset as in +01:00",
        text, is_before ? "that time comes twice" : "there is no such time");
}

const char *date_format(int64_t time, char out[DATE_TEXT_SIZE])
{
    time_t seconds = (time_t)(time / 1000);
    struct tm parts;

    if (!gmtime_r(&seconds, &parts) || !strftime(out, DATE_TEXT_SIZE, "%FT%TZ", &parts))
        out[0] = '\0';
    return out;
}

/* Gives the end of the time that was appended, or NULL if the word is none, or a file's name. */
static const char *add_local_time(const char *word, const char *timezone, struct buffer *out)
{
    icaltimezone *zone = NULL;
    struct error unused;
    struct tm parts = {0};
    char text[DATE_TEXT_SIZE];
    int milliseconds = 0;

    if (!parse_time(&word, &parts, &milliseconds) || *word++ != 'Z' || !strchr(" ,;:)", *word) ||
        (!is_blank(timezone) && find_zone(timezone, &zone, &unused) != SPARK_OK))
        return NULL;

    time_t moment = timegm(&parts);
    moment += offset_at(zone, moment);
    if (!gmtime_r(&moment, &parts) ||
        !strftime(text, sizeof(text), parts.tm_min || parts.tm_sec ? "%F %T" : "%F %R", &parts))
        return NULL;
    buffer_add(out, text);
    return word;
}

void dates_localise(const char *text, const char *timezone, struct buffer *out)
{
    for (const char *at = text; *at;) {
        const char *end =
            at == text || strchr(" ,=(", at[-1]) ? add_local_time(at, timezone, out) : NULL;
        if (!end)
            buffer_add_char(out, *at);
        at = end ? end : at + 1;
    }
}

spark_status timezone_check(const char *name, struct error *error)
{
    icaltimezone *zone;

    return find_zone(name, &zone, error);
}
