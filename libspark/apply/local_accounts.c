/* The accounts that a host has of its own. */
#include "base/digest.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "base/text.h"
#include "plan/accounts.h"
#include "store/change.h"

/* Adds "LOGIN UID PRIVILEGED" to the table `seen`. */
static spark_status take_account(spark_lab *lab, const char *line)
{
    AUTO_STRINGS(fields);
    struct error ignored;
    int64_t uid = -1;

    TRY(strings_split(&fields, line, " ", &lab->error));
    if (fields.count != 3)
        return SPARK_OK;
    if (parse_number("uid", fields.items[1], 0, UINT32_MAX, &uid, &ignored) != SPARK_OK)
        uid = -1;
    /* A name that could not stand in a host's files still counts, but is never admitted. */
    bool is_plain = check_account_name(fields.items[0], &ignored) == SPARK_OK;
    return db_run(lab,
                  "INSERT OR IGNORE INTO temp.seen VALUES (substr(?, 1, 64), nullif(?, -1), ?, ?)",
                  fields.items[0], uid, streq(fields.items[2], "1"), is_plain);
}

/* Each line is "NAME GID". */
static spark_status record_groups(spark_lab *lab, int64_t host_id, const strings *lines)
{
    TRY(db_run(lab, "DELETE FROM host_groups WHERE host_id = ?", host_id));
    EACH (line, lines) {
        const char *space = strrchr(*line, ' ');
        int64_t gid;
        if (parse_reported_numbers(space ? space + 1 : NULL, &gid, 1))
            TRY(db_run(
                lab,
                "INSERT INTO host_groups (host_id, name, gid) VALUES (?, substr(?, 1, min(?, 64)), ?)"
                " ON CONFLICT DO UPDATE SET is_private = 1",
                host_id, *line, (int64_t)(space - *line), gid));
    }
    return SPARK_OK;
}

spark_status record_host_accounts(spark_lab *lab, int64_t host_id, const struct reply *reply,
                                  bool admit, bool *changed)
{
    AUTO_BUFFER(all);
    AUTO_STRINGS(groups);
    char digest[DIGEST_TEXT_SIZE];
    int64_t differs;

    if (!reply->ended || !reply->accounts.count)
        return SPARK_OK;
    TRY(reply_facts(reply, "group", &groups, &lab->error));
    strings_join(&reply->accounts, "\n", &all);
    EACH (group, &groups)
        buffer_printf(&all, "\n%s", *group);
    TRY(digest_buffer(&all, digest, &lab->error));
    TRY(db_integer(
        lab, &differs,
        "UPDATE hosts SET accounts_digest = ?2 WHERE id = ?1 AND accounts_digest IS NOT ?2 RETURNING 1",
        host_id, digest));
    if (!differs && !admit)
        return SPARK_OK;
    *changed = true;
    TRY(record_groups(lab, host_id, &groups));
    TRY(sql_script(
        lab, "CREATE TEMP TABLE IF NOT EXISTS seen (login PRIMARY KEY, uid, privileged, plain);"
             "DELETE FROM temp.seen"));
    EACH (account, &reply->accounts)
        TRY(take_account(lab, *account));
    TRY(db_run(lab,
               "DELETE FROM host_accounts AS a WHERE host_id = ? AND NOT EXISTS"
               " (SELECT 1 FROM temp.seen WHERE login = a.login AND uid IS a.uid)",
               host_id));
    return db_run(
        lab,
        "INSERT INTO host_accounts (host_id, login, uid, privileged, admitted)"
        " SELECT ?1, login, uid, privileged, ?2 AND plain AND ifnull(uid, 0) >= 1000 AND uid != 65534"
        " FROM temp.seen WHERE true ON CONFLICT DO UPDATE"
        " SET privileged = excluded.privileged, admitted = admitted OR excluded.admitted",
        host_id, admit);
}

/* Each row has a list of hosts and what holds for them. */
static spark_status describe_rows(spark_lab *lab, const char *query, strings *sentences)
{
    AUTO(rows, rows);

    TRY(db_query(lab, &rows, query));
    while (rows_next(&rows)) {
        AUTO_STRINGS(names);
        AUTO_BUFFER(folded);
        TRY(strings_split(&names, rows_text(&rows, 0), ",", &lab->error));
        hostlist_fold(&names, &folded);
        TRY(strings_addf(sentences, &lab->error, "%s: %s", buffer_text(&folded),
                         rows_text(&rows, 1)));
    }
    return rows.status;
}

spark_status describe_host_accounts(spark_lab *lab, strings *sentences)
{
    TRY(describe_rows(
        lab,
        "SELECT group_concat(host), format('the user %s (uid %d) is left off, since the local account %s has uid %d;"
        " remove or change that account, or give the user another login with `sparklab user set %s --login NEW`',"
        " login, uid, local_login, local_uid, login) FROM account_clashes"
        " GROUP BY login, local_login, local_uid",
        sentences));
    /* Only the directory can change these gids. identity/check-account.sh turns them away. */
    TRY(describe_rows(
        lab,
        "SELECT group_concat(host), format('people of the directory with the gid %d cannot log in, since it is that"
        " of the local account %s; give that group another with `groupmod -g` and `chgrp -R`', gid, local_name)"
        " FROM (SELECT DISTINCT host, gid, local_name FROM gid_clashes"
        " WHERE directory_id IS NOT NULL AND kind = 'node' AND is_private) GROUP BY gid, local_name",
        sentences));
    return describe_rows(
        lab,
        "SELECT group_concat(name), format('not shared, since the local accounts %s could reach other people''s files;"
        " take their privileges away, or trust them with `sparklab node set HOSTS --accept-admins`', logins)"
        " FROM (SELECT name, group_concat(login, ', ') AS logins FROM unaccepted_accounts"
        " JOIN hosts ON id = host_id GROUP BY host_id) GROUP BY logins",
        sentences);
}

spark_status warn_of_host_accounts(spark_lab *lab)
{
    AUTO_STRINGS(sentences);

    TRY(describe_host_accounts(lab, &sentences));
    EACH (sentence, &sentences)
        lab_warn(lab, "%s", *sentence);
    return SPARK_OK;
}
