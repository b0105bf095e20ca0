/* Lists and shows terms. */
#include "command/command.h"
#include "command/term.h"
#include "store/common.h"

// clang-format off
#define PEOPLE(condition)                                                                          \
    "(SELECT count(DISTINCT user_id) FROM course_people JOIN courses c ON c.id = course_id"        \
    " WHERE " condition ")"

/* A closed term shows the courses that it had at its close. */
#define ITS_COURSES "k.term_id = t.id AND k.valid_to IS t.closed_at"

/* ?1 is the default grace. */
#define TERM_FIELDS                                                                                \
    "name, " TERM_PHASE " AS state, starts_at AS \"start@\", ends_at AS \"end@\","                 \
    " coalesce(grace_days, ?1) AS grace_days, closed_at AS \"closed_at@\", "                       \
    PEOPLE("c.term_id = t.id AND NOT is_staff") " AS students, "                                   \
    PEOPLE("c.term_id = t.id AND is_staff") " AS staff"

static const char list_query[] =
    "SELECT " TERM_FIELDS ", (SELECT json_group_array(" GROUP_NAME ") FROM courses k"
    " WHERE " ITS_COURSES ") AS \"courses*\" FROM terms t ORDER BY starts_at, name";

static const char show_query[] =
    "SELECT " TERM_FIELDS ", (SELECT json_group_array(json_object("
    "'name', " GROUP_NAME ","
    " 'students', " PEOPLE("c.id = k.id AND NOT is_staff") ","
    " 'staff', " PEOPLE("c.id = k.id AND is_staff") ","
    " 'pools', (SELECT json_group_array(" POOL_NAME ") FROM pool_groups"
        " WHERE group_id = k.group_id AND " OPEN " AND k." OPEN "),"
    " 'datasets', (SELECT json_group_array(DISTINCT " EXPORT_NAME ") FROM grants"
        " WHERE group_id = k.group_id AND export_id != k.export_id AND " IN_FORCE " AND k." OPEN "),"
    " 'quota_bytes', (SELECT nullif(bytes, 0) FROM quotas"
        " WHERE holder = 'group' AND holder_id = k.group_id AND k." OPEN "),"
    " 'nodes', (SELECT json_group_array(" NODE_NAME ") FROM assignments"
        " WHERE group_id = k.group_id AND " IN_FORCE " AND k." OPEN "),"
    " 'without_spark', (SELECT json_group_array(login) FROM students_without_spark"
        " WHERE course_id = k.id AND t.ends_at > now()),"
    " 'path', (SELECT path FROM exports WHERE id = k.export_id)))"
    " FROM courses k WHERE " ITS_COURSES ") AS \"courses*\" FROM terms t WHERE id = ?2";
// clang-format on

spark_status cmd_term_list(spark_lab *lab, struct spark_request *request)
{
    return db_give_list(lab, &request->answer, list_query,
                        setting_number(lab->settings, "archive.grace_days"));
}

spark_status cmd_term_show(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(find_term(lab, request->operands[0], &id));
    return db_give_object(lab, &request->answer, show_query,
                          setting_number(lab->settings, "archive.grace_days"), id);
}
