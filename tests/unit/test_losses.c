/* What a change takes from people. */
#include "policy/losses.h"
#include "small_lab.h"

/* One entry about spark1. */
#define ENTRIES(name, action)                                                                      \
    json_auto_t *name##_list = json_pack("[{ss ss}]", "action", (action), "subject", "spark1");    \
    const struct entries name = {name##_list, 0, 1}
#define FIND_LOSS(loss, past, next, entries)                                                       \
    AUTO(node_loss, loss);                                                                         \
    assert_ok(                                                                                     \
        node_loss_find(&(past).model, &(next).model, &(past).node, (entries), &(loss), &error))

static const struct entries none;
static const struct effects plain;

static bool hits(const struct small_lab *past, const struct node_loss *loss, int user,
                 bool has_work)
{
    return node_loss_hits(&past->model, loss, &past->users[user], has_work);
}

TEST(only_what_hits_people_unnamed_needs_consent)
{
    ENTRIES(close, "term.close");
    ENTRIES(suspend, "user.suspend");
    json_auto_t *list = json_pack("[{ss}{ss}]", "action", "node.release", "action", "user.remove");

    assert_true(losses_need_consent(&plain, close));
    assert_false(losses_need_consent(&plain, suspend));
    assert_false(losses_need_consent(&(struct effects){.checks_all_hosts = true}, close));
    assert_true(losses_need_consent(&(struct effects){.empties_group = true}, none));
    assert_true(losses_need_consent(&plain, (struct entries){list, 0, 1}));
    assert_false(losses_need_consent(&plain, (struct entries){list, 0, 2}));
}

TEST(assigning_a_shared_node_hits_all_but_its_new_owner)
{
    SMALL_LAB(past, NO_OWNER);
    SMALL_LAB(next, BOB);

    next.node.handover = 7;
    FIND_LOSS(loss, past, next, none);
    assert_true(loss.changes_hands);
    assert_true(hits(&past, &loss, ADA, true) && hits(&past, &loss, CY, false));
    assert_false(hits(&past, &loss, BOB, true));
    assert_int_equal(loss.replaced.count, 0);

    past.node.host.accounts.items = &(struct local_account){.login = "ada", .uid = 100};
    past.node.host.accounts.count = 1;
    assert_false(hits(&past, &loss, ADA, true));
}

TEST(a_release_hits_the_owner_and_whoever_has_work_there)
{
    SMALL_LAB(past, ADA);
    SMALL_LAB(next, NO_OWNER);

    next.node.handover = 7;
    FIND_LOSS(loss, past, next, none);
    assert_true(hits(&past, &loss, ADA, false) && hits(&past, &loss, BOB, true));
    assert_false(hits(&past, &loss, BOB, false));
}

TEST(an_owner_is_replaced_by_hand_and_not_by_a_course)
{
    SMALL_LAB(past, ADA);
    SMALL_LAB(next, BOB);
    ENTRIES(release, "node.release");

    FIND_LOSS(by_hand, past, next, release);
    assert_int_equal(by_hand.replaced.count, 1);
    assert_string_equal(by_hand.replaced.items[0], "ada");

    next.owner.group_id = 5;
    FIND_LOSS(by_course, past, next, release);
    assert_int_equal(by_course.replaced.count, 0);
}

TEST(an_end_date_is_no_loss)
{
    SMALL_LAB(past, ADA);
    SMALL_LAB(next, BOB);

    next.node.handover = 7;
    past.users[ADA].ends_at = next.model.time;
    FIND_LOSS(left, past, next, none);
    assert_false(hits(&past, &left, ADA, true));

    past.users[ADA].ends_at = 0;
    past.node.owner_expired = true;
    FIND_LOSS(expired, past, next, none);
    assert_false(hits(&past, &expired, ADA, true));
}

TEST(a_removed_node_is_lost_to_all)
{
    SMALL_LAB(past, NO_OWNER);
    SMALL_LAB(next, NO_OWNER);

    next.model.nodes.count = 0;
    FIND_LOSS(loss, past, next, none);
    assert_true(loss.is_removed && hits(&past, &loss, CY, false));
}

TEST(only_a_new_mix_of_readers_and_writers_counts)
{
    SMALL_LAB(past, NO_OWNER);
    SMALL_LAB(next, NO_OWNER);

    assert_false(turns_read_only(&past.model, &next.model, &next.node, &next.export));
    next.reach.made_read_only = true;
    assert_true(turns_read_only(&past.model, &next.model, &next.node, &next.export));
    past.reach.made_read_only = true;
    assert_false(turns_read_only(&past.model, &next.model, &next.node, &next.export));
}

TEST(a_withdrawal_or_an_owners_leaving_is_never_refused_for_it)
{
    SMALL_LAB(shared, NO_OWNER);
    SMALL_LAB(owned, ADA);
    ENTRIES(assign, "node.assign");

    assert_false(may_turn_read_only(&shared.model, &shared.node, &plain, none));
    assert_true(may_turn_read_only(&shared.model, &shared.node,
                                   &(struct effects){.must_go_through = true}, none));
    assert_true(may_turn_read_only(&owned.model, &shared.node, &plain, none));
    assert_false(may_turn_read_only(&owned.model, &shared.node, &plain, assign));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_hits_people_unnamed_needs_consent),
        cmocka_unit_test(assigning_a_shared_node_hits_all_but_its_new_owner),
        cmocka_unit_test(a_release_hits_the_owner_and_whoever_has_work_there),
        cmocka_unit_test(an_owner_is_replaced_by_hand_and_not_by_a_course),
        cmocka_unit_test(an_end_date_is_no_loss),
        cmocka_unit_test(a_removed_node_is_lost_to_all),
        cmocka_unit_test(only_a_new_mix_of_readers_and_writers_counts),
        cmocka_unit_test(a_withdrawal_or_an_owners_leaving_is_never_refused_for_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
