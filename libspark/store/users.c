#include "store/users.h"

spark_status warn_if_shut_out(spark_lab *lab, int64_t user_id)
{
    AUTO(user_row, user);

    TRY(db_user(lab, user_id, &user));
    if (user.state && !streq(user.state, "active") && !user.disabled)
        lab_warn(lab, "%s is %s, and has no access until `sparklab user %s %s`", user.login,
                 user.state,
                 streq(user.state, "suspended")  ? "resume"
                 : streq(user.state, "archived") ? "restore"
                                                 : "add",
                 user.login);
    return SPARK_OK;
}
