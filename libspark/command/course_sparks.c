/* One Spark for each student of a course. Assignments made by hand are left alone. */
#include "apply/derive.h"
#include "command/command.h"
#include "command/term.h"
#include "policy/course_nodes.h"
#include "store/lookup.h"

enum {
    NAMES_SHOWN = 20
};

static spark_status assign(const struct course *course, int64_t node_id, int64_t user_id)
{
    const integers owner = {.items = &user_id, .count = 1};

    TRY(db_assignments_close_other_start(course->lab, node_id, course->term->starts_at));
    TRY(node_assign(course->lab, node_id, &owner, course->wanted->assign_sudo,
                    course->term->ends_at));
    return db_assignment_set_course(course->lab, node_id, course->group.id,
                                    course->term->starts_at);
}

spark_status course_review_sparks(const struct course *course)
{
    spark_lab *lab = course->lab;
    AUTO(course_assignment_rows, given);
    int64_t pool_id = 0;

    if (course->wanted->assign_pool)
        TRY(find_pool(lab, course->wanted->assign_pool, &pool_id));
    TRY(db_course_set_from_file(lab, course->id, pool_id));
    TRY(db_course_assignments(lab, course->id, &given));
    EACH (row, &given) {
        if (course->term->ends_at <= lab->now || !row->is_in_pool || !row->is_student)
            TRY(db_assignments_close(lab, row->node_id, row->user_id));
        else if (row->is_alone)
            TRY(assign(course, row->node_id, row->user_id));
    }
    return SPARK_OK;
}

/* Appends to `unserved` the logins of those for whom there is none. */
static spark_status hand_out(const struct course *course, const struct course_node_rows *nodes,
                             bool only_own, strings *unserved)
{
    spark_lab *lab = course->lab;
    AUTO(student_rows, students);

    TRY(db_course_students_waiting(lab, course->id, &students));
    EACH (student, &students) {
        struct course_node_row *node =
            node_choose_for(nodes, student->id, course->wanted->assign_sudo, only_own);
        struct standing standing;
        TRY(standing_load(lab, student->id, &standing));
        /* One whose own end date has passed would lose the Spark at once. */
        if (standing.own_end && standing.own_end <= lab->now)
            continue;
        if (node) {
            TRY(assign(course, node->id, student->id));
            node->has_owner = true;
        } else if (!only_own) {
            TRY(strings_add(unserved, student->login, &lab->error));
        }
    }
    return SPARK_OK;
}

static void warn_of_shortage(const struct course *course, const struct course_node_rows *nodes,
                             const strings *logins)
{
    const struct term_course *wanted = course->wanted;
    AUTO_BUFFER(list);
    bool some_serve_others = false;
    bool some_need_reimage = false;

    strings_abridge(logins, " ", NAMES_SHOWN, &list);
    EACH (node, nodes) {
        some_serve_others |=
            node->serves_others_before_term && node_is_free_for(node, 0, wanted->assign_sudo);
        some_need_reimage |= node->root_holder && !node->has_owner;
    }
    if (some_serve_others)
        lab_warn(
            course->lab,
            "%s: Sparks of the pool %s serve others until the term begins, so there is none yet for %s; `sparklab sync` hands them out on its first day",
            wanted->name, wanted->assign_pool, buffer_text(&list));
    else
        lab_warn(
            course->lab,
            "%s: too few Sparks: the pool %s is %zu short, so there is none for %s; %sadd nodes with `sparklab pool add-node`, and run `sparklab term onboard` again",
            wanted->name, wanted->assign_pool, logins->count, buffer_text(&list),
            some_need_reimage ? "reimage those that a user had root on, or " : "");
}

spark_status course_hand_out_sparks(const struct course *course)
{
    const struct term_course *wanted = course->wanted;
    spark_lab *lab = course->lab;
    AUTO(course_node_rows, nodes);
    AUTO_STRINGS(unserved);

    if (course->term->ends_at > lab->now && wanted->assign_pool) {
        TRY(db_course_nodes(lab, course->id, &nodes));
        /* Those who come back go first, before a newcomer takes the Spark that they had. */
        TRY(hand_out(course, &nodes, true, &unserved));
        TRY(hand_out(course, &nodes, false, &unserved));
    }
    if (unserved.count)
        warn_of_shortage(course, &nodes, &unserved);
    return db_course_set_first_day(lab, course->id,
                                   wanted->assign_pool && course->term->starts_at > lab->now,
                                   wanted->assign_sudo);
}

spark_status courses_begin(spark_lab *lab, struct effects *effects)
{
    AUTO(first_day_rows, due);
    AUTO(term_row, term);

    TRY(db_courses_at_first_day(lab, &due));
    EACH (row, &due) {
        const struct term_course wanted = {
            .name = (char *)row->name, .assign_pool = (char *)row->pool, .assign_sudo = row->sudo};
        const struct course course = {lab, .wanted = &wanted, .term = &term, .id = row->id,
                                      .group.id = row->group_id};
        TRY(db_term(lab, row->term, &term));

        /* A Spark that may have no owner must not keep end dates from taking effect. */
        spark_status status = course_hand_out_sparks(&course);
        if (status == SPARK_REFUSED || status == SPARK_INVALID)
            effects_add_failure(effects, &lab->error);
        else
            TRY(status);
    }
    return SPARK_OK;
}
