#include "store/stale.h"

#include "store/change.h"

spark_status stale_mark(spark_lab *lab, const char *cause, bool ids_known)
{
    return db_record(lab, "db.doubt",
                     "INSERT INTO doubts SELECT now(), ?1, ?2, NULL WHERE NOT EXISTS"
                     " (SELECT 1 FROM doubts WHERE accepted_at IS NULL AND ids_known <= ?2)"
                     " RETURNING 'records', cause",
                     cause, ids_known);
}

spark_status stale_describe(spark_lab *lab, struct buffer *text)
{
    return db_text(lab, text,
                   "SELECT format('the records may be out of date, since %s; withdraw again what"
                   " must stay withdrawn, and `sparklab apply --force` makes them count', cause)"
                   " FROM doubts WHERE accepted_at IS NULL ORDER BY since DESC LIMIT 1");
}

spark_status stale_check(spark_lab *lab)
{
    AUTO_BUFFER(text);

    TRY(stale_describe(lab, &text));
    return text.length ? lab_fail(lab, SPARK_REFUSED, "%s", buffer_text(&text)) : SPARK_OK;
}

spark_status stale_check_ids(spark_lab *lab)
{
    AUTO_BUFFER(servers);

    TRY(db_text(lab, &servers,
                "SELECT DISTINCT h.name FROM doubts d CROSS JOIN hosts h WHERE NOT d.ids_known"
                " AND h.kind = 'server' AND h.removed_at IS NULL AND h.enrolled_at < d.since"
                " AND ifnull(h.contacted_at, 0) <= d.since"));
    if (!servers.length)
        return SPARK_OK;
    return lab_fail(lab, SPARK_REFUSED,
                    "no new id is given out, since %s may know of ids that these records lack; run"
                    " `sparklab apply --force` once it answers",
                    buffer_text(&servers));
}

spark_status stale_rules_remain(spark_lab *lab, int64_t *lingers)
{
    return db_integer(lab, lingers,
                      "SELECT 1 FROM doubts d CROSS JOIN hosts h WHERE h.kind = 'server'"
                      " AND h.removed_at IS NULL AND ifnull(h.contacted_at, 0) <= d.since");
}

spark_status stale_accept(spark_lab *lab)
{
    return db_record(lab, "db.accept",
                     "UPDATE doubts SET accepted_at = now() WHERE accepted_at IS NULL"
                     " RETURNING 'records', 'they count, although ' || cause");
}
