/* Typed rows, and the journal's chain. */
#include "apply/commit.h"
#include "scratch_lab.h"
#include "store/change.sql.h"
#include "store/commit.sql.h"
#include "store/journal.h"
#include "store/sql.h"
#include "store/users.sql.h"

static void add_user(spark_lab *lab, const char *login, const char *name)
{
    assert_lab_ok(lab, spark_user_add(lab, (const char *const[]){login, NULL},
                                      (const spark_option[]){{"name", name}, {0}}));
    assert_lab_ok(lab, spark_commit(lab, NULL));
}

/* The number of the first entry whose hash is wrong, or 0. */
static int64_t first_break(spark_lab *lab)
{
    char hash[DIGEST_TEXT_SIZE] = "";
    AUTO(journal_end_row, end);

    assert_lab_ok(lab, db_journal_end(lab, &end));
    assert_true(end.head > 0);
    for (int64_t seq = 1; seq <= end.head; seq++) {
        AUTO_BUFFER(stored);
        assert_lab_ok(lab, journal_hash(lab, seq, hash, hash));
        assert_lab_ok(lab,
                      sql_text(lab, &stored, SQL("SELECT hash FROM journal WHERE seq = ?", seq)));
        if (!streq(buffer_text(&stored), hash))
            return seq;
    }
    assert_string_equal(end.hash, hash);
    return 0;
}

TEST(a_row_has_typed_fields_and_outlasts_its_statement)
{
    spark_lab *lab = scratch_lab(state);
    const char *name = "Ada'); DROP TABLE users; --";
    AUTO(user_row, ada);
    AUTO(user_row, other);

    add_user(lab, "ada", name);
    add_user(lab, "bob", "Bob");
    assert_lab_ok(lab, db_user(lab, 1, &ada));
    assert_lab_ok(lab, db_user(lab, 2, &other));
    assert_true(ada.found && ada.by_hand && !ada.suspended);
    assert_string_equal(ada.name, name);
    assert_string_equal(other.login, "bob");
    assert_int_equal(other.uid, ada.uid + 1);

    assert_lab_ok(lab, db_user(lab, 3, &other));
    assert_false(other.found);
    assert_null(other.login);
    assert_int_equal(other.uid, 0);
}

TEST(all_rows_are_appended_in_order)
{
    spark_lab *lab = scratch_lab(state);
    AUTO(pending_host_rows, pending);

    assert_lab_ok(lab, spark_node_add(lab, "spark[1-2]", NULL));
    assert_lab_ok(lab, db_hosts_pending(lab, &pending));
    assert_int_equal(pending.count, 0);
    assert_lab_ok(lab, sql_script(lab, "UPDATE hosts SET wanted_generation = 1"));
    assert_lab_ok(lab, db_hosts_pending(lab, &pending));
    assert_int_equal(pending.count, 2);
    assert_string_equal(pending.items[0].name, "spark1");
    assert_string_equal(pending.items[1].name, "spark2");
}

TEST(json_columns_have_the_type_that_their_name_ends_in)
{
    spark_lab *lab = scratch_lab(state);
    const char *query =
        "SELECT 1 AS n, 'a\"' AS t, NULL AS x, 2 AS \"b?\", '[1]' AS \"j*\", NULL AS \"d@\"";
    AUTO_FREE char *text = NULL;
    json_auto_t *objects = NULL;

    assert_lab_ok(lab, sql_list(lab, &text, SQL(query)));
    assert_string_equal(text,
                        "[{\"n\":1,\"t\":\"a\\\"\",\"x\":null,\"b\":true,\"j\":[1],\"d\":null}]");
    assert_lab_ok(lab, sql_json(lab, &objects, SQL(query)));

    json_auto_t *parsed = json_loads(text, 0, NULL);
    assert_true(json_equal(objects, parsed));
}

TEST(each_entry_is_chained_to_the_one_before)
{
    spark_lab *lab = scratch_lab(state);
    int64_t seq;

    add_user(lab, "ada", "Ada");
    add_user(lab, "bob", "Bob");
    assert_int_equal(first_break(lab), 0);
    assert_lab_ok(
        lab, sql_integer(lab, &seq, SQL("SELECT min(seq) FROM journal WHERE subject = 'ada'")));
    assert_lab_ok(lab,
                  sql_run(lab, SQL("INSERT INTO journal_facts VALUES (?, 'users', '{}', 1)", seq)));
    assert_int_equal(first_break(lab), seq);
}

TEST(a_watched_row_cannot_change_without_an_entry)
{
    spark_lab *lab = scratch_lab(state);
    AUTO_BUFFER(last);

    add_user(lab, "ada", "Ada");
    assert_lab_ok(lab, change_start_note(lab));
    assert_lab_ok(lab, sql_script(lab, "UPDATE users SET uid = uid + 1000"));
    assert_lab_ok(lab, commit_step(lab, NULL));
    assert_lab_ok(
        lab,
        sql_text(lab, &last,
                 SQL("SELECT action || ' ' || detail FROM journal ORDER BY seq DESC LIMIT 1")));
    assert_string_equal(buffer_text(&last), "records.update users");
    assert_int_equal(first_break(lab), 0);
}

TEST(a_transaction_is_later_than_the_last_whatever_the_clock_says)
{
    spark_lab *lab = scratch_lab(state);
    int64_t ahead = lab->now + 600000;

    assert_lab_ok(lab, db_lab_raise_clock(lab, ahead));
    assert_lab_ok(lab, change_start(lab));
    assert_int_equal(lab->now, ahead + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(a_row_has_typed_fields_and_outlasts_its_statement),
        LAB_TEST(all_rows_are_appended_in_order),
        LAB_TEST(json_columns_have_the_type_that_their_name_ends_in),
        LAB_TEST(each_entry_is_chained_to_the_one_before),
        LAB_TEST(a_watched_row_cannot_change_without_an_entry),
        LAB_TEST(a_transaction_is_later_than_the_last_whatever_the_clock_says),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
