/* db check: are the state's files sound, and do the records make sense? No host is asked. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/options.h"
#include "remote/keys.h"
#include "report/audit/verify.h"
#include "report/commands.h"
#include "store/change.h"
#include "store/counters.h"
#include "store/open.h"
#include "store/stale.h"

enum {
    KEY_LIMIT = 1 << 16
};

#define ALL_GIDS                                                                                   \
    "SELECT name, reader_gid AS gid FROM exports UNION ALL SELECT name, writer_gid FROM exports"
#define ALL_PROJECTS                                                                               \
    "SELECT login AS name, project_id FROM users UNION ALL SELECT name, project_id FROM exports"

/* Each row of a query is a finding. */
static const struct rule {
    const char *check;
    const char *query;
} rules[] = {
    {"references",
     "SELECT format('a row of %s refers to one of %s that is gone', \"table\", parent)"
     " FROM pragma_foreign_key_check"},
    {"references", "SELECT 'the lab''s own row is gone' WHERE NOT EXISTS (SELECT 1 FROM lab)"},
    {"ids", "SELECT format('the counter %s is gone', column1) FROM (VALUES ('id'), ('project'),"
            " ('ganesha'), ('login_group')) WHERE column1 NOT IN (SELECT name FROM counters)"},
    {"ids", "SELECT format('the gid %d of %s would be given out again', gid, name)"
            " FROM (" ALL_GIDS ") WHERE gid > " HIGHEST("id")},
    {"ids", "SELECT format('%d is the uid of %s and a gid of %s', uid, login, e.name)"
            " FROM (" ALL_GIDS ") e JOIN users ON uid = e.gid"},
    {"ids", "SELECT format('the project id %d of %s would be given out again', project_id, name)"
            " FROM (" ALL_PROJECTS ") WHERE project_id > " HIGHEST("project")},
    {"ids", "SELECT format('%s share the project id %d', group_concat(name, ' and '), project_id)"
            " FROM (" ALL_PROJECTS ") GROUP BY project_id HAVING count(*) > 1"},
    {"ids", "SELECT format('the Ganesha id %d of %s would be given out again', number, path)"
            " FROM ganesha_ids WHERE number > " HIGHEST("ganesha")},
    {"states", "SELECT login || ' has no state' FROM current_users WHERE state IS NULL"},
    {"states", "SELECT name || ' has no state' FROM current_nodes WHERE state IS NULL"},
    {"states",
     "SELECT format('%s is %s, but the home is archived', login, state) FROM current_users"
     " JOIN archives ON user_id = id WHERE state NOT IN ('archived', 'purged')"},
    {"states", "SELECT name || ' is at a generation that the records have not reached' FROM hosts"
               " WHERE max(wanted_generation, applied_generation) > (SELECT generation FROM lab)"},
};

static spark_status apply_rule(struct verification *run, const struct rule *rule)
{
    AUTO(rows, rows);

    TRY(db_query(run->lab, &rows, rule->query));
    while (rows_next(&rows))
        TRY(add_finding(run, rule->check, "%s", rows_text(&rows, 0)));
    return rows.status;
}

static spark_status check_file(struct verification *run, const char *name, const char *pragma)
{
    AUTO_STRINGS(faults);

    if (db_strings(run->lab, &faults, pragma) != SPARK_OK)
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
    return check_file(run, STATE_PASSWORDS, "PRAGMA secrets.integrity_check");
}

/* Nothing is wrong with these, but they wait for the administrator. */
static spark_status warn_of_unfinished_work(spark_lab *lab)
{
    AUTO_BUFFER(doubt);
    AUTO_STRINGS(texts);

    TRY(stale_describe(lab, &doubt));
    if (doubt.length)
        lab_warn(lab, "%s", buffer_text(&doubt));
    TRY(db_strings(
        lab, &texts,
        "SELECT format('`sparklab user %s` has not finished with %s', step, login) FROM"
        " (SELECT login, CASE WHEN copy_on THEN 'move' WHEN phase = 'packed' THEN 'archive'"
        " WHEN phase = 'purging' THEN 'purge' END AS step"
        " FROM users LEFT JOIN archives ON user_id = id) WHERE step IS NOT NULL"));
    EACH (text, &texts)
        lab_warn(lab, "%s", *text);
    return SPARK_OK;
}

static spark_status run_checks(struct verification *run, bool has_events)
{
    TRY(snapshot_begin(run->lab));
    TRY(check_file(run, STATE_RECORDS, "PRAGMA main.integrity_check"));
    if (has_events)
        TRY(check_file(run, STATE_EVENTS, "PRAGMA trail.quick_check"));
    TRY(check_secrets(run));
    TRY(verify_schema(run, has_events));
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
        TRY(apply_rule(run, &rules[i]));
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
    return lab_fail(lab, SPARK_MISMATCH,
                    "the state in %s is not sound (findings: %" PRId64 "); `sparklab db restore`"
                    " replaces it with a backup, and keeps it as it is",
                    lab_setting(lab, "lab.state_dir"), run.finding_count);
}
