/* db check: are the state's files sound, and do the records make sense? No host is asked. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "remote/keys.h"
#include "report/audit/audit.h"
#include "store/audit.sql.h"
#include "store/change.h"
#include "store/open.h"
#include "store/recovery.sql.h"
#include "store/stale.h"

enum {
    KEY_LIMIT = 1 << 16
};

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
    return verify_file(run, STATE_PASSWORDS, db_check_passwords_file);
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

static spark_status run_checks(struct verification *run)
{
    AUTO(breach_rows, breaches);

    run->has_events = events_attach(run->lab, false) == SPARK_OK;
    if (!run->has_events)
        TRY(add_finding(run, "file", "%s: %s", STATE_EVENTS, run->lab->error.message));
    TRY(read_transaction_begin(run->lab));
    TRY(verify_file(run, STATE_RECORDS, db_records_integrity));
    if (run->has_events)
        TRY(verify_file(run, STATE_EVENTS, db_check_events_file));
    TRY(check_secrets(run));
    TRY(verify_schema(run));
    TRY(db_check_records(run->lab, &breaches));
    EACH (breach, &breaches)
        TRY(add_finding(run, breach->kind, "%s", breach->detail));
    return warn_of_unfinished_work(run->lab);
}

spark_status cmd_db_check(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *findings = json_array();
    struct verification run = {lab, .findings = findings};
    AUTO_BUFFER(path);

    TRY(lab_load_settings(lab));
    TRY(lab_state_path(lab, STATE_RECORDS, &path));

    /* Records that are there and cannot be opened are a finding. */
    spark_status status = lab_open(lab);
    if (status == SPARK_FAILED && access(path.data, R_OK) == 0)
        status = add_finding(&run, "file", "%s", lab->error.message);
    else if (status == SPARK_OK && (status = run_checks(&run)) == SPARK_FAILED)
        status = add_finding(&run, "file", CANNOT_GO_ON, lab->error.message);
    TRY(status);

    json_auto_t *answer = json_pack("{sb sO}", "ok", !run.finding_count, "findings", run.findings);
    TRY(json_give(answer, &request->answer, &lab->error));
    if (!run.finding_count)
        return SPARK_OK;
    return lab_fail(lab, CHECK_FAILED,
                    "the state in %s is not sound (findings: %" PRId64 "); `sparklab db restore`"
                    " replaces it with a backup, and keeps it as it is",
                    lab_setting(lab, "lab.state_dir"), run.finding_count);
}
