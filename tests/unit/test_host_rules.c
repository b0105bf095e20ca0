/* A host's own accounts, hand-overs, and machines that come back. */
#include "unit.h"

#include "policy/hosts.h"

static bool shuts(struct notable_account_row account)
{
    const struct notable_account_rows accounts = {.items = &account, .count = 1};
    struct error error;
    AUTO_STRINGS(logins);

    account.node_id = account.node_id ? account.node_id : 1;
    assert_ok(accounts_that_shut(&accounts, 1, &logins, &error));
    return logins.count;
}

#define SHUTS(...) shuts((struct notable_account_row){__VA_ARGS__})

TEST(an_account_that_could_reach_others_files_shuts_its_node_until_it_is_accepted)
{
    assert_true(SHUTS(.login = "ops", .privileged = true));
    assert_true(SHUTS(.login = "ops", .has_others_uid = true));
    assert_false(SHUTS(.login = "ops"));
    assert_false(SHUTS(.login = "ops", .privileged = true, .accepted = true));
    assert_false(SHUTS(.login = "ops", .privileged = true, .is_manager = true));
    assert_false(SHUTS(.login = "ops", .privileged = true, .node_id = 2));
    assert_false(SHUTS(.login = "root", .privileged = true));
}

TEST(only_a_persons_account_with_a_plain_name_is_admitted)
{
    assert_true(account_may_be_admitted("nvidia", 1000));
    assert_false(account_may_be_admitted("daemon", 999));
    assert_false(account_may_be_admitted("nobody", 65534));
    assert_false(account_may_be_admitted("campus", -1));
    assert_false(account_may_be_admitted("a:ALL", 1000));
}

TEST(a_local_account_is_shut_out_with_its_user_unless_sparklab_logs_in_by_it)
{
    struct user user = {.login = "ada", .uid = 1001, .state = "active"};
    struct local_account account = {.login = "ada", .uid = 1001};
    const struct model model = {.users = {.items = &user, .count = 1}};
    struct node node = {.host = {.ssh_user = "ops", .accounts = {.items = &account, .count = 1}}};

    assert_false(account_is_shut_out(&model, &node, &account));
    user.state = "suspended";
    assert_true(account_is_shut_out(&model, &node, &account));
    assert_false(
        account_is_shut_out(&model, &node, &(struct local_account){.login = "bob", .uid = 1001}));
    node.host.ssh_user = "ada";
    assert_false(account_is_shut_out(&model, &node, &account));
}

static bool stays(bool has_owners, struct handover_row owner)
{
    struct handover_row owners[] = {{.left_lab = true}, owner};

    return scratch_may_stay(&(struct handover_rows){.items = owners, .count = 2}, has_owners);
}

#define STAYS(has_owners, ...) stays((has_owners), (struct handover_row){__VA_ARGS__})

TEST(scratch_stays_only_if_every_owner_left_without_anyone_being_asked)
{
    assert_true(STAYS(false, .left_lab = true));
    assert_true(STAYS(false, .by_course = true, .left_running_course = true));
    assert_false(STAYS(false, .by_course = true, .left_lab = true));
    assert_false(STAYS(false, .left_lab = false));
    assert_false(STAYS(false, .left_lab = true, .ran_out = true));
    assert_false(STAYS(true, .left_lab = true, .is_new = true));
    assert_true(STAYS(false, .left_lab = true, .follows_handover = true));
    assert_false(STAYS(true, .left_lab = true, .follows_handover = true));
    assert_false(scratch_may_stay(&(struct handover_rows){0}, false));
}

TEST(a_system_on_which_a_user_had_root_does_not_pass_for_a_new_one)
{
    assert_false(machine_is_untrusted(&(struct machine_row){0}, true));
    assert_false(machine_is_untrusted(&(struct machine_row){.root_as_this = true}, false));
    assert_true(machine_is_untrusted(&(struct machine_row){.root_as_this = true}, true));
    assert_true(machine_is_untrusted(&(struct machine_row){.root_as_other = true}, false));
    assert_true(
        machine_is_untrusted(&(struct machine_row){.root_before_replacement = true}, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            an_account_that_could_reach_others_files_shuts_its_node_until_it_is_accepted),
        cmocka_unit_test(only_a_persons_account_with_a_plain_name_is_admitted),
        cmocka_unit_test(a_local_account_is_shut_out_with_its_user_unless_sparklab_logs_in_by_it),
        cmocka_unit_test(scratch_stays_only_if_every_owner_left_without_anyone_being_asked),
        cmocka_unit_test(a_system_on_which_a_user_had_root_does_not_pass_for_a_new_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
