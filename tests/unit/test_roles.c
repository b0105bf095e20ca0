/* What each role of a caller may do. */
#include "unit.h"

#include "policy/roles.h"

TEST(a_command_admits_only_the_roles_that_it_declares)
{
    assert_true(role_may_run(SPARK_OPERATOR, SPARK_ADMIN | SPARK_OPERATOR));
    assert_false(role_may_run(SPARK_AUDITOR, SPARK_ADMIN | SPARK_OPERATOR));
    assert_false(role_may_run(SPARK_ADMIN, 0));
}

TEST(a_caller_has_exactly_one_role)
{
    assert_false(role_may_run(SPARK_ADMIN | SPARK_AUDITOR, ~0U));
    assert_false(role_may_run(0, ~0U));
}

TEST(an_auditor_never_commits_and_only_an_administrator_names_files)
{
    assert_true(role_may_commit(SPARK_ADMIN) && role_may_commit(SPARK_OPERATOR));
    assert_false(role_may_commit(SPARK_AUDITOR));
    assert_true(role_may_name_files(SPARK_ADMIN));
    assert_false(role_may_name_files(SPARK_OPERATOR) || role_may_name_files(SPARK_AUDITOR));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_admits_only_the_roles_that_it_declares),
        cmocka_unit_test(a_caller_has_exactly_one_role),
        cmocka_unit_test(an_auditor_never_commits_and_only_an_administrator_names_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
