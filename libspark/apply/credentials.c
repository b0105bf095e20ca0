#include "apply/credentials.h"

#include "plan/sssd.h"
#include "store/db.h"

spark_status user_has_credentials(spark_lab *lab, int64_t user_id, int64_t node_id, bool *has)
{
    int64_t found;

    TRY(db_integer(
        lab, &found,
        "SELECT iif(directory_id IS NULL, ?4, ?3)"
        " OR EXISTS (SELECT 1 FROM ssh_keys WHERE user_id = u.id)"
        " OR EXISTS (SELECT 1 FROM host_accounts a JOIN current_nodes n ON n.id = host_id"
        " WHERE (a.login, a.uid) = (u.login, u.uid) AND ?2 IN (0, n.id))"
        " FROM users u WHERE id = ?1",
        user_id, node_id, sssd_is_used(lab->settings), !lab->writable));
    if (!found && lab->writable)
        TRY(db_integer(lab, &found,
                       "SELECT 1 FROM secrets.passwords JOIN users USING (uid) WHERE id = ?",
                       user_id));
    *has = found;
    return SPARK_OK;
}
