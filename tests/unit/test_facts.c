/* Facts are closed and never overwritten, ids are given once, and names find their records. */
#include "scratch_lab.h"

#include "apply/commit.h"
#include "apply/derive.h"
#include "apply/model.h"
#include "policy/access.h"
#include "store/counters.h"
#include "store/exports.h"
#include "store/facts.h"
#include "store/lookup.h"
#include "store/nodes.h"

#define OK(call) assert_lab_ok(lab, (call))

enum {
    DAY = 86400000
};

/* Gives the time of the transaction that it ends, and begins the next. */
static int64_t commit(spark_lab *lab)
{
    int64_t time = lab->now;

    OK(commit_step(lab, NULL));
    OK(change_start(lab));
    return time;
}

/* In an open change: the user ada, and the export data. */
static struct grant_fact add_ada_and_data(spark_lab *lab)
{
    struct grant_fact grant = {0};

    OK(spark_user_add(lab, (const char *const[]){"ada", NULL}, NULL));
    OK(find_user(lab, "ada", &grant.user_id));
    OK(export_create(lab, "data", "dataset", 0, NULL, false, &grant.export_id));
    return grant;
}

static enum mode mode_at(spark_lab *lab, const struct grant_fact *grant, int64_t time)
{
    AUTO(model, model);

    OK(model_load(lab, time, &model));
    const struct user *user = model_find(&model.users, grant->user_id);
    const struct export *export = model_find(&model.exports, grant->export_id);
    return user && export ? user_mode(&model, user, export) : MODE_NONE;
}

TEST(the_records_can_be_read_as_of_any_time)
{
    spark_lab *lab = scratch_lab(state);
    struct grant_fact grant = add_ada_and_data(lab);

    OK(grant_open(lab, &grant));
    int64_t granted = commit(lab);
    grant.writable = true;
    OK(grant_open(lab, &grant));
    int64_t widened = commit(lab);
    OK(export_retire(lab, grant.export_id));
    int64_t retired = commit(lab);

    assert_int_equal(mode_at(lab, &grant, granted - 1), MODE_NONE);
    assert_int_equal(mode_at(lab, &grant, granted), MODE_READ);
    assert_int_equal(mode_at(lab, &grant, widened - 1), MODE_READ);
    assert_int_equal(mode_at(lab, &grant, widened), MODE_WRITE);
    assert_int_equal(mode_at(lab, &grant, retired - 1), MODE_WRITE);
    assert_int_equal(mode_at(lab, &grant, retired), MODE_NONE);
}

TEST(work_on_homes_does_not_commit_the_callers_change)
{
    static const char *const commands[] = {"user move", "user archive", "user restore",
                                           "user purge"};
    spark_lab *lab = scratch_lab(state);

    add_ada_and_data(lab);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        assert_lab_fails(
            lab, spark_call(lab, commands[i], (const char *const[]){"ada", NULL}, NULL, NULL),
            SPARK_INVALID, "roll back the open change");
}

TEST(an_end_date_counts_before_anything_closes_the_fact_and_outlasts_a_new_mode)
{
    spark_lab *lab = scratch_lab(state);
    struct grant_fact grant = add_ada_and_data(lab);
    int64_t end = grant.ends_at = lab->now + DAY;

    OK(grant_open(lab, &grant));
    commit(lab);
    grant.writable = true;
    grant.ends_at = KEEP_END;
    OK(grant_open(lab, &grant));
    assert_int_equal(mode_at(lab, &grant, end - 1), MODE_WRITE);
    assert_int_equal(mode_at(lab, &grant, end), MODE_NONE);
}

TEST(a_fact_that_stands_already_is_not_journalled_again)
{
    spark_lab *lab = scratch_lab(state);
    struct grant_fact grant = add_ada_and_data(lab);

    OK(grant_open(lab, &grant));
    commit(lab);
    size_t entries = change_entry_count(lab);
    OK(grant_open(lab, &grant));
    OK(derive_states(lab));
    assert_int_equal(change_entry_count(lab), entries);
}

