/* db check: are the state's files sound, and do the records make sense? No host is asked. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "remote/keys.h"
#include "report/audit/verify.h"
#include "report/commands.h"
#include "store/audit.sql.h"
#include "store/change.h"
#include "store/open.h"
#include "store/recovery.sql.h"
#include "store/stale.h"

enum {
    KEY_LIMIT = 1 << 16
};

static spark_status check_records(struct verification *run)
{
    AUTO(rows, rows);
    struct breach_row breach;

    TRY(db_check_records(run->lab, &rows));
    while (breach_row_next(&rows, &breach))
        TRY(add_finding(run, breach.kind, "%s", breach.detail));
    return rows.status;
}

static spark_status check_file(struct verification *run, const char *name,
                               spark_status (*check)(spark_lab *, strings *))
{
    AUTO_STRINGS(faults);

    if (check(run->lab, &faults) != SPARK_OK)
        return add_finding(run, "file", "%s: %s", name, run->lab->error.message);
    EACH (fault, &faults)
        if (!streq(*fault, "ok"))
            TRY(add_finding(run, "file", "%s: %s", name, *fault));
    return SPARK_OK;
}

static spark_status check_private(struct verification *run, const char *name)
{
    AUTO_BUFFER(path);
    struct stat about;

    TRY(lab_state_path(run->lab, name, &path));
    if (stat(path.data, &about) != 0)
        return add_finding(run, "secrets", "%s: %s", path.data, strerror(errno));
    if (about.st_mode & 077)
        return add_finding(run, "secrets", "%s has the mode %03o, which lets others in", path.data,
                           about.st_mode & 0777);
    return SPARK_OK;
}

static spark_status check_secrets(struct verification *run)
{
    static const char *const private[] = {STATE_SECRETS, STATE_PASSWORDS, STATE_SSH_KEY};
    spark_lab *lab = run->lab;
    AUTO_BUFFER(path);
    AUTO_BUFFER(key);
    AUTO_BUFFER(fingerprint);

    if (!lab->writable) {
        lab_note(lab, "the secrets are not checked, since you may not read them");
        return SPARK_OK;
    }
    for (size_t i = 0; i < ARRAY_SIZE(private); i++)
        TRY(check_private(run, private[i]));
    TRY(lab_state_path(lab, STATE_SSH_KEY ".pub", &path));
    if (file_read(path.data, KEY_LIMIT, &key, &lab->error) != SPARK_OK ||
        ssh_key_fingerprint(buffer_text(&key), &fingerprint, &lab->error) != SPARK_OK)
        TRY(add_finding(run, "secrets", "sparklab's public key: %s", lab->error.message));
    return check_file(run, STATE_PASSWORDS, db_check_passwords_file);
}

/* Nothing is wrong with these, but they wait for the administrator. */
static spark_status warn_of_unfinished_work(spark_lab *lab)
{
    AUTO_BUFFER(stale);
    AUTO(unfinished_home_rows, homes);

    TRY(stale_describe(lab, &stale));
    if (stale.length)
        lab_warn(lab, "%s", buffer_text(&stale));
    TRY(db_check_unfinished_homes(lab, &homes));
    EACH (home, &homes)
        lab_warn(lab, "`sparklab user %s` has not finished with %s", home->step, home->login);
    return SPARK_OK;
}

static spark_status run_checks(struct verification *run, bool has_events)
{
    TRY(snapshot_begin(run->lab));
    TRY(check_file(run, STATE_RECORDS, db_records_integrity));
    if (has_events)
        TRY(check_file(run, STATE_EVENTS, db_check_events_file));
    TRY(check_secrets(run));
    TRY(verify_schema(run, has_events));
    TRY(check_records(run));
    return warn_of_unfinished_work(run->lab);
}

static spark_status check_open_lab(struct verification *run)
{
    spark_lab *lab = run->lab;
    bool has_events = events_attach(lab, false) == SPARK_OK;

    if (!has_events)
        TRY(add_finding(run, "file", "%s: %s", STATE_EVENTS, lab->error.message));

    spark_status status = run_checks(run, has_events);
    if (status == SPARK_FAILED)
        status = add_finding(run, "file", "the check could not go on: %s", lab->error.message);
    return has_events ? events_detach(lab, status) : snapshot_end(lab, status);
}

spark_status cmd_db_check(spark_lab *lab, struct spark_request *request)
{
    CLEANUP(verification_free) struct verification run = {.lab = lab};
    AUTO_BUFFER(path);

    TRY(lab_load_settings(lab));
    TRY(lab_state_path(lab, STATE_RECORDS, &path));

    /* Records that are there and cannot be opened are a finding. */
    spark_status status = lab_open(lab);
    if (status == SPARK_FAILED && access(path.data, R_OK) == 0)
        status = add_finding(&run, "file", "%s", lab->error.message);
    else if (status == SPARK_OK)
        status = check_open_lab(&run);
    TRY(status);

    json_auto_t *answer = json_pack("{sb so}", "ok", !run.finding_count, "findings",
                                    run.findings ? TAKE(run.findings) : json_array());
    TRY(json_give(answer, &request->answer, &lab->error));
    if (!run.finding_count)
        return SPARK_OK;
    return lab_fail(lab, CHECK_FAILED,
                    "the state in %s is not sound (findings: %" PRId64 "); `sparklab db restore`"
                    " replaces it with a backup, and keeps it as it is",
                    lab_setting(lab, "lab.state_dir"), run.finding_count);
}
