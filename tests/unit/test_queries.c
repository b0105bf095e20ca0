/* Every statement of libspark/store's .sql files, against the real schema. */
#include <sqlite3.h>

#include "scratch_lab.h"
#include "store/journal.h"
#include "store/open.h"

enum {
    ANY = -1,
    SOME = -2,
};

static const struct statement {
    const char *place;
    const char *sql;
    int columns; /* that its caller reads */
} statements[] = {
#include "store/statements.inc"
};

static const char *fault_of(spark_lab *lab, const struct statement *statement)
{
    sqlite3_stmt *prepared;
    const char *rest;

    if (sqlite3_prepare_v2(lab->db, statement->sql, -1, &prepared, &rest) != SQLITE_OK)
        return sqlite3_errmsg(lab->db);

    int columns = sqlite3_column_count(prepared);
    assert_int_equal(sqlite3_finalize(prepared), SQLITE_OK);
    if (*rest)
        return "a second statement follows on the same line";
    if (statement->columns == SOME && !columns)
        return "it gives no result";
    if (statement->columns >= 0 && columns != statement->columns)
        return "its columns are not as many as the fields of its row";
    return NULL;
}

static bool makes_a_temporary(const struct statement *statement)
{
    return after_prefix(statement->sql, "CREATE TEMP");
}

TEST(every_statement_fits_the_schema_and_its_result)
{
    spark_lab *lab = scratch_lab(state);
    const struct statement *end = statements + ARRAY_SIZE(statements);
    int faults = 0;

    assert_lab_ok(lab, events_attach(lab, true));
    assert_lab_ok(lab, journal_watch(lab));
    assert_lab_ok(lab, journal_view_facts(lab));
    /* Other statements use these tables. One that is there already has been made by the same. */
    for (const struct statement *at = statements; at < end; at++)
        if (makes_a_temporary(at) &&
            sqlite3_exec(lab->db, at->sql, NULL, NULL, NULL) != SQLITE_OK &&
            !strstr(sqlite3_errmsg(lab->db), "already exists"))
            fail_msg("%s: %s", at->place, sqlite3_errmsg(lab->db));
    for (const struct statement *at = statements; at < end; at++) {
        const char *fault = makes_a_temporary(at) ? NULL : fault_of(lab, at);
        if (fault)
            print_error("%s: %s\n", at->place, fault);
        faults += fault != NULL;
    }
    assert_int_equal(faults, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {LAB_TEST(every_statement_fits_the_schema_and_its_result)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
