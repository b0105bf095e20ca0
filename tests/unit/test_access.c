/* Who may use which node and export, and the export rules that follow, in a lab made by hand. */
#include "unit.h"

#include "policy/access.h"
#include "policy/shares.h"

static struct error error;

/* Two nodes in a pool for a course that has ada as staff and bob as a student. eve is in none. */
static struct model model;
static struct user *ada, *bob, *eve;
static struct node *first, *second;
static struct group *course;
static struct server *server;
static struct export *data;

#define MODEL_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define PUSH(vector, ...)                                                                          \
    do {                                                                                           \
        assert_non_null(vector_push(vector));                                                      \
        (vector)->items[(vector)->count - 1] = (__typeof__((vector)->items[0])){__VA_ARGS__};      \
    } while (0)

static int set_up(void **state __attribute__((unused)))
{
    model.time = 100;
    PUSH(&model.servers, .homes = "/srv/home", .security = "sys", .separates_roles = true);
    server = model.servers.items;
    PUSH(&model.users, .uid = 5001, .login = "ada", .state = "active", .server = server);
    PUSH(&model.users, .uid = 5002, .login = "bob", .state = "active", .server = server);
    PUSH(&model.users, .uid = 5003, .login = "eve", .state = "active", .server = server);
    ada = model.users.items;
    bob = ada + 1;
    eve = ada + 2;
    PUSH(&model.groups, .id = 2);
    course = model.groups.items;
    assert_ok(bitset_init(&course->members, 3, &error));
    assert_ok(bitset_init(&course->staff, 3, &error));
    bitset_add(&course->members, 0);
    bitset_add(&course->members, 1);
    bitset_add(&course->staff, 0);
    PUSH(&model.pools, .id = 1);
    PUSH(&model.pools.items->groups, 0);
    PUSH(&model.nodes, .state = "ready", .storage_address = "10.1.0.1");
    PUSH(&model.nodes, .state = "ready", .storage_address = "10.1.0.2");
    first = model.nodes.items;
    second = first + 1;
    PUSH(&first->pools, 0);
    PUSH(&second->pools, 0);
    PUSH(&model.exports, .name = "data", .server = server, .path = "/srv/share/data");
    data = model.exports.items;
    assert_ok(bitset_init(&data->students, 3, &error));
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    model_free(&model);
    return 0;
}

static bool may_use(const struct user *user, const struct node *node)
{
    return bitset_has(&node->users->users, position_in(&model.users, user));
}

static void grant_staff_writing(void)
{
    PUSH(&data->grants, .group = course, .mode = MODE_READ);
    PUSH(&data->grants, .group = course, .staff_only = true, .mode = MODE_WRITE);
}

