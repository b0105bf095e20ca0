/* A user's state, start and end, as time goes by. */
#include "unit.h"

#include "policy/user_state.h"

#define USER(...) (&(struct user_facts_row){.id = 1, __VA_ARGS__})

static const struct membership_facts_row fall = {.term_start = 100, .term_end = 200};
static const struct membership_facts_row spring = {.term_start = 300, .term_end = 400};
static const struct membership_facts_row lasting = {.is_manual = true};

static void expect(struct standing standing, const char *name, int64_t starts_at, int64_t ends_at)
{
    assert_string_equal(standing.state, name);
    assert_int_equal(standing.starts_at, starts_at);
    assert_int_equal(standing.ends_at, ends_at);
}

TEST(someone_added_by_hand_needs_no_group)
{
    expect(user_standing(USER(.by_hand = true), NULL, 0, 50), "active", 0, 0);
    expect(user_standing(USER(.by_hand = true), &fall, 1, 50), "active", 0, 0);
    expect(user_standing(USER(.by_hand = true), &fall, 1, 250), "active", 0, 0);
    expect(user_standing(USER(), NULL, 0, 50), "removed", 0, 0);
}

TEST(an_own_end_counts_from_its_very_moment)
{
    const struct user_facts_row *user = USER(.by_hand = true, .ends_at = 150);

    expect(user_standing(user, NULL, 0, 149), "active", 0, 150);
    expect(user_standing(user, NULL, 0, 150), "removed", 0, 0);
    assert_false(user_standing(user, &lasting, 1, 150).belongs);
}

TEST(a_student_stays_from_the_first_term_to_the_last)
{
    const struct membership_facts_row both[] = {spring, fall};

    expect(user_standing(USER(), both, 2, 50), "active", 100, 400);
    expect(user_standing(USER(), both, 2, 200), "active", 300, 400);
    expect(user_standing(USER(), both, 2, 400), "removed", 0, 0);
}

TEST(a_group_without_dates_outlasts_a_course)
{
    const struct membership_facts_row all[] = {fall, lasting, spring};

    expect(user_standing(USER(), all, 2, 50), "active", 0, 0);
    expect(user_standing(USER(), all + 1, 2, 50), "active", 0, 0);
}

TEST(a_membership_ends_with_its_own_date_or_its_term)
{
    struct membership_facts_row guest = {.ends_at = 150, .term_start = 100, .term_end = 200};

    expect(user_standing(USER(), &guest, 1, 120), "active", 100, 150);
    guest.ends_at = 250;
    expect(user_standing(USER(), &guest, 1, 120), "active", 100, 200);
}

TEST(an_end_that_was_set_cuts_a_course_short)
{
    expect(user_standing(USER(.ends_at = 150), &fall, 1, 120), "active", 100, 150);
    expect(user_standing(USER(.ends_at = 150), &fall, 1, 160), "removed", 0, 0);
    expect(user_standing(USER(.ends_at = 250), &fall, 1, 120), "active", 100, 200);
}

TEST(an_end_that_user_add_gave_yields_to_a_course)
{
    const struct user_facts_row *user = USER(.by_hand = true, .ends_at = 150, .kept_at = 10);

    expect(user_standing(user, &spring, 1, 120), "active", 0, 400);
    /* Past their own date, only the course keeps them, and so they wait for it. */
    expect(user_standing(user, &spring, 1, 160), "active", 300, 400);
    expect(user_standing(user, &lasting, 1, 120), "active", 0, 150);
}

TEST(it_yields_to_a_place_by_hand_only_if_that_came_later)
{
    const struct user_facts_row *user = USER(.by_hand = true, .ends_at = 150, .kept_at = 10);
    struct membership_facts_row guest = {
        .is_manual = true, .made_at = 10, .term_start = 100, .term_end = 200};

    assert_int_equal(user_standing(user, &guest, 1, 120).own_end, 150);
    guest.made_at = 11;
    assert_int_equal(user_standing(user, &guest, 1, 120).own_end, 200);
}

TEST(each_cause_suspends_and_keeps_the_dates)
{
    expect(user_standing(USER(.suspended = true), &fall, 1, 120), "suspended", 100, 200);
    expect(user_standing(USER(.disabled = true), &fall, 1, 120), "suspended", 100, 200);
    expect(user_standing(USER(.is_moving = true), &fall, 1, 120), "suspended", 100, 200);
    expect(user_standing(USER(.is_changing_uid = true), &fall, 1, 120), "suspended", 100, 200);
    expect(user_standing(USER(.suspended = true), &fall, 1, 200), "removed", 0, 0);
}

TEST(a_removal_goes_before_every_reason_to_stay)
{
    expect(user_standing(USER(.removed = true, .by_hand = true), &fall, 1, 120), "removed", 0, 0);
}

TEST(grace_counts_from_an_end_that_has_passed)
{
    expect(user_standing(USER(.recorded_end = 200), &fall, 1, 900), "removed", 0, 200);
    expect(user_standing(USER(.recorded_end = 200), NULL, 0, 120), "removed", 0, 0);
}

TEST(an_archive_keeps_out_someone_who_is_back)
{
    static const char *const phases[] = {"packed", "stored", "purging"};

    for (size_t i = 0; i < ARRAY_SIZE(phases); i++) {
        const struct user_facts_row *user = USER(.archive_phase = phases[i], .recorded_end = 20);
        expect(user_standing(user, NULL, 0, 120), "archived", 0, 0);
        expect(user_standing(user, &fall, 1, 120), "archived", 0, 0);
        assert_true(user_standing(user, &fall, 1, 120).belongs);
    }
}

TEST(someone_who_was_purged_starts_anew)
{
    expect(user_standing(USER(.archive_phase = "purged"), NULL, 0, 120), "purged", 0, 0);
    expect(user_standing(USER(.archive_phase = "purged"), &fall, 1, 120), "active", 100, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(someone_added_by_hand_needs_no_group),
        cmocka_unit_test(an_own_end_counts_from_its_very_moment),
        cmocka_unit_test(a_student_stays_from_the_first_term_to_the_last),
        cmocka_unit_test(a_group_without_dates_outlasts_a_course),
        cmocka_unit_test(a_membership_ends_with_its_own_date_or_its_term),
        cmocka_unit_test(an_end_that_was_set_cuts_a_course_short),
        cmocka_unit_test(an_end_that_user_add_gave_yields_to_a_course),
        cmocka_unit_test(it_yields_to_a_place_by_hand_only_if_that_came_later),
        cmocka_unit_test(each_cause_suspends_and_keeps_the_dates),
        cmocka_unit_test(a_removal_goes_before_every_reason_to_stay),
        cmocka_unit_test(grace_counts_from_an_end_that_has_passed),
        cmocka_unit_test(an_archive_keeps_out_someone_who_is_back),
        cmocka_unit_test(someone_who_was_purged_starts_anew),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
