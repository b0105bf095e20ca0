#include "scratch_lab.h"
#include "store/schema.h"
#include "store/sql.h"

static void assert_without_layout(const char *sql, const char *expected)
{
    AUTO_BUFFER(text);

    schema_without_layout(sql, &text);
    assert_string_equal(buffer_text(&text), expected);
}

static void assert_only_difference(spark_lab *lab, const char *sql, const char *name)
{
    AUTO_STRINGS(names);

    assert_lab_ok(lab, sql_script(lab, "BEGIN"));
    assert_lab_ok(lab, sql_script(lab, sql));
    assert_lab_ok(lab, schema_differences(lab, false, &names));
    assert_lab_ok(lab, sql_script(lab, "ROLLBACK"));
    assert_int_equal(names.count, name ? 1 : 0);
    if (name)
        assert_string_equal(names.items[0], name);
}

TEST(comments_and_line_breaks_are_dropped)
{
    assert_without_layout("t (\n  a TEXT, -- it's one\n  -- more\n  b  INT\n, c) STRICT -- end",
                          "t(a TEXT,b INT,c)STRICT");
    assert_without_layout("a - -1", "a - -1");
}

TEST(quoted_text_is_kept)
{
    assert_without_layout("'a  -- b' , \"c , 'd\" , 'it''s  ('", "'a  -- b',\"c , 'd\",'it''s  ('");
    assert_without_layout("'never  closed", "'never  closed");
}

TEST(each_difference_from_a_new_lab_is_named)
{
    spark_lab *lab = scratch_lab(state);

    assert_only_difference(lab, "", NULL);
    assert_only_difference(
        lab,
        "DROP INDEX journal_by_time; CREATE INDEX journal_by_time -- note\n ON journal( time )",
        NULL);
    assert_only_difference(lab, "DROP INDEX journal_by_time", "journal_by_time");
    assert_only_difference(lab, "ALTER TABLE pools ADD COLUMN more TEXT", "pools");
    assert_only_difference(lab, "CREATE TRIGGER pools AFTER INSERT ON users BEGIN SELECT 1; END",
                           "pools");
    assert_only_difference(lab,
                           "DELETE FROM watched_columns WHERE (source, name) = ('grants', 'mode')",
                           "the watch on grants.mode");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_and_line_breaks_are_dropped),
        cmocka_unit_test(quoted_text_is_kept),
        LAB_TEST(each_difference_from_a_new_lab_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
