/* A node's recorded and listed state, its hand-overs, and who may own it. */
#include "unit.h"

#include "policy/node_state.h"

#define ENROLLED(...) (&(struct node_facts_row){.is_enrolled = true, __VA_ARGS__})
#define UNENROLLED(...) (&(struct node_facts_row){.id = 1, __VA_ARGS__})
#define READY(...) (&(struct node){.state = "ready", .storage_address = "10.1.0.7", __VA_ARGS__})
#define OWNER(sudo, ...) node_refuses_owner(&(struct owner_facts_row){__VA_ARGS__}, (sudo))

TEST(each_state_goes_before_the_next)
{
    struct node_facts_row node = *ENROLLED();

    assert_string_equal(node_state(&node), "ready");
    node.user_had_root = true;
    assert_string_equal(node_state(&node), "needs-reimage");
    node.is_reimaging = true;
    assert_string_equal(node_state(&node), "reimaging");
    node.is_quarantined = true;
    assert_string_equal(node_state(&node), "quarantined");
    node.is_removed = true;
    assert_string_equal(node_state(&node), "retired");
}

TEST(a_node_is_new_until_it_is_enrolled)
{
    assert_string_equal(node_state(UNENROLLED(.is_quarantined = true)), "new");
    assert_string_equal(node_state(UNENROLLED(.user_had_root = true)), "new");
    assert_string_equal(node_state(UNENROLLED(.is_reimaging = true)), "reimaging");
}

TEST(an_owner_with_root_keeps_the_node_in_service)
{
    assert_string_equal(node_state(ENROLLED(.user_had_root = true, .has_owner = true)), "ready");
}

TEST(maintenance_ends_when_an_owner_with_root_leaves)
{
    struct node_facts_row node =
        *ENROLLED(.is_reimaging = true, .user_had_root = true, .has_owner = true);

    assert_true(node_may_stay_in_maintenance(&node));
    node.has_owner = false;
    assert_false(node_may_stay_in_maintenance(&node));
    assert_false(node_may_stay_in_maintenance(ENROLLED()));
}

TEST(a_node_changes_hands_when_anyone_loses_it)
{
    assert_true(node_changes_hands(ENROLLED(.was_assigned = true, .owner_left = true)));
    assert_true(node_changes_hands(ENROLLED(.has_owner = true, .owner_came = true)));
    assert_true(
        node_changes_hands(ENROLLED(.has_owner = true, .was_assigned = true, .was_new = true)));
}

TEST(a_growing_team_or_a_new_date_is_no_hand_over)
{
    assert_false(
        node_changes_hands(ENROLLED(.has_owner = true, .was_assigned = true, .owner_came = true)));
    assert_false(node_changes_hands(ENROLLED(.was_new = true)));
    assert_false(node_changes_hands(UNENROLLED(.has_owner = true, .owner_came = true)));
    assert_false(node_changes_hands(ENROLLED(.is_removed = true, .owner_left = true)));
}

TEST(an_address_waits_for_its_last_node_and_for_the_servers)
{
    assert_true(node_awaits_address(&(struct address_facts_row){.holders = "spark01"}));
    assert_true(node_awaits_address(&(struct address_facts_row){.in_former_rules = true}));
    assert_false(node_awaits_address(&(struct address_facts_row){.has_hold = true}));
}

TEST(root_that_others_have_or_had_keeps_an_owner_away)
{
    assert_int_equal(OWNER(false, .root_holder = "bob"), OTHER_USER_HAD_ROOT);
    assert_int_equal(OWNER(false, .root_holder = "bob", .had_root = true), MAY_OWN);
    assert_int_equal(OWNER(false, .admins = "eve"), HAS_UNKNOWN_ADMINS);
    assert_int_equal(OWNER(false, .admins = "eve", .is_owner = true), MAY_OWN);
    assert_int_equal(OWNER(true, .server = "store"), IS_ALSO_SERVER);
    assert_int_equal(OWNER(false, .server = "store"), MAY_OWN);
}

TEST(a_held_node_is_not_served_and_is_listed_as_closed)
{
    const struct model model = {.servers.count = 1};
    const struct node *held[] = {READY(.handover = 7), READY(.awaits_address = true),
                                 READY(.owner_expired = true), &(struct node){.state = "ready"}};

    assert_true(node_is_served(READY()));
    assert_string_equal(node_listed_state(&model, READY()), "ready");
    for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
        assert_false(node_is_served(held[i]));
        assert_string_equal(node_listed_state(&model, held[i]), "closed");
    }
}

TEST(unknown_accounts_close_only_a_shared_node)
{
    const struct model model = {0};
    struct user ada = {.state = "active"};
    struct owner owner = {.user = &ada};
    struct node node = *READY(.has_unknown_accounts = true);

    assert_string_equal(node_unusable_because(&model, &node), node_closed_because(&node));
    node.owners.items = &owner;
    node.owners.count = 1;
    assert_null(node_unusable_because(&model, &node));
    ada.state = "suspended";
    assert_string_equal(node_unusable_because(&model, &node), NO_ACTIVE_OWNER);
}

TEST(listings_tell_the_last_contact_only_of_a_ready_node)
{
    const struct model model = {0};
    struct node node = *READY(.host.has_error = true);

    assert_string_equal(node_listed_state(&model, &node), "pending");
    node.host.unreachable = true;
    assert_string_equal(node_listed_state(&model, &node), "unreachable");
    node.state = "quarantined";
    assert_string_equal(node_listed_state(&model, &node), "quarantined");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_goes_before_the_next),
        cmocka_unit_test(a_node_is_new_until_it_is_enrolled),
        cmocka_unit_test(an_owner_with_root_keeps_the_node_in_service),
        cmocka_unit_test(maintenance_ends_when_an_owner_with_root_leaves),
        cmocka_unit_test(a_node_changes_hands_when_anyone_loses_it),
        cmocka_unit_test(a_growing_team_or_a_new_date_is_no_hand_over),
        cmocka_unit_test(an_address_waits_for_its_last_node_and_for_the_servers),
        cmocka_unit_test(root_that_others_have_or_had_keeps_an_owner_away),
        cmocka_unit_test(a_held_node_is_not_served_and_is_listed_as_closed),
        cmocka_unit_test(unknown_accounts_close_only_a_shared_node),
        cmocka_unit_test(listings_tell_the_last_contact_only_of_a_ready_node),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
