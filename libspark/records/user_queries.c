/* Lists and shows users. */
#include "records/common.h"
#include "store/quotas.h"

/* ?1 is the nodes' prefix, and ?2 the default quota. */
#define USER_FIELDS                                                                                                            \
    "login, uid, gid, u.name, email, iif(u.ends_at <= now() AND state IN ('active', 'suspended'), 'removed', state) AS state," \
    " ?1 || '/home/' || login AS home, nullif(coalesce(q.bytes, ?2), 0) AS quota_bytes,"                                       \
    " u.ends_at AS \"until@\", (SELECT name FROM hosts WHERE id = server_id) AS server, path,"                                 \
    " (SELECT json_group_array(name) FROM (SELECT DISTINCT name FROM memberships JOIN groups g ON g.id = group_id"             \
    " WHERE user_id = u.id AND " IN_FORCE " ORDER BY name)) AS \"groups*\""
#define USERS " FROM current_users u JOIN home_quotas q ON q.user_id = u.id"

spark_status spark_user_list(spark_lab *lab, const spark_option *options, char **json)
{
    int64_t fallback;
    int64_t group_id = GROUP_EVERYONE;

    TRY(lab_enter(lab, options, "state= group="));
    TRY(option_check_choice(options, "state", "active|suspended|removed|archived|purged",
                            &lab->error));
    TRY(quota_default(lab, &fallback));
    if (option_text(options, "group"))
        TRY(find_group(lab, option_text(options, "group"), &group_id));
    return db_give_list(lab, json,
                        "SELECT * FROM (SELECT " USER_FIELDS USERS " WHERE ?4 = 1 OR u.id IN"
                        " (SELECT user_id FROM memberships WHERE group_id = ?4 AND " IN_FORCE "))"
                        " WHERE state = coalesce(?3, state) ORDER BY login",
                        lab_setting(lab, "lab.prefix"), fallback, option_text(options, "state"),
                        group_id);
}

spark_status spark_user_show(spark_lab *lab, const char *login, const spark_option *options,
                             char **json)
{
    int64_t fallback;
    int64_t id;

    TRY(lab_enter(lab, options, ""));
    TRY(find_user(lab, login, &id));
    TRY(quota_default(lab, &fallback));
    return db_give_object(
        lab, json,
        "SELECT " USER_FIELDS ", nullif(q.files, 0) AS quota_files, project_id, directory_id,"
        " by_hand AS \"added_by_hand?\","
        " (SELECT json_group_array(name) FROM assignments JOIN hosts h ON h.id = node_id"
        " WHERE user_id = u.id AND " IN_FORCE ") AS \"nodes*\","
        " (SELECT json_group_array(DISTINCT public_key) FROM ssh_keys WHERE user_id = u.id) AS \"ssh_keys*\","
        " (SELECT json_group_array(f.login) FROM former_logins f WHERE user_id = u.id) AS \"former_logins*\"" USERS
        " WHERE u.id = ?3",
        lab_setting(lab, "lab.prefix"), fallback, id);
}
