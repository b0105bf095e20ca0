#include "command/stay.h"

#include "store/common.h"

spark_status refuse_if_gone(spark_lab *lab, int64_t user_id)
{
    return fail_if(lab, SPARK_INVALID,
                   "SELECT login || ' is removed; `sparklab user add` brings them back'"
                   " FROM users u WHERE id = ? AND NOT " USER_BELONGS,
                   user_id);
}

spark_status warn_if_course_is_over(spark_lab *lab, int64_t group_id)
{
    AUTO_BUFFER(warning);

    TRY(db_text(lab, &warning,
                "SELECT format('%s ended at %s, and gives no access', " GROUP_NAME
                ", time_text(ends_at)) FROM group_periods"
                " WHERE group_id = ? AND ends_at <= now() AND " OPEN,
                group_id));
    if (warning.length)
        lab_warn(lab, "%s", buffer_text(&warning));
    return SPARK_OK;
}

// clang-format off
static const char sooner_ends[] =
    "SELECT '--until would not hold: ' || text FROM ("
    "SELECT ends_at AS last, format('%s ends with its term at %s; give a sooner date or none, or for"
    " more time use a group that is no course', " GROUP_NAME ", time_text(ends_at)) AS text"
    " FROM group_periods WHERE group_id = ?3 AND " OPEN
    " UNION ALL SELECT last, format('the access of %s ends at %s; give a sooner date or none, or first"
    " keep them longer with `sparklab user add %s --until DATE`', login, time_text(last), login) FROM"
    " (SELECT login, " USER_END " AS last FROM users u WHERE id = ?2"
    " UNION ALL SELECT login, " LAST_MEMBERSHIP_END " FROM users u WHERE id = ?2 AND NOT by_hand))"
    " WHERE last < ?1 ORDER BY last";
// clang-format on

spark_status check_until(spark_lab *lab, int64_t ends_at, int64_t user_id, int64_t group_id)
{
    return ends_at > 0 ? fail_if(lab, SPARK_INVALID, sooner_ends, ends_at, user_id, group_id)
                       : SPARK_OK;
}
