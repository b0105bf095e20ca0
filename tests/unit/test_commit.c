/* The one way in which a change reaches the records. No host is contacted. */
#include "apply/commit.h"
#include "apply/desired.h"
#include "apply/results.h"
#include "scratch_lab.h"
#include "store/sql.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FLAG(name) ((const spark_option[]){{(name), NULL}, {0}})
#define ENTRIES(action) "SELECT count(*) FROM journal WHERE action = '" action "'"
#define USERS "SELECT count(*) FROM users"
#define OWNERS                                                                                     \
    "SELECT count(*) FROM assignments JOIN users u ON u.id = user_id WHERE valid_to IS NULL"

static int64_t number(spark_lab *lab, const char *query)
{
    int64_t result;

    assert_lab_ok(lab, sql_integer(lab, &result, SQL(query)));
    return result;
}

static void run(spark_lab *lab, const char *command, const char *const *operands)
{
    assert_lab_ok(lab, spark_call(lab, command, operands, NULL, NULL));
}

/* Gives the report, which the caller releases. */
static json_t *commit(spark_lab *lab, spark_status expected)
{
    AUTO_FREE char *text = NULL;

    if (spark_commit(lab, &text) != expected)
        fail_msg("the commit said: %s", spark_message(lab));
    return text ? json_loads(text, 0, NULL) : NULL;
}

static void run_and_commit(spark_lab *lab, const char *command, const char *const *operands)
{
    run(lab, command, operands);
    json_decref(commit(lab, SPARK_OK));
}

static const char *first_of(const json_t *report, const char *list, const char *field)
{
    return json_field(json_array_get(json_object_get(report, list), 0), field);
}

TEST(a_change_and_its_journal_commit_together)
{
    spark_lab *lab = scratch_lab(state);

    run(lab, "user add", LIST("ada"));
    assert_int_equal(number(lab, ENTRIES("user.add")), 0);

    json_auto_t *report = commit(lab, SPARK_OK);
    assert_string_equal(first_of(report, "changes", "action"), "user.add");
    assert_false(change_is_open(lab));
    assert_int_equal(number(lab, USERS), 1);
    assert_int_equal(number(lab, ENTRIES("user.add")), 1);
}

TEST(without_its_journal_a_change_is_not_recorded)
{
    spark_lab *lab = scratch_lab(state);

    assert_lab_ok(lab, sql_script(lab, "CREATE TEMP TRIGGER broken BEFORE INSERT ON main.journal"
                                       " BEGIN SELECT RAISE(ABORT, 'no journal today'); END"));
    run(lab, "user add", LIST("ada"));
    assert_lab_fails(lab, spark_commit(lab, NULL), SPARK_FAILED, "no journal today");
    assert_int_equal(number(lab, USERS), 0);
}

TEST(a_failed_change_spoils_the_transaction)
{
    spark_lab *lab = scratch_lab(state);

    run(lab, "user add", LIST("ada"));
    assert_lab_fails(lab, spark_user_suspend(lab, LIST("nobody2"), NULL), SPARK_INVALID, "nobody2");
    assert_lab_fails(lab, spark_user_add(lab, LIST("bob"), NULL), SPARK_INVALID, "a step failed");
    assert_lab_fails(lab, spark_commit(lab, NULL), SPARK_INVALID, "nobody2");
    assert_int_equal(number(lab, USERS), 0);
    run_and_commit(lab, "user add", LIST("bob"));
    assert_int_equal(number(lab, ENTRIES("user.add")), 1);
}

TEST(a_failed_query_spoils_nothing)
{
    spark_lab *lab = scratch_lab(state);
    AUTO_FREE char *answer = NULL;

    run(lab, "user add", LIST("ada"));
    assert_lab_fails(lab, spark_user_show(lab, "nobody2", NULL, &answer), SPARK_INVALID, "nobody2");
    json_decref(commit(lab, SPARK_OK));
    assert_int_equal(number(lab, USERS), 1);
}

TEST(a_dry_run_reports_and_records_nothing)
{
    spark_lab *lab = scratch_lab(state);

    assert_lab_ok(lab, spark_begin(lab, FLAG("dry-run")));
    run(lab, "user add", LIST("ada"));

    json_auto_t *report = commit(lab, SPARK_OK);
    assert_true(json_is_true(json_object_get(report, "dry_run")));
    assert_string_equal(first_of(report, "changes", "subject"), "ada");
    assert_int_equal(number(lab, USERS), 0);
    assert_int_equal(number(lab, ENTRIES("user.add")), 0);
}

