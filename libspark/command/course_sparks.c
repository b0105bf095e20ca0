/* One Spark for each student of a course. Assignments made by hand are left alone. */
#include "base/vector.h"
#include "command/node_owners.h"
#include "command/term_onboard.h"
#include "store/common.h"

enum {
    NAMES_SHOWN = 20
};

/* `ends_at` is 0 once the term is over. */
static spark_status term_end(spark_lab *lab, const struct course *course, int64_t *ends_at)
{
    return db_integer(lab, ends_at, "SELECT ends_at FROM terms WHERE id = ? AND ends_at > now()",
                      course->term_id);
}

static spark_status assign(spark_lab *lab, const struct intake *intake, int64_t node_id,
                           int64_t user_id, int64_t ends_at)
{
    const integers owner = {.items = &user_id, .count = 1};
    int64_t starts_at;

    TRY(db_integer(lab, &starts_at, "SELECT starts_at FROM terms WHERE id = ?",
                   intake->course.term_id));
    TRY(db_run(lab,
               "UPDATE assignments SET valid_to = now() WHERE node_id = ? AND starts_at != ?"
               " AND " OPEN,
               node_id, starts_at));
    TRY(node_assign(lab, node_id, &owner, intake->wanted->assign_sudo, ends_at));
    return db_run(lab,
                  "UPDATE assignments SET group_id = ?, starts_at = ? WHERE node_id = ?"
                  " AND valid_from = now() AND " OPEN,
                  intake->course.group_id, starts_at, node_id);
}

static spark_status review_assignments(spark_lab *lab, const struct intake *intake, int64_t ends_at)
{
    json_auto_t *given = NULL;
    size_t index;
    json_t *row;

    TRY(db_json(
        lab, &given,
        "SELECT node_id, user_id,"
        " node_id IN (SELECT node_id FROM pool_nodes WHERE pool_id = c.assign_pool_id AND " OPEN
        ") AND user_id IN (SELECT user_id FROM course_people WHERE course_id = ?1 AND NOT is_staff)"
        " AS \"stays?\", (SELECT count(*) = 1 FROM assignments WHERE node_id = a.node_id AND " OPEN
        ") AS \"alone?\" FROM assignments a JOIN courses c USING (group_id) WHERE c.id = ?1 AND a." OPEN,
        intake->course.id));
    json_array_foreach (given, index, row) {
        int64_t node_id = json_integer_value(json_object_get(row, "node_id"));
        int64_t user_id = json_integer_value(json_object_get(row, "user_id"));
        if (!ends_at || !json_is_true(json_object_get(row, "stays")))
            TRY(assignments_close(lab, node_id, user_id));
        else if (json_is_true(json_object_get(row, "alone")))
            TRY(assign(lab, intake, node_id, user_id, ends_at));
    }
    return SPARK_OK;
}

spark_status sparks_review(spark_lab *lab, const struct intake *intake)
{
    int64_t pool_id = 0;
    int64_t ends_at;

    if (intake->wanted->assign_pool)
        TRY(find_pool(lab, intake->wanted->assign_pool, &pool_id));
    TRY(db_record(
        lab, "term.set-course",
        "UPDATE courses SET assign_pool_id = nullif(?2, 0) WHERE id = ?1"
        " AND assign_pool_id IS NOT nullif(?2, 0) RETURNING " GROUP_NAME
        ", coalesce('a Spark each from ' || (SELECT name FROM pools WHERE id = ?2), 'no Sparks')",
        intake->course.id, pool_id));
    TRY(term_end(lab, &intake->course, &ends_at));
    return review_assignments(lab, intake, ends_at);
}

/* The nodes of the course ?1 that could go to the user ?2, with sudo if ?3. */
// clang-format off
#define FREE_NODES                                                                                 \
    "SELECT n.id FROM courses c JOIN pool_nodes p ON p.pool_id = c.assign_pool_id AND p." OPEN     \
    " JOIN current_nodes n ON n.id = p.node_id"                                                    \
    " WHERE c.id = ?1 AND ifnull(n.state, 'new') IN ('new', 'ready', 'needs-reimage')"             \
    " AND NOT EXISTS (SELECT 1 FROM assignments WHERE node_id = n.id AND " OPEN ")"                \
    " AND NOT EXISTS (SELECT 1 FROM root_holders WHERE node_id = n.id AND user_id != ?2)"          \
    " AND NOT (?3 AND EXISTS (SELECT 1 FROM current_servers WHERE machine = n.machine))"

