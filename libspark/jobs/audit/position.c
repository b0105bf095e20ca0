/* The kinds of log, the times of their lines, and places in them. */
#include <inttypes.h>
#include <time.h>

#include "jobs/audit/page.h"

enum {
    SECONDS_PER_DAY = 24 * 60 * 60
};

const char *const log_names[LOG_COUNT] = {"log", "ganesha", "trace"};

static int64_t seconds_of_local(const struct host_clock *clock, struct tm parts)
{
    int64_t local = timegm(&parts);
    int64_t offset = 0;

    EACH (change, clock)
        if (change->since <= local)
            offset = change->offset;
    return local - offset;
}

/* The old format has no year: it is the last one that does not put the line in the future. */
static int64_t time_without_year(const struct host_clock *clock, struct tm parts)
{
    struct tm today;

    if (!gmtime_r(&(time_t){clock->now}, &today))
        return 0;
    parts.tm_year = today.tm_year + 1;
    while (parts.tm_year >= today.tm_year &&
           seconds_of_local(clock, parts) >= clock->now + SECONDS_PER_DAY)
        parts.tm_year--;
    return 1000 * seconds_of_local(clock, parts);
}

static int64_t syslog_time(const struct host_clock *clock, const char *line, const char **rest)
{
    struct tm parts = {0}, zone = {0};
    const char *at = strptime(line, "%Y-%m-%dT%H:%M:%S", &parts);
    int64_t fraction = 0;

    if (!at)
        return (*rest = strptime(line, "%b %d %H:%M:%S", &parts)) ? time_without_year(clock, parts)
                                                                  : 0;
    at += *at == '.';
    for (int64_t unit = 100; *at >= '0' && *at <= '9'; at++, unit /= 10)
        fraction += unit * (*at - '0');
    *rest = strptime(at, "%z", &zone);
    return *rest ? 1000 * ((int64_t)timegm(&parts) - zone.tm_gmtoff) + fraction : 0;
}

static int64_t ganesha_time(const struct host_clock *clock, const char *line, const char **rest)
{
    struct tm parts = {0};

    *rest = strptime(line, "%d/%m/%Y %H:%M:%S", &parts);
    return *rest ? 1000 * seconds_of_local(clock, parts) : 0;
}

static int64_t spool_time(const struct host_clock *clock __attribute__((unused)), const char *line,
                          const char **rest)
{
    line += *line == '#';
    *rest = line + strspn(line, "0123456789");
    return **rest == ' ' && *rest > line && *rest - line <= 18 ? strtoll(line, NULL, 10) : 0;
}

#define LOSS " no longer goes back to the last collection"

const struct log_kind journal_kind = {"journal", "the journal" LOSS, NULL};
const struct log_kind syslog_kind = {"syslog", "the log" LOSS, syslog_time};
const struct log_kind ganesha_kind = {"ganesha", "Ganesha's log" LOSS, ganesha_time};
const struct log_kind spool_kind = {"trace", "the spool" LOSS "; see audit.spool_megabytes",
                                    spool_time};

/* The text is "KIND,TIME,NAME[,OFFSET][ FLAGS]". */
struct position position_parse(struct plan *plan, const struct log_kind *kind, const char *text,
                               int64_t start)
{
    struct pieces words = plan_words(plan, text ? text : "", " ");
    struct pieces parts = plan_columns(plan, piece_at(words, 0), ',');
    const char *flags = piece_at(words, 1);
    int64_t time = reported_number(piece_at(parts, 1));
    int64_t offset = reported_number(piece_at(parts, 3));
    bool has_place = streq(piece_at(parts, 0), kind->name) && *piece_at(parts, 2) &&
                     (kind == &journal_kind || offset > 0);

    if (!has_place)
        return (struct position){time < 0 ? start : time, .skips = true, .is_lost = words.count};
    return (struct position){time < 0 ? start : time, piece_at(parts, 2), offset,
                             strchr(flags, 's'),      strchr(flags, 'l'), strchr(flags, 'r')};
}

const char *position_text(struct plan *plan, const struct log_kind *kind,
                          const struct position *position)
{
    const char *flags = plan_text(plan, "%s%s%s", position->skips ? "s" : "",
                                  position->is_lost ? "l" : "", position->sudo_refused ? "r" : "");
    const char *offset =
        kind == &journal_kind ? "" : plan_text(plan, ",%" PRId64, position->offset);

    return plan_text(plan, "%s,%" PRId64 ",%s%s%s%s", kind->name, position->time, position->name,
                     offset, *flags ? " " : "", flags);
}
