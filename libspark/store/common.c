#include "store/common.h"

spark_status record_set_security(spark_lab *lab, const struct record *record, const char *security)
{
    AUTO_BUFFER(keep);

    buffer_printf(&keep,
                  "INSERT OR IGNORE INTO former_security SELECT ?1, id, security, now() FROM %s"
                  " WHERE id = ?2 AND security IS NOT ?3",
                  record->table);
    TRY(buffer_check(&keep, &lab->error));
    TRY(db_run(lab, buffer_text(&keep), record->table, record->id, security));
    return record_set(lab, record, "security", security);
}

spark_status fail_if_statement(spark_lab *lab, spark_status status,
                               const struct sql_value *statement)
{
    AUTO(rows, rows);

    TRY(sql_query(lab, &rows, statement));
    while (rows_next(&rows))
        if (rows_text(&rows, 0))
            return lab_fail(lab, status, "%s", rows_text(&rows, 0));
    return rows.status;
}

spark_status find_removed_host(spark_lab *lab, const char *kind, const char *name, integers *ids)
{
    return db_integers(
        lab, ids,
        "SELECT id FROM hosts WHERE id = (SELECT max(id) FROM hosts WHERE kind = ? AND name = ?)"
        " AND removed_at IS NOT NULL",
        kind, name);
}

spark_status clean_host_at_commit(spark_lab *lab, int64_t id)
{
    /* The machine may be back in the lab under another name. */
    return db_integers(
        lab, &lab->effects.hosts_to_clean,
        "SELECT id FROM hosts h WHERE id = ? AND enrolled_at AND cleaned_at IS NULL AND NOT EXISTS"
        " (SELECT 1 FROM hosts WHERE kind = h.kind AND machine = h.machine AND removed_at IS NULL)",
        id);
}
