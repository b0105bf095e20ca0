#include "store/users.h"

#include <inttypes.h>

#include "store/change.h"
#include "store/counters.h"

spark_status user_create(spark_lab *lab, const char *login, int64_t uid, int64_t gid,
                         const char *directory_id, int64_t *id)
{
    int64_t project_id;

    TRY(allocate_project_id(lab, &project_id));
    TRY(db_user_insert(lab, login, uid, gid, directory_id, project_id, id));
    return journal_add(lab, "user.add", login, "uid %" PRId64, uid);
}

spark_status user_create_local(spark_lab *lab, const char *login, int64_t uid, int64_t *id)
{
    AUTO(uid_use_row, use);

    if (!uid)
        TRY(allocate_unix_id(lab, &uid));
    TRY(db_uid_use(lab, uid, &use));
    if (use.holder || use.former_holder)
        return lab_fail(lab, ALREADY_TAKEN, "the uid %" PRId64 " %s %s", uid,
                        use.holder ? "belongs to" : "was once given to",
                        use.holder ? use.holder : use.former_holder);
    if (use.is_lab_gid)
        return lab_fail(lab, ALREADY_TAKEN,
                        "the number %" PRId64 " is that of one of the lab's groups", uid);
    return user_create(lab, login, uid, uid, NULL, id);
}

spark_status user_rename(spark_lab *lab, int64_t id, const char *login)
{
    AUTO(user_row, holder);

    TRY(db_user_named(lab, login, &holder));
    if (holder.id == id)
        return SPARK_OK;
    if (holder.found)
        return lab_fail(lab, ALREADY_TAKEN, "the login %s is taken", login);
    TRY(db_user_free_login(lab, id, login));
    return db_user_take_login(lab, id, login);
}

spark_status user_set_keys(spark_lab *lab, int64_t id, const char *source, const strings *keys)
{
    AUTO_STRINGS(present);

    TRY(db_user_keys(lab, id, source, &present));
    EACH (key, &present)
        if (!strings_contain(keys, *key))
            TRY(db_user_remove_key(lab, id, source, *key));
    EACH (key, keys)
        TRY(db_user_add_key(lab, id, source, *key));
    return SPARK_OK;
}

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
