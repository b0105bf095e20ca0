/* Lists and shows users. */
#include "command/command.h"
#include "store/common.h"
#include "store/quotas.h"
#include "store/user_steps.h"

/* ?1 is the nodes' prefix, ?2 the default quota, ?3 the default grace and ?4 archive.keep_days. */
// clang-format off
#define USER_FIELDS                                                                                \
    "login, uid, gid, u.name, email, " USER_STATE " AS state,"                                     \
    " ?1 || '/home/' || login AS home, nullif(" HOME_LIMIT("bytes", "?2") ", 0) AS quota_bytes," \
    " (SELECT starts_at FROM user_states WHERE user_id = u.id AND " OPEN " AND starts_at > now()) AS \"from@\"," \
    " coalesce(" STATE_ENDS_AT ", u.ends_at) AS \"until@\","                                       \
    " (SELECT name FROM hosts WHERE id = server_id) AS server, path,"                              \
    " (SELECT json_group_array(name) FROM (SELECT DISTINCT name FROM membership_spans"             \
    "  JOIN groups g ON g.id = group_id WHERE user_id = u.id AND " NOT_OVER " ORDER BY name)) AS \"groups*\"," \
    " " NEXT_STEP " AS next_step, " STEP_DUE("?3", "?4") " AS \"due@\", " IS_HELD " AS \"held?\""
#define USERS " FROM current_users u JOIN home_quotas q ON q.user_id = u.id"

static const char list_query[] =
    "SELECT * FROM (SELECT " USER_FIELDS USERS " WHERE ?5 = 1 OR u.id IN"
    " (SELECT user_id FROM membership_spans WHERE group_id = ?5 AND " NOT_OVER "))"
    " WHERE state = coalesce(?6, state)"
    " AND (?7 IS NULL OR ?7 IN ('any', next_step) AND \"due@\" <= now()) ORDER BY login";

static const char show_query[] =
    "SELECT " USER_FIELDS ", nullif(" HOME_LIMIT("files", "?6") ", 0) AS quota_files,"
    " project_id, directory_id,"
    " by_hand AS \"added_by_hand?\","
    " (SELECT path FROM archives WHERE user_id = u.id) AS archive,"
    " (SELECT sha256 FROM archives WHERE user_id = u.id) AS archive_sha256,"
    " (SELECT json_group_array(name) FROM assignments JOIN hosts h ON h.id = node_id"
    "  WHERE user_id = u.id AND " IN_FORCE ") AS \"nodes*\","
    " (SELECT json_group_array(DISTINCT public_key) FROM ssh_keys WHERE user_id = u.id) AS \"ssh_keys*\","
    " (SELECT json_group_array(f.login) FROM former_logins f WHERE user_id = u.id) AS \"former_logins*\""
    USERS " WHERE u.id = ?5";
// clang-format on

spark_status cmd_user_list(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    int64_t fallback;
    int64_t group_id = GROUP_EVERYONE;

    TRY(quota_default(lab, &fallback));
    if (option_text(options, "group"))
        TRY(find_group(lab, option_text(options, "group"), &group_id));
    return db_give_list(lab, &request->answer, list_query, lab_setting(lab, "lab.prefix"), fallback,
                        setting_number(lab->settings, "archive.grace_days"),
                        setting_number(lab->settings, "archive.keep_days"), group_id,
                        option_text(options, "state"), option_text(options, "due"));
}

spark_status cmd_user_show(spark_lab *lab, struct spark_request *request)
{
    int64_t fallback;
    int64_t id;

    TRY(find_user(lab, request->operands[0], &id));
    TRY(quota_default(lab, &fallback));
    return db_give_object(lab, &request->answer, show_query, lab_setting(lab, "lab.prefix"),
                          fallback, setting_number(lab->settings, "archive.grace_days"),
                          setting_number(lab->settings, "archive.keep_days"), id,
                          setting_number(lab->settings, "quota.default_files"));
}