static void add_enrolled_node(spark_lab *lab)
{
    run_and_commit(lab, "node add", LIST("spark1"));
    assert_lab_ok(lab, change_start(lab));
    assert_lab_ok(lab, sql_script(lab, "UPDATE hosts SET enrolled_at = now(), ssh_user = 'admin'"));
}

TEST(a_step_returns_the_hosts_that_it_affects)
{
    spark_lab *lab = scratch_lab(state);
    AUTO(desired, desired);

    add_enrolled_node(lab);
    assert_lab_ok(lab, commit_step(lab, &desired));
    assert_int_equal(desired.affected.count, 1);
    assert_string_equal(model_find_host(&desired.model, desired.affected.items[0])->name, "spark1");

    int64_t generation = desired.model.generation;
    assert_lab_ok(lab, commit_step(lab, &desired));
    assert_int_equal(desired.affected.count, 0);
    assert_int_equal(desired.model.generation, generation);
}

TEST(no_apply_leaves_the_hosts_pending)
{
    spark_lab *lab = scratch_lab(state);

    add_enrolled_node(lab);
    assert_lab_ok(lab, spark_begin(lab, FLAG("no-apply")));

    json_auto_t *report = commit(lab, SPARK_OK);
    assert_string_equal(first_of(report, "hosts", "result"), "pending");
    assert_int_equal(json_array_size(json_object_get(report, "pending")), 1);
    assert_lab_fails(lab, fail_if_pending(lab, NULL, false), SPARK_MISMATCH,
                     "spark1 does not match");
    assert_lab_ok(lab, fail_if_pending(lab, NULL, true));
}

TEST(effects_add_up)
{
    spark_lab *lab = scratch_lab(state);
    AUTO(effects, sum);
    CLEANUP(effects_free) struct effects first = {.must_go_through = true};
    CLEANUP(effects_free) struct effects second = {.checks_all_hosts = true};
    const struct plan_log accounts = {
        .changes = {.items = (char *[]){"accounts add ada"}, .count = 1}};
    const struct plan_log mounts = {.changes = {.items = (char *[]){"mounts new map"}, .count = 1}};
    AUTO_FREE char *text = NULL;

    effects_fail(&first, PARTLY_READ, "line 3");
    effects_fail(&second, HOST_FAILED, "spark1");
    assert_lab_ok(lab, integers_add(&first.hosts_to_check, 1, &lab->error));
    assert_lab_ok(lab, integers_add(&second.hosts_to_check, 2, &lab->error));
    assert_lab_ok(lab, report_host(lab, &first, "spark1", false, "failed", "why", &accounts));
    assert_lab_ok(lab, report_host(lab, &second, "spark1", false, NULL, NULL, &mounts));
    assert_lab_ok(lab, effects_add(&sum, &first, &lab->error));
    assert_lab_ok(lab, effects_add(&sum, &second, &lab->error));
    assert_true(sum.must_go_through && sum.checks_all_hosts && !sum.empties_group);
    assert_int_equal(sum.hosts_to_check.count, 2);
    assert_int_equal(sum.failure.reason, PARTLY_READ);
    assert_string_equal(sum.failure.message, "line 3; spark1");

    assert_lab_ok(lab, give_report(lab, &sum, &text));
    json_auto_t *report = json_loads(text, 0, NULL);
    assert_int_equal(json_array_size(json_object_get(report, "hosts")), 1);
    assert_string_equal(first_of(report, "hosts", "result"), "changed");
    assert_string_equal(first_of(report, "hosts", "detail"), "accounts, mounts");
}

TEST(a_partial_failure_commits_and_is_returned)
{
    spark_lab *lab = scratch_lab(state);

    run(lab, "user add", LIST("ada"));
    effects_fail(&lab->effects, PARTLY_READ, "line 3 is no login");

    json_auto_t *report = commit(lab, SPARK_MISMATCH);
    assert_string_equal(spark_reason(lab), "partly-read");
    assert_string_equal(first_of(report, "changes", "subject"), "ada");
    assert_int_equal(number(lab, USERS), 1);
}

