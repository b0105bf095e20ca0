/* Who can reach an export or a home: by a grant, or as root on a team's node. */
#include "unit.h"

#include "policy/folder_access.h"
#include "policy/node_state.h"

enum {
    ADA = 1,
    BOB,
    EXPORT = 7,
    NODE = 9,
};

/* Ada and Bob own one node, on which Bob has root. Only Ada may write to the export. */
struct team {
    uint64_t active, on_node, writers;
    struct user users[2];
    struct export export;
    struct reach reach;
    struct node_users node_users;
    struct owner owners[2];
    struct node node;
    struct model model;
};

static void make_team(struct team *team)
{
    *team = (struct team){
        .active = 3,
        .on_node = 3,
        .writers = 1,
        .users = {{.id = ADA}, {.id = BOB}},
        .export = {.id = EXPORT, .readers = {&team->writers, 1}, .writers = {&team->writers, 1}},
        .reach = {.mode = MODE_WRITE},
        .node_users = {.users = {&team->on_node, 1}, .exports = &team->reach},
        .owners = {{.user = &team->users[0]}, {.user = &team->users[1], .sudo = true}},
        .node = {.host.id = NODE,
                 .state = "ready",
                 .storage_address = "10.0.0.1",
                 .owners = {team->owners, 2, 2},
                 .users = &team->node_users},
        .model = {.users = {team->users, 2, 2},
                  .exports = {&team->export, 1, 1},
                  .nodes = {&team->node, 1, 1},
                  .active = {&team->active, 1}},
    };
}

static void assert_access(const struct team *team, int64_t export_id, int64_t home_of,
                          int64_t user_id, enum mode mode, int64_t root_on)
{
    struct user_access by_id[BOB + 1] = {{0}};

    folder_access(&team->model, export_id, home_of, by_id);
    assert_int_equal(by_id[user_id].mode, mode);
    assert_int_equal(by_id[user_id].root_on, root_on);
}

TEST(root_on_a_teams_node_reaches_what_the_other_owners_do)
{
    struct team team;

    make_team(&team);
    assert_access(&team, EXPORT, 0, ADA, MODE_WRITE, 0);
    assert_access(&team, EXPORT, 0, BOB, MODE_WRITE, NODE);
    assert_access(&team, 0, ADA, BOB, MODE_WRITE, NODE);
    assert_access(&team, 0, BOB, BOB, MODE_WRITE, 0);
    assert_access(&team, 0, BOB, ADA, MODE_NONE, 0);
}

TEST(root_gives_nothing_on_a_node_without_exports_or_to_one_who_cannot_log_in)
{
    struct team team;

    make_team(&team);
    team.node.state = "quarantined";
    assert_access(&team, EXPORT, 0, BOB, MODE_NONE, 0);
    make_team(&team);
    team.on_node = 1;
    assert_access(&team, EXPORT, 0, BOB, MODE_NONE, 0);
}

TEST(nobody_reaches_the_home_of_a_user_who_is_not_active)
{
    struct team team;

    make_team(&team);
    team.active = team.on_node = 2;
    assert_access(&team, 0, ADA, ADA, MODE_NONE, 0);
    assert_access(&team, 0, ADA, BOB, MODE_NONE, 0);
}

TEST(only_a_shared_node_in_service_takes_jobs)
{
    struct team team;

    make_team(&team);
    assert_false(node_takes_jobs(&team.node));
    team.node.owners.count = 0;
    assert_true(node_takes_jobs(&team.node));
    team.node.has_unknown_accounts = true;
    assert_false(node_takes_jobs(&team.node));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(root_on_a_teams_node_reaches_what_the_other_owners_do),
        cmocka_unit_test(root_gives_nothing_on_a_node_without_exports_or_to_one_who_cannot_log_in),
        cmocka_unit_test(nobody_reaches_the_home_of_a_user_who_is_not_active),
        cmocka_unit_test(only_a_shared_node_in_service_takes_jobs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