/* As "LABEL ADDRESS MODE SQUASHED-UID; ...". */
static void expect_rules(const char *expected)
{
    AUTO_SHARES(list);
    AUTO_BUFFER(text);

    assert_ok(shares_of_server(&model, server, &list, &error));
    EACH (share, &list)
        EACH (client, &share->clients)
            buffer_printf(&text, "%s%s %s %s %d", text.length ? "; " : "", share->label,
                          client->address, client->writable ? "rw" : "ro", (int)client->squash_uid);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(a_pool_admits_its_groups_and_nobody_has_an_export_without_a_grant)
{
    assert_ok(access_derive(&model, &error));
    assert_true(may_use(ada, first) && may_use(bob, first) && !may_use(eve, first));
    assert_ptr_equal(first->users, second->users);
    assert_int_equal(user_mode(&model, ada, data), MODE_NONE);
    expect_rules("home 10.1.0.1 rw 0; home 10.1.0.2 rw 0");
}

TEST(the_widest_grant_counts_on_the_nodes_that_one_may_use)
{
    grant_staff_writing();
    PUSH(&data->grants, .user = eve, .mode = MODE_WRITE);
    assert_ok(access_derive(&model, &error));
    assert_int_equal(user_mode_on(&model, ada, data, first), MODE_WRITE);
    assert_int_equal(user_mode_on(&model, bob, data, first), MODE_READ);
    assert_int_equal(user_mode(&model, eve, data), MODE_WRITE);
    assert_int_equal(user_mode_on(&model, eve, data, first), MODE_NONE);
}

TEST(someone_who_is_suspended_or_has_yet_to_start_has_nothing)
{
    grant_staff_writing();
    ada->state = "suspended";
    bob->starts_at = model.time + 1;
    assert_ok(access_derive(&model, &error));
    assert_int_equal(user_mode(&model, ada, data), MODE_NONE);
    assert_int_equal(user_mode(&model, bob, data), MODE_NONE);
    expect_rules("");
}

TEST(no_grant_lets_a_student_write_to_a_course)
{
    data->has_hand_in = true;
    bitset_add(&data->students, position_in(&model.users, bob));
    PUSH(&data->grants, .user = bob, .mode = MODE_WRITE);
    assert_ok(access_derive(&model, &error));
    assert_int_equal(user_mode_on(&model, bob, data, first), MODE_READ);
    /* Work is handed in through the same rule. */
    assert_int_equal(first->users->exports[0].mode, MODE_WRITE);
}

TEST(an_owner_has_the_node_alone_and_it_reaches_only_what_is_theirs)
{
    PUSH(&data->grants, .group = course, .mode = MODE_READ);
    PUSH(&second->owners, .user = eve);
    assert_ok(access_derive(&model, &error));
    assert_true(may_use(eve, second) && !may_use(ada, second));
    expect_rules("home 10.1.0.1 rw 0; own/eve 10.1.0.2 rw 5003; share/data 10.1.0.1 ro 0");
}

TEST(a_node_that_is_kept_for_later_takes_nobody)
{
    PUSH(&second->owners, .user = eve, .starts_at = model.time + 1);
    assert_ok(access_derive(&model, &error));
    assert_int_equal(second->users->user_count, 0);
    expect_rules("home 10.1.0.1 rw 0");
}

TEST(a_closed_node_takes_nobody_and_one_in_a_hand_over_gets_no_rules)
{
    first->state = "needs-reimage";
    second->handover = 1;
    assert_ok(access_derive(&model, &error));
    assert_true(!may_use(ada, first) && may_use(ada, second));
    expect_rules("");
}

TEST(it_is_read_only_where_the_server_cannot_tell_readers_from_writers)
{
    server->separates_roles = false;
    grant_staff_writing();
    PUSH(&second->owners, .user = ada);
    assert_ok(access_derive(&model, &error));
    assert_true(first->users->exports[0].made_read_only);
    assert_int_equal(user_mode_on(&model, ada, data, first), MODE_READ);
    assert_int_equal(user_mode_on(&model, ada, data, second), MODE_WRITE);
}

TEST(access_to_a_node_ends_at_the_soonest_date_that_it_rests_on)
{
    PUSH(&ada->groups, course->id, 300);
    PUSH(&second->owners, .user = ada, .ends_at = 500);
    assert_int_equal(access_ends_at(&model, ada, first), 300);
    assert_int_equal(access_ends_at(&model, ada, second), 500);
    ada->ends_at = 200;
    assert_int_equal(access_ends_at(&model, ada, first), 200);
    assert_int_equal(access_ends_at(&model, ada, second), 200);
}

TEST(a_local_account_is_the_user_only_with_both_login_and_uid)
{
    PUSH(&first->host.accounts, .login = "ada", .uid = ada->uid);
    PUSH(&first->host.accounts, .login = "bob", .uid = eve->uid);
    assert_int_equal(user_local_standing(ada, &first->host), LOCAL_SAME);
    assert_int_equal(user_local_standing(bob, &first->host), LOCAL_CLASH);
    assert_int_equal(user_local_standing(eve, &first->host), LOCAL_CLASH);
    assert_int_equal(user_local_standing(ada, &second->host), LOCAL_ABSENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(a_pool_admits_its_groups_and_nobody_has_an_export_without_a_grant),
        MODEL_TEST(the_widest_grant_counts_on_the_nodes_that_one_may_use),
        MODEL_TEST(someone_who_is_suspended_or_has_yet_to_start_has_nothing),
        MODEL_TEST(no_grant_lets_a_student_write_to_a_course),
        MODEL_TEST(an_owner_has_the_node_alone_and_it_reaches_only_what_is_theirs),
        MODEL_TEST(a_node_that_is_kept_for_later_takes_nobody),
        MODEL_TEST(a_closed_node_takes_nobody_and_one_in_a_hand_over_gets_no_rules),
        MODEL_TEST(it_is_read_only_where_the_server_cannot_tell_readers_from_writers),
        MODEL_TEST(access_to_a_node_ends_at_the_soonest_date_that_it_rests_on),
        MODEL_TEST(a_local_account_is_the_user_only_with_both_login_and_uid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