/* The person at the terminal, and what another administrator does while they think. */
struct asked {
    const char *answer;
    const char *config;
    const char *other_command;
    const char *const *other_operands;
    int questions;
    int notes;
};

static int answer_question(void *data, spark_question kind, const char *prompt, char *answer,
                           size_t size)
{
    struct asked *asked = data;

    asked->questions++;
    assert_int_equal(kind, SPARK_ASK_CONFIRM);
    assert_non_null(strstr(prompt, "ada would lose the assignment of spark1"));
    if (asked->other_command) {
        spark_lab *other = spark_new(asked->config);
        assert_non_null(other);
        assert_lab_ok(other, spark_begin(other, FLAG("yes")));
        run_and_commit(other, asked->other_command, asked->other_operands);
        spark_free(other);
    }
    return snprintf(answer, size, "%s", asked->answer) < 0;
}

static void count_note(void *data, spark_notice level, const char *text)
{
    ((struct asked *)data)->notes += level == SPARK_NOTE && streq(text, "it is done");
}

static spark_lab *replace_owner(void **state, struct asked *asked)
{
    spark_lab *lab = scratch_lab(state);

    asked->config = ((struct scratch_lab *)*state)->config.data;
    run(lab, "user add", LIST("ada", "bob", "cy"));
    run(lab, "node add", LIST("spark1"));
    run_and_commit(lab, "node assign", LIST("spark1", "ada"));
    spark_on_question(lab, answer_question, asked);
    spark_on_notice(lab, count_note, asked);
    run(lab, "node assign", LIST("spark1", "bob"));
    assert_lab_ok(lab, strings_add(&lab->effects.notes, "it is done", &lab->error));
    return lab;
}

TEST(a_refusal_changes_nothing)
{
    struct asked asked = {.answer = "no"};
    spark_lab *lab = replace_owner(state, &asked);

    assert_lab_fails(lab, spark_commit(lab, NULL), SPARK_REFUSED, "nothing was changed");
    assert_string_equal(spark_reason(lab), "needs-yes");
    assert_int_equal(asked.questions, 1);
    assert_int_equal(asked.notes, 0);
    assert_int_equal(number(lab, OWNERS " AND login = 'ada'"), 1);
    assert_int_equal(number(lab, ENTRIES("node.release")), 0);
}

TEST(a_disabled_account_is_suspended_despite_a_refusal)
{
    struct asked asked = {.answer = "no"};
    spark_lab *lab = replace_owner(state, &asked);

    spark_rollback(lab);
    assert_lab_ok(lab, sql_script(lab, "UPDATE users SET directory_id = 'c' WHERE login = 'cy'"));
    run(lab, "node assign", LIST("spark1", "bob"));
    assert_lab_ok(lab, strings_add(&lab->effects.disabled, "c", &lab->error));
    assert_lab_fails(lab, spark_commit(lab, NULL), SPARK_REFUSED, "apart from suspending");
    assert_int_equal(number(lab, OWNERS " AND login = 'ada'"), 1);
    assert_int_equal(number(lab, ENTRIES("node.release")), 0);
    assert_int_equal(
        number(lab, "SELECT state = 'suspended' FROM current_users WHERE login = 'cy'"), 1);
}

TEST(a_step_asks_nothing)
{
    struct asked asked = {.answer = "no"};
    spark_lab *lab = replace_owner(state, &asked);

    assert_lab_ok(lab, commit_step(lab, NULL));
    assert_int_equal(asked.questions, 0);
    assert_int_equal(number(lab, OWNERS " AND login = 'bob'"), 1);
}

TEST(an_agreed_change_is_redone_after_another_writer)
{
    struct asked asked = {
        .answer = "yes", .other_command = "group add", .other_operands = LIST("g1")};
    spark_lab *lab = replace_owner(state, &asked);

    json_decref(commit(lab, SPARK_OK));
    assert_int_equal(asked.notes, 1);
    assert_int_equal(number(lab, OWNERS), 1);
    assert_int_equal(number(lab, OWNERS " AND login = 'bob'"), 1);
    assert_int_equal(number(lab, ENTRIES("node.release") " AND seq > (SELECT seq FROM journal"
                                                         " WHERE subject = 'g1')"),
                     1);
}

