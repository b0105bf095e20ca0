#include "store/attempts.h"

spark_status attempts_note(spark_lab *lab)
{
    TRY(db_run(lab, "INSERT OR IGNORE INTO attempts SELECT id, now(), wanted_generation FROM hosts"
                    " WHERE kind = 'server' AND enrolled_at AND removed_at IS NULL"
                    " AND applied_generation < wanted_generation"));
    /* Else the next change could get the same time, if the machine's clock was set back. */
    return db_run(lab, "UPDATE lab SET clock = now() WHERE now() IN (SELECT clock FROM attempts)");
}

spark_status attempts_confirm(spark_lab *lab, int64_t server_id, int64_t clock)
{
    TRY(db_run(lab,
               "UPDATE hosts SET applied_clock = max(ifnull(applied_clock, 0), ?) WHERE id = ?",
               clock, server_id));
    return db_run(lab, "DELETE FROM attempts WHERE server_id = ? AND clock <= ?", server_id, clock);
}

spark_status attempts_forget(spark_lab *lab, int64_t server_id, int64_t clock)
{
    return db_run(lab, "DELETE FROM attempts WHERE server_id = ? AND clock = ?", server_id, clock);
}

spark_status attempts_before(spark_lab *lab, int64_t server_id, int64_t generation,
                             integers *clocks)
{
    /* One statement, since another command may be moving a time from one table to the other. */
    return db_integers(lab, clocks,
                       "SELECT ifnull(applied_clock, 0) FROM hosts WHERE id = ?1"
                       " UNION SELECT min(clock) FROM attempts"
                       " WHERE server_id = ?1 AND generation < ?2 GROUP BY generation",
                       server_id, generation);
}
