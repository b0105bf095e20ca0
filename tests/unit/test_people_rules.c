/* The rules on removals, namesakes, those who have left, and the Sparks of a course. */
#include "base/date.h"
#include "policy/course_nodes.h"
#include "policy/sources.h"
#include "policy/stay.h"
#include "unit.h"

static const struct removal_limit usual = {{20, true}, false};
static const struct removal_limit all_given = {{100, true}, true};

TEST(removals_stay_within_the_limit)
{
    assert_true(removal_is_allowed(&usual, 2, 10, false));
    assert_false(removal_is_allowed(&usual, 3, 10, false));
    assert_true(removal_is_allowed(&all_given, 10, 10, false));
}

TEST(one_person_may_leave_a_small_class)
{
    assert_true(removal_is_allowed(&usual, 1, 2, false));
    assert_false(removal_is_allowed(&(struct removal_limit){{0, false}, false}, 1, 2, false));
    assert_false(removal_is_allowed(&(struct removal_limit){{20, true}, true}, 1, 2, false));
}

TEST(an_empty_source_removes_nobody_unasked)
{
    assert_false(removal_is_allowed(&usual, 1, 100, true));
    assert_true(removal_is_allowed(&usual, 0, 0, true));
    assert_true(removal_is_allowed(&all_given, 100, 100, true));
}

TEST(what_could_not_be_read_keeps_a_member)
{
    char unusable[] = "bad-uid";
    char disabled[] = "disabled";
    const struct search_result found = {.unusable = {(char *[]){unusable}, 1, 1},
                                        .disabled = {(char *[]){disabled}, 1, 1}};
    const struct directory_group whole = {.gap = GAP_NONE};
    const struct directory_group people = {.gap = GAP_PEOPLE, .lacks_people = true};
    const struct directory_group entry = {.gap = GAP_ENTRY};
    const struct directory_group groups = {.gap = GAP_GROUPS};

    assert_int_equal(absence_cause(&found, &whole, "ada", &usual), ABSENCE_LEFT);
    assert_int_equal(absence_cause(&found, &whole, unusable, &all_given), ABSENCE_UNUSABLE);
    assert_int_equal(absence_cause(&found, &people, "ada", &all_given), ABSENCE_HIDDEN);
    assert_int_equal(absence_cause(&found, &people, disabled, &usual), ABSENCE_LEFT);
    assert_int_equal(absence_cause(&found, &entry, "ada", &usual), ABSENCE_HIDDEN);
    assert_int_equal(absence_cause(&found, &entry, "ada", &all_given), ABSENCE_LEFT);
    assert_int_equal(absence_cause(&found, &groups, "ada", &all_given), ABSENCE_HIDDEN);
}

TEST(a_reused_login_is_another_person)
{
    struct user_row user = {.name = "Ada Lovelace", .email = "ada@x.edu", .state = "removed"};

    assert_false(roster_names_another(&user, "ADA LOVELACE", ""));
    assert_true(roster_names_another(&user, "Adam Smith", "ada@x.edu"));
    assert_true(roster_names_another(&user, "", "adam@x.edu"));
    user.state = "active";
    assert_false(roster_names_another(&user, "Adam Smith", ""));
}

static bool is_stranger(const char *name, const char *email)
{
    char their_name[] = "Lovelace, Ada";
    char their_email[] = "ada@x.edu";
    struct error error;
    bool is_other;

    assert_ok(directory_names_another(&(struct user_row){.name = name, .email = email},
                                      &(struct person){.name = their_name, .email = their_email},
                                      &is_other, &error));
    return is_other;
}

TEST(a_namesake_in_the_directory_is_a_stranger)
{
    assert_true(is_stranger("Adam Smith", ""));
    assert_true(is_stranger("Adam Smith", "adam@x.edu"));
    assert_false(is_stranger("Adam Smith", "ADA@x.edu"));
    assert_false(is_stranger("Ada King", ""));
    assert_false(is_stranger("", ""));
}

