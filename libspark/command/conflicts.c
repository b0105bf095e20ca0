#include "command/conflicts.h"

#include "command/command.h"
#include "store/common.h"

#define CONFLICT_NAME "login, 'the ' || kind || ' conflict'"

spark_status conflict_record(spark_lab *lab, const struct person *person, const char *kind,
                             int64_t user_id, struct buffer *sentence)
{
    int64_t was_known;

    TRY(db_integer(
        lab, &was_known,
        "UPDATE conflicts SET seen_at = now(), name = ?6 WHERE directory_id = ?1 AND kind = ?2"
        " AND user_id IS nullif(?3, 0) AND login = ?4 AND uid = ?5 RETURNING 1",
        person->id, kind, user_id, person->login, person->uid, person->name));
    if (!was_known) {
        TRY(db_run(lab,
                   "REPLACE INTO conflicts VALUES (?, ?, nullif(?, 0), ?, ?, ?, now(), now(), 0)",
                   person->id, kind, user_id, person->login, person->uid, person->name));
        TRY(db_record(
            lab, "conflict.open",
            "SELECT login, text FROM described_conflicts WHERE directory_id = ? AND kind = ?",
            person->id, kind));
    }
    return db_text(
        lab, sentence,
        "SELECT text || coalesce('; `sparklab user resolve ' || user_login || '` shows the ways out', '')"
        " FROM described_conflicts WHERE directory_id = ? AND kind = ?",
        person->id, kind);
}

spark_status conflict_warn(spark_lab *lab, const struct person *person,
                           const struct buffer *sentence)
{
    int64_t is_open;

    TRY(db_integer(lab, &is_open, "SELECT 1 FROM current_conflicts WHERE directory_id = ?",
                   person->id));
    if (is_open)
        lab_warn(lab, "%s", buffer_text(sentence));
    return SPARK_OK;
}

spark_status conflicts_end(spark_lab *lab, const char *directory_id, const char *kept,
                           const char *also_kept)
{
    return db_record(
        lab, "conflict.end",
        "DELETE FROM conflicts WHERE directory_id = ? AND kind NOT IN (?, ?) RETURNING " CONFLICT_NAME,
        directory_id, kept, also_kept);
}

spark_status conflicts_end_unseen(spark_lab *lab)
{
    return db_record(
        lab, "conflict.end",
        "DELETE FROM conflicts WHERE seen_at < now() AND NOT accepted RETURNING " CONFLICT_NAME);
}

spark_status cmd_directory_conflicts(spark_lab *lab, struct spark_request *request)
{
    return db_give_list(lab, &request->answer,
                        "SELECT kind, user_login AS user, user_uid, login AS directory_login,"
                        " uid AS directory_uid, name AS directory_name, directory_id,"
                        " found_at AS \"since@\", accepted AS \"accepted?\", text AS detail"
                        " FROM described_conflicts ORDER BY accepted, login, kind");
}
