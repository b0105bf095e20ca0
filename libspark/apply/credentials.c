#include "apply/credentials.h"

#include "plan/identity.h"
#include "store/users.sql.h"

spark_status user_has_credentials(spark_lab *lab, int64_t user_id, int64_t node_id, bool *has)
{
    AUTO(credentials_row, user);

    TRY(db_user_credentials(lab, user_id, node_id, &user));
    *has = user.has_key || user.has_local_account ||
           (user.from_directory ? sssd_is_used(lab->settings) : !lab->writable);
    return *has || !lab->writable ? SPARK_OK : db_user_password_is_set(lab, user_id, has);
}
