#include "import/typed_date.h"

#include <stdio.h>
#include <strings.h>

#include "base/vector.h"
#include "import/heading.h"

struct part {
    long value; /* 0 when it is neither a number nor a month */
    bool is_year;
    bool is_month;
};

static struct part read_part(const char *text)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    size_t digits = strspn(text, "0123456789");

    if (digits && digits <= 4 && (!text[digits] || word_matches(text + digits, "st nd rd th")))
        return (struct part){.value = strtol(text, NULL, 10), .is_year = digits == 4};
    for (size_t i = 0; i < ARRAY_SIZE(months); i++)
        if (strlen(text) >= 3 && strncasecmp(months[i], text, strlen(text)) == 0)
            return (struct part){.value = (long)i + 1, .is_month = true};
    return (struct part){0};
}

spark_status typed_date_parse(const char *text, enum day_edge edge, const char *timezone,
                              int64_t now, int64_t *time, struct error *error)
{
    AUTO_STRINGS(words);
    struct part parts[3] = {0};
    char day[DATE_TEXT_SIZE];

    TRY(strings_split(&words, text, " ,./-", error));
    for (size_t i = 0; words.count == ARRAY_SIZE(parts) && i < words.count; i++)
        parts[i] = read_part(words.items[i]);
    if (!parts[0].value || !parts[1].value || !parts[2].value ||
        parts[0].is_year == parts[2].is_year)
        return date_parse(text, edge, timezone, now, time, error);

    bool year_first = parts[0].is_year;
    struct part a = parts[year_first];
    struct part b = parts[year_first + 1];
    bool day_first =
        b.is_month || (!year_first && !a.is_month && (strchr(text, '.') || a.value > 12));
    if (!year_first && !day_first && !a.is_month && b.value <= 12 && a.value != b.value)
        return fail(error, SPARK_INVALID,
                    "the date '%s' could have its day or its month first; write it as 2027-03-19",
                    text);
    (void)snprintf(day, sizeof(day), "%04d-%02d-%02d", (int)parts[year_first ? 0 : 2].value,
                   (int)(day_first ? b : a).value, (int)(day_first ? a : b).value);
    return date_parse(day, edge, timezone, now, time, error);
}
