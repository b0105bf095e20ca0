#include "command/stay.h"

#include "apply/derive.h"
#include "base/date.h"
#include "store/groups.sql.h"
#include "store/model.h"
#include "store/users.sql.h"

spark_status refuse_if_gone(spark_lab *lab, int64_t user_id)
{
    AUTO(user_row, user);
    struct standing standing;

    TRY(standing_load(lab, user_id, &standing));
    TRY(db_user(lab, user_id, &user));
    if (!standing.belongs)
        return lab_fail(lab, NOT_APPLICABLE, "%s is removed; `sparklab user add` brings them back",
                        user.login);
    return SPARK_OK;
}

spark_status warn_if_course_is_over(spark_lab *lab, int64_t group_id)
{
    AUTO(group_row, group);
    char date[DATE_TEXT_SIZE];

    TRY(db_group(lab, group_id, &group));
    if (group.ends_at && group.ends_at <= lab->now)
        lab_warn(lab, "%s ended at %s, and gives no access", group.name,
                 date_format(group.ends_at, date));
    return SPARK_OK;
}

spark_status check_until(spark_lab *lab, int64_t ends_at, int64_t user_id, int64_t group_id)
{
    AUTO(user_row, user);
    AUTO(group_row, group);
    struct standing standing = {0};
    char date[DATE_TEXT_SIZE];

    if (ends_at <= 0)
        return SPARK_OK;
    TRY(db_group(lab, group_id, &group));
    TRY(db_user(lab, user_id, &user));
    if (user.found)
        TRY(standing_load(lab, user_id, &standing));

    int64_t last = sooner_end(standing.own_end, user.by_hand ? 0 : standing.memberships_end);
    last = sooner_end(last, group.ends_at);
    if (!last || last >= ends_at)
        return SPARK_OK;
    if (last == group.ends_at)
        return lab_fail(
            lab, BAD_VALUE,
            "--until would not hold: %s ends with its term at %s; give a sooner date or none, or for more time use a group that is no course",
            group.name, date_format(last, date));
    return lab_fail(
        lab, BAD_VALUE,
        "--until would not hold: the access of %s ends at %s; give a sooner date or none, or first keep them longer with `sparklab user add %s --until DATE`",
        user.login, date_format(last, date), user.login);
}