TEST(a_sync_that_began_nothing_does_not_stop_a_later_redo)
{
    struct asked asked = {.answer = "yes"};
    spark_lab *lab = replace_owner(state, &asked);

    spark_rollback(lab);
    change_never_redo(lab);
    run_and_commit(lab, "node assign", LIST("spark1", "bob"));
    assert_int_equal(asked.questions, 1);
    assert_int_equal(number(lab, OWNERS " AND login = 'bob'"), 1);
}

TEST(it_is_not_redone_if_what_it_rests_on_has_changed)
{
    struct asked asked = {
        .answer = "yes", .other_command = "node assign", .other_operands = LIST("spark1", "cy")};
    spark_lab *lab = replace_owner(state, &asked);

    assert_lab_fails(lab, spark_commit(lab, NULL), SPARK_REFUSED, "changed meanwhile");
    assert_int_equal(number(lab, OWNERS), 1);
    assert_int_equal(number(lab, OWNERS " AND login = 'cy'"), 1);
}

TEST(a_change_closes_what_has_expired_and_a_note_does_not)
{
    spark_lab *lab = scratch_lab(state);

    run(lab, "user add", LIST("ada"));
    run(lab, "node add", LIST("spark1"));
    run(lab, "node assign", LIST("spark1", "ada"));
    assert_lab_ok(lab, sql_script(lab, "UPDATE assignments SET ends_at = now() + 1"));
    json_decref(commit(lab, SPARK_OK));

    int64_t generation = number(lab, "SELECT generation FROM lab");
    assert_lab_ok(lab, change_start_note(lab));
    assert_lab_ok(lab, journal_add(lab, "node.run", "spark1", "true"));
    assert_lab_ok(lab, commit_step(lab, NULL));
    assert_int_equal(number(lab, ENTRIES("node.run")), 1);
    assert_int_equal(number(lab, OWNERS), 1);
    assert_int_equal(number(lab, "SELECT generation FROM lab"), generation);

    json_decref(commit(lab, SPARK_OK));
    assert_int_equal(number(lab, OWNERS), 0);
    assert_int_equal(number(lab, ENTRIES("node.expire-owner")), 1);
}

static void let_memberships_run_out(void *lab, const char *task, size_t done, size_t total)
{
    if (streq(task, "applying") && done == total)
        assert_lab_ok(lab, sql_script(lab, "UPDATE memberships SET ends_at = 1"));
}

TEST(what_expires_during_an_apply_is_closed_by_it)
{
    spark_lab *lab = scratch_lab(state);

    run(lab, "user add", LIST("ada"));
    run(lab, "group add", LIST("g1"));
    run(lab, "group add-member", LIST("g1", "ada"));
    run_and_commit(lab, "node add", LIST("spark1"));
    spark_on_progress(lab, let_memberships_run_out, lab);
    assert_lab_fails(lab, spark_call(lab, "apply", LIST("spark1"), NULL, NULL), SPARK_MISMATCH,
                     "spark1 is not enrolled");
    assert_int_equal(number(lab, ENTRIES("group.expire-member")), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(a_change_and_its_journal_commit_together),
        LAB_TEST(without_its_journal_a_change_is_not_recorded),
        LAB_TEST(a_failed_change_spoils_the_transaction),
        LAB_TEST(a_failed_query_spoils_nothing),
        LAB_TEST(a_dry_run_reports_and_records_nothing),
        LAB_TEST(a_step_returns_the_hosts_that_it_affects),
        LAB_TEST(no_apply_leaves_the_hosts_pending),
        LAB_TEST(effects_add_up),
        LAB_TEST(a_partial_failure_commits_and_is_returned),
        LAB_TEST(a_refusal_changes_nothing),
        LAB_TEST(a_disabled_account_is_suspended_despite_a_refusal),
        LAB_TEST(a_step_asks_nothing),
        LAB_TEST(an_agreed_change_is_redone_after_another_writer),
        LAB_TEST(a_sync_that_began_nothing_does_not_stop_a_later_redo),
        LAB_TEST(it_is_not_redone_if_what_it_rests_on_has_changed),
        LAB_TEST(a_change_closes_what_has_expired_and_a_note_does_not),
        LAB_TEST(what_expires_during_an_apply_is_closed_by_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
