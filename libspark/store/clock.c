#include "store/clock.h"

#include "base/date.h"

#define MS_PER_HOUR (MS_PER_DAY / 24)
#define SET_CLOCK "set it by NTP"

enum {
    /* With no host to ask, a lab may still have stood for a summer. */
    DAYS_WITHOUT_HOSTS = 180
};

/* A finding is about the clock as it was then, and ends when that is set. */
static bool is_checked(const spark_lab *lab)
{
    return llabs(date_now() - lab->clock.checked_at) < MS_PER_HOUR;
}

int64_t clock_now(const spark_lab *lab)
{
    return date_now() - (is_checked(lab) ? lab->clock.lead : 0);
}

spark_status clock_read(spark_lab *lab)
{
    return db_integer(lab, &lab->now, "SELECT max(clock, ?) FROM lab", clock_now(lab));
}

static spark_status check_step(spark_lab *lab, int64_t last, int64_t now)
{
    struct error *fault = &lab->clock.fault;
    char dates[2][DATE_TEXT_SIZE];
    int64_t has_hosts;
    int64_t told = 0;

    TRY(db_integer(lab, &has_hosts,
                   "SELECT 1 FROM hosts WHERE enrolled_at AND removed_at IS NULL"));
    if (has_hosts)
        TRY(hosts_tell_time(lab, now - MS_PER_HOUR, &told));
    else if (lab->asked.yes || now - last < DAYS_WITHOUT_HOSTS * MS_PER_DAY)
        return SPARK_OK;
    /* Kept, so that a lab in which nothing happens asks only once a day. */
    if (told >= now - MS_PER_HOUR)
        return lab->asked.dry_run ? SPARK_OK
                                  : db_run(lab, "UPDATE lab SET clock = max(clock, ?)", now - 1);
    lab->clock.lead = now - (told > last ? told : last);
    if (told)
        error_set(fault, WRONG_CLOCK,
                  "this machine's clock says %s, and the hosts' say %s; " SET_CLOCK,
                  date_format(now, dates[0]), date_format(told, dates[1]));
    else
        error_set(fault, WRONG_CLOCK,
                  "this machine's clock says %s, and no host confirms that so long has passed since"
                  " %s; end dates wait until %s",
                  date_format(now, dates[0]), date_format(last, dates[1]),
                  has_hosts ? "one answers" : "it is set, or --yes says that it is right");
    return SPARK_OK;
}

static spark_status check(spark_lab *lab)
{
    char dates[2][DATE_TEXT_SIZE];
    int64_t now = date_now();
    int64_t last;

    if (is_checked(lab) || !lab->writable || change_is_open(lab))
        return SPARK_OK;
    memset(&lab->clock, 0, sizeof(lab->clock));
    TRY(db_integer(lab, &last, "SELECT clock FROM lab"));
    if (last && now - last > MS_PER_DAY)
        TRY(check_step(lab, last, now));
    else if (last - now > MS_PER_HOUR)
        error_set(&lab->clock.fault, WRONG_CLOCK,
                  "this machine's clock says %s, and the records have reached %s, so end dates"
                  " wait; " SET_CLOCK,
                  date_format(now, dates[0]), date_format(last, dates[1]));
    lab->clock.checked_at = now;
    return SPARK_OK;
}

spark_status clock_confirm(spark_lab *lab)
{
    bool was_checked = is_checked(lab);

    TRY(check(lab));
    if (!was_checked && is_checked(lab) && *lab->clock.fault.message)
        lab_warn(lab, "%s", lab->clock.fault.message);
    return SPARK_OK;
}

spark_status clock_require(spark_lab *lab)
{
    TRY(check(lab));
    if (is_checked(lab) && *lab->clock.fault.message)
        return lab_fail(lab, SPARK_REFUSED, "%s", lab->clock.fault.message);
    return SPARK_OK;
}