TEST(a_membership_keeps_the_role_and_end_that_are_not_given)
{
    spark_lab *lab = scratch_lab(state);
    struct grant_fact grant = add_ada_and_data(lab);
    struct membership place = {.user_id = grant.user_id, .source = "manual", .role = "staff"};
    struct standing ada;

    OK(spark_call(lab, "group add", (const char *const[]){"vision", NULL}, NULL, NULL));
    OK(find_group(lab, "vision", &place.group_id));
    OK(grant_open(lab, &(struct grant_fact){.export_id = grant.export_id,
                                            .group_id = place.group_id,
                                            .staff_only = true}));
    OK(membership_open(lab, &place));
    commit(lab);
    place.role = NULL;
    int64_t end = place.ends_at = lab->now + DAY;
    OK(membership_open(lab, &place));
    int64_t dated = commit(lab);
    place.role = "member";
    place.ends_at = KEEP_END;
    OK(membership_open(lab, &place));

    assert_int_equal(mode_at(lab, &grant, dated), MODE_READ);
    assert_int_equal(mode_at(lab, &grant, lab->now), MODE_NONE);
    OK(standing_load(lab, grant.user_id, &ada));
    assert_int_equal(ada.memberships_end, end);
}

TEST(an_owner_who_leaves_loses_the_node_from_then_on)
{
    spark_lab *lab = scratch_lab(state);
    int64_t ada = add_ada_and_data(lab).user_id;
    AUTO(model, before);
    AUTO(model, after);
    int64_t node;

    OK(node_add(lab, (struct node_values){.name = "spark01"}, &(integers){0}));
    OK(find_node(lab, "spark01", &node));
    OK(assignment_open(lab, node, ada, false, 0));
    commit(lab);
    OK(record_set(lab, (&(struct record){"users", ada, "user.set", "ada"}), "removed", 1));
    int64_t left = commit(lab);

    OK(model_load(lab, left - 1, &before));
    OK(model_load(lab, left, &after));
    assert_int_equal(before.nodes.items[0].owners.count, 1);
    assert_int_equal(after.nodes.items[0].owners.count, 0);
    assert_string_equal(after.users.items[0].state, "removed");
}

TEST(an_id_is_never_given_twice)
{
    spark_lab *lab = scratch_lab(state);
    int64_t first;
    int64_t next;

    OK(change_start(lab));
    OK(allocate_unix_id(lab, &first));
    commit(lab);
    OK(db_counters_raise(lab, first - 1, 0, 0));
    OK(allocate_unix_id(lab, &next));
    assert_int_equal(next, first + 1);
    OK(db_counters_raise(lab, first + 100, 0, 0));
    OK(allocate_unix_id(lab, &next));
    assert_int_equal(next, first + 101);
}

TEST(a_new_export_with_a_retired_name_has_ids_of_its_own)
{
    spark_lab *lab = scratch_lab(state);
    int64_t id = add_ada_and_data(lab).export_id;
    int64_t made = commit(lab);
    AUTO(model, before);
    AUTO(model, after);

    OK(export_retire(lab, id));
    assert_lab_fails(lab, find_export(lab, "data", &id), SPARK_INVALID, "no export 'data'");
    assert_int_equal(lab->error.reason, UNKNOWN_EXPORT);
    OK(export_create(lab, "data", "dataset", 0, NULL, false, &id));
    OK(model_load(lab, made, &before));
    OK(model_load(lab, lab->now, &after));
    assert_true(after.exports.items[0].reader_gid > before.exports.items[0].writer_gid);
    assert_true(after.exports.items[0].project_id > before.exports.items[0].project_id);
}

TEST(a_host_list_finds_each_node_once_in_the_order_written)
{
    spark_lab *lab = scratch_lab(state);
    AUTO_INTEGERS(ids);
    int64_t last;

    OK(spark_call(lab, "node add", (const char *const[]){"spark[01-03]", NULL}, NULL, NULL));
    OK(find_node(lab, "SPARK03", &last));
    OK(find_nodes(lab, "spark03,@default", &ids));
    assert_int_equal(ids.count, 3);
    assert_int_equal(ids.items[0], last);
    assert_lab_fails(lab, find_node(lab, "spark9", &last), SPARK_INVALID, "only spark[01-03]");
    assert_int_equal(lab->error.reason, UNKNOWN_NODE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(the_records_can_be_read_as_of_any_time),
        LAB_TEST(work_on_homes_does_not_commit_the_callers_change),
        LAB_TEST(an_end_date_counts_before_anything_closes_the_fact_and_outlasts_a_new_mode),
        LAB_TEST(a_fact_that_stands_already_is_not_journalled_again),
        LAB_TEST(a_membership_keeps_the_role_and_end_that_are_not_given),
        LAB_TEST(an_owner_who_leaves_loses_the_node_from_then_on),
        LAB_TEST(an_id_is_never_given_twice),
        LAB_TEST(a_new_export_with_a_retired_name_has_ids_of_its_own),
        LAB_TEST(a_host_list_finds_each_node_once_in_the_order_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
