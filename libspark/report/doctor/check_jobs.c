/* Checks that a server's snapshots, backups and deadlines have happened. */
#include "apply/job_results.h"
#include "base/date.h"
#include "report/doctor/doctor.h"
#include "store/job_results.sql.h"

static void mark_job(const struct check *check, const struct job_state_row *row, const char *fix)
{
    const char *title = job_title(row->job);
    char date[DATE_TEXT_SIZE];
    AUTO_BUFFER(last);

    if (row->good_at)
        buffer_printf(&last, "the last good %s was at %s", title, date_format(row->good_at, date));
    else
        buffer_printf(&last, "there has been no good %s yet", title);
    if (streq(row->state, "failed"))
        mark_fail(check, fix, "%s; the last try failed: %s", buffer_text(&last), row->problems);
    else if (streq(row->state, "late"))
        mark_fail(check, fix, "%s, and one is overdue", buffer_text(&last));
    else if (streq(row->state, "gave-way"))
        mark_warn(check, "add room, or lower snapshot.hours, snapshot.days and snapshot.months",
                  "at %s, %s", date_format(row->tried_at, date), row->notes);
    else if (!streq(row->state, "off"))
        mark_ok(check, "%s", buffer_text(&last));
    else if (streq(row->job, "snapshot"))
        mark_skip(check, "snapshot.kinds is none");
    else if (streq(row->job, "backup"))
        mark_warn(check, "run `sparklab backup set`",
                  "the lab has no backup, so its files would be lost with this server");
}

static void check_jobs(const struct check *check, const char *job, const char *other,
                       const char *fix)
{
    AUTO(job_state_rows, rows);
    bool is_found = false;

    if (!doctor_try(check, db_job_states(check->lab, check->facts->host->id, &rows)))
        return;
    EACH (row, &rows) {
        if (!streq(row->job, job) && !streq(row->job, other))
            continue;
        mark_job(check, row, fix);
        is_found = true;
    }
    if (!is_found)
        mark_skip(check, "none has been due lately");
}

void check_snapshots(const struct check *check)
{
    check_jobs(
        check, "snapshot", "room",
        "run `sparklab snapshot take`, and see `systemctl status sparklab-snapshot.timer` there");
}

void check_backup(const struct check *check)
{
    check_jobs(check, "backup", "check", "run `sparklab backup run` and `sparklab backup check`");
}

void check_deadlines(const struct check *check)
{
    check_jobs(check, "deadline", NULL, "see `sparklab deadline list`");
}
