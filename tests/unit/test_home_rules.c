/* Whose home may be archived, restored, purged, moved or re-owned. */
#include "unit.h"

#include "policy/homes.h"

#define HOME(...) (&(struct home_row){__VA_ARGS__})
#define assert_obstacle(step, obstacle, belongs, ...)                                              \
    assert_int_equal(home_obstacle(HOME(__VA_ARGS__), (belongs), (step)), (obstacle))

TEST(only_the_home_of_someone_who_has_left_is_archived)
{
    assert_obstacle(HOME_ARCHIVE, USER_IS_HERE, true, .state = "active");
    assert_obstacle(HOME_ARCHIVE, USER_IS_HERE, true, .state = "suspended");
    assert_obstacle(HOME_ARCHIVE, NO_OBSTACLE, false, .state = "removed", .held_at = 1);
    assert_obstacle(HOME_ARCHIVE, NO_OBSTACLE, true, .state = "archived", .phase = "packed");
    assert_obstacle(HOME_ARCHIVE, PURGE_IS_UNFINISHED, false, .state = "archived",
                    .phase = "purging");
    assert_obstacle(HOME_ARCHIVE, HOME_IS_PURGED, false, .state = "purged", .phase = "purged");
}

TEST(nothing_is_purged_under_a_hold_or_of_someone_who_is_back)
{
    assert_obstacle(HOME_PURGE, NO_OBSTACLE, false, .state = "removed");
    assert_obstacle(HOME_PURGE, NO_OBSTACLE, false, .state = "archived", .phase = "purging");
    assert_obstacle(HOME_PURGE, USER_IS_HELD, false, .state = "archived", .phase = "purging",
                    .held_at = 1);
    assert_obstacle(HOME_PURGE, USER_IS_HERE, true, .state = "active");
    assert_obstacle(HOME_PURGE, USER_IS_HERE, true, .state = "archived", .phase = "stored");
    assert_obstacle(HOME_PURGE, NO_OBSTACLE, false, .state = "purged", .phase = "purged",
                    .held_at = 1);
}

TEST(all_is_restored_but_what_is_purged)
{
    assert_obstacle(HOME_RESTORE, NO_OBSTACLE, false, .state = "archived", .phase = "purging");
    assert_obstacle(HOME_RESTORE, HOME_IS_PURGED, false, .state = "purged", .phase = "purged");
}

TEST(an_archived_home_is_neither_moved_nor_given_another_uid)
{
    assert_obstacle(HOME_MOVE, NO_OBSTACLE, true, .state = "active");
    assert_obstacle(HOME_MOVE, HOME_IS_ARCHIVED, false, .state = "archived", .phase = "stored");
    assert_obstacle(HOME_MOVE, HOME_IS_PURGED, false, .state = "purged", .phase = "purged");
    assert_obstacle(HOME_REOWN, HOME_IS_ARCHIVED, false, .state = "archived", .phase = "stored");
    assert_obstacle(HOME_REOWN, NO_OBSTACLE, false, .state = "purged", .phase = "purged");
}

TEST(an_unfinished_move_allows_only_a_move)
{
    for (enum home_step step = HOME_ARCHIVE; step <= HOME_REOWN; step++)
        assert_obstacle(step, step == HOME_MOVE ? NO_OBSTACLE : MOVE_IS_UNFINISHED, false,
                        .state = "removed", .copy_on = 2);
}

TEST(a_step_that_was_cut_off_is_not_done)
{
    assert_false(home_step_is_done(HOME(.phase = "packed"), HOME_ARCHIVE));
    assert_true(home_step_is_done(HOME(.phase = "stored"), HOME_ARCHIVE));
    assert_false(home_step_is_done(HOME(.phase = "purging"), HOME_PURGE));
    assert_true(home_step_is_done(HOME(.phase = "purged"), HOME_PURGE));
    assert_false(home_step_is_done(HOME(.phase = "purging"), HOME_RESTORE));
    assert_true(home_step_is_done(HOME(.phase = NULL), HOME_RESTORE));
}

TEST(someone_who_is_back_is_not_away)
{
    assert_int_equal(home_away_since(HOME(.state = "removed", .since = 5)), 5);
    assert_int_equal(home_away_since(HOME(.state = "archived", .since = 5)), 5);
    assert_int_equal(home_away_since(HOME(.state = "suspended", .since = 5)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_home_of_someone_who_has_left_is_archived),
        cmocka_unit_test(nothing_is_purged_under_a_hold_or_of_someone_who_is_back),
        cmocka_unit_test(all_is_restored_but_what_is_purged),
        cmocka_unit_test(an_archived_home_is_neither_moved_nor_given_another_uid),
        cmocka_unit_test(an_unfinished_move_allows_only_a_move),
        cmocka_unit_test(a_step_that_was_cut_off_is_not_done),
        cmocka_unit_test(someone_who_is_back_is_not_away),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