TEST(only_an_end_date_that_keeps_someone_yields_to_courses)
{
    const struct user_row kept = {.ends_at = 100, .kept_at = 1};
    const struct user_row cut_short = {.ends_at = 100};
    const struct standing standing = {.own_end = 200};

    assert_true(end_yields_to_courses(&cut_short, &standing, 50, true));
    assert_true(end_yields_to_courses(&kept, &standing, 200, false));
    assert_false(end_yields_to_courses(&kept, &standing, 150, false));
    assert_false(end_yields_to_courses(&cut_short, &standing, 300, false));
    assert_false(end_yields_to_courses(&kept, &standing, 0, true));
}

static void assert_step(const struct departure_row *user, bool belongs, const char *step,
                        int64_t due)
{
    struct user_step next = user_next_step(user, belongs, 30, 365);

    assert_string_equal(next.step, step);
    assert_int_equal(next.due, due);
}

TEST(a_home_is_archived_after_the_grace)
{
    assert_step(&(struct departure_row){.left_at = 5, .grace_days = -1}, false, "archive",
                5 + 30 * MS_PER_DAY);
    assert_step(&(struct departure_row){.left_at = 5, .grace_days = 0, .is_held = true}, false,
                "archive", 5);
}

TEST(an_archive_is_finished_restored_or_purged)
{
    struct departure_row user = {.is_archived = true, .archived_at = 7, .archive_phase = "packed"};

    assert_step(&user, false, "archive", 7);
    user.archive_phase = "purging";
    assert_step(&user, false, "purge", 7);
    user.archive_phase = "stored";
    assert_step(&user, false, "purge", 7 + 365 * MS_PER_DAY);
    user.is_held = true;
    assert_null(user_next_step(&user, false, 30, 365).step);
    assert_step(&user, true, "restore", 7);
}

TEST(root_keeps_a_node_from_other_students)
{
    struct course_node_row node = {.state = "needs-reimage", .root_holder = 7};

    assert_true(node_is_free_for(&node, 7, true));
    assert_false(node_is_free_for(&node, 8, false));
    node.root_holder = -1;
    assert_false(node_is_free_for(&node, 7, false));
    node = (struct course_node_row){.state = "ready", .is_server = true};
    assert_true(node_is_free_for(&node, 7, false));
    assert_false(node_is_free_for(&node, 7, true));
}

TEST(a_student_gets_the_first_free_node_or_their_own)
{
    struct course_node_row items[] = {
        {.state = "quarantined"},
        {.state = "ready", .has_owner = true, .last_owner = 8},
        {.state = "ready", .serves_others_before_term = true},
        {.state = "ready"},
        {.state = "new", .last_owner = 7},
    };
    const struct course_node_rows nodes = {items, ARRAY_SIZE(items), ARRAY_SIZE(items)};

    assert_ptr_equal(node_choose_for(&nodes, 7, false, false), &items[3]);
    assert_ptr_equal(node_choose_for(&nodes, 7, false, true), &items[4]);
    assert_null(node_choose_for(&nodes, 8, false, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removals_stay_within_the_limit),
        cmocka_unit_test(one_person_may_leave_a_small_class),
        cmocka_unit_test(an_empty_source_removes_nobody_unasked),
        cmocka_unit_test(what_could_not_be_read_keeps_a_member),
        cmocka_unit_test(a_reused_login_is_another_person),
        cmocka_unit_test(a_namesake_in_the_directory_is_a_stranger),
        cmocka_unit_test(only_an_end_date_that_keeps_someone_yields_to_courses),
        cmocka_unit_test(a_home_is_archived_after_the_grace),
        cmocka_unit_test(an_archive_is_finished_restored_or_purged),
        cmocka_unit_test(root_keeps_a_node_from_other_students),
        cmocka_unit_test(a_student_gets_the_first_free_node_or_their_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