/* A node stops being shared once it has an owner, even one whose term has yet to begin. */
#define SERVES_OTHERS_FIRST \
    "EXISTS (SELECT 1 FROM terms t, pool_nodes o JOIN pool_groups g USING (pool_id)" \
    " WHERE t.id = c.term_id AND t.starts_at > now() AND o.node_id = n.id AND o." OPEN " AND g." OPEN \
    " AND (g.group_id = 1 OR EXISTS (SELECT 1 FROM membership_spans WHERE group_id = g.group_id" \
    " AND ifnull(starts_at, 0) < t.starts_at AND " NOT_OVER ")))"

static const char busy_node[] = FREE_NODES " AND " SERVES_OTHERS_FIRST " LIMIT 1";
static const char any_free_node[] = FREE_NODES " AND NOT " SERVES_OTHERS_FIRST
    " ORDER BY n.enrolled_at IS NULL, n.id LIMIT 1";
static const char former_node[] = FREE_NODES " AND NOT " SERVES_OTHERS_FIRST
    " AND ?2 = (SELECT user_id FROM assignments WHERE node_id = n.id ORDER BY valid_to DESC LIMIT 1)";
// clang-format on

/* One whose own end date has passed would lose the Spark at once. */
#define WAITING_STUDENTS                                                                           \
    " FROM students_without_spark s WHERE course_id = ? AND"                                       \
    " (SELECT ifnull(" USER_END                                                                    \
    " > now(), true) FROM users u WHERE u.id = s.user_id) ORDER BY login"

static spark_status hand_out(spark_lab *lab, const struct intake *intake, const char *choice,
                             int64_t ends_at)
{
    AUTO_INTEGERS(students);

    TRY(db_integers(lab, &students, "SELECT user_id" WAITING_STUDENTS, intake->course.id));
    EACH (student, &students) {
        int64_t node_id;
        TRY(db_integer(lab, &node_id, choice, intake->course.id, *student,
                       intake->wanted->assign_sudo));
        if (node_id)
            TRY(assign(lab, intake, node_id, *student, ends_at));
    }
    return SPARK_OK;
}

static spark_status warn_of_shortage(spark_lab *lab, const struct intake *intake)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(list);
    int64_t tainted;
    int64_t busy;

    TRY(db_strings(lab, &logins, "SELECT login" WAITING_STUDENTS, intake->course.id));
    if (!logins.count)
        return SPARK_OK;
    strings_abridge(&logins, " ", NAMES_SHOWN, &list);
    TRY(db_integer(lab, &busy, busy_node, intake->course.id, 0, intake->wanted->assign_sudo));
    if (busy) {
        lab_warn(lab,
                 "%s: Sparks of the pool %s serve others until the term begins, so there is"
                 " none yet for %s; run this again on its first day",
                 intake->wanted->name, intake->wanted->assign_pool, buffer_text(&list));
        return SPARK_OK;
    }
    TRY(db_integer(
        lab, &tainted,
        "SELECT count(*) FROM courses c JOIN pool_nodes p ON p.pool_id = c.assign_pool_id"
        " WHERE c.id = ? AND p." OPEN " AND node_id IN (SELECT node_id FROM root_holders)"
        " AND node_id NOT IN (SELECT node_id FROM assignments WHERE " OPEN ")",
        intake->course.id));
    lab_warn(lab,
             "%s: too few Sparks: the pool %s is %zu short, so there is none for %s; %sadd nodes"
             " with `sparklab pool add-node`, and run this again",
             intake->wanted->name, intake->wanted->assign_pool, logins.count, buffer_text(&list),
             tainted ? "reimage those that a user had root on, or " : "");
    return SPARK_OK;
}

spark_status sparks_hand_out(spark_lab *lab, const struct intake *intake)
{
    int64_t ends_at;

    TRY(term_end(lab, &intake->course, &ends_at));
    if (!ends_at || !intake->wanted->assign_pool)
        return SPARK_OK;
    /* Those who come back go first, before a newcomer takes the Spark that they had. */
    TRY(hand_out(lab, intake, former_node, ends_at));
    TRY(hand_out(lab, intake, any_free_node, ends_at));
    return warn_of_shortage(lab, intake);
}
