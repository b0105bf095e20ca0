/* Whether records are older than a host's, and what they would undo there. */
#include "policy/restore.h"
#include "small_lab.h"

#define STAMP(...) (&(struct stamp){{__VA_ARGS__}})
#define LINES(...)                                                                                 \
    {                                                                                              \
        .items = (char *[]){__VA_ARGS__}, .count = ARRAY_SIZE(((char *[]){__VA_ARGS__}))           \
    }
#define AUTO_DIFFERENCES(name)                                                                     \
    CLEANUP(differences_free) struct differences name = {.list = json_array()}

static void assert_details(const struct differences *differences, const char *expected)
{
    AUTO_BUFFER(all);
    size_t index;
    json_t *difference;

    json_array_foreach (differences->list, index, difference)
        buffer_add_item(&all, "; ", json_field(difference, "detail"));
    assert_string_equal(buffer_text(&all), expected);
}

TEST(a_stamp_is_ahead_if_any_of_its_numbers_is)
{
    assert_false(stamp_is_ahead(STAMP(5, 9, 9, 9), STAMP(5, 9, 9, 9)));
    assert_true(stamp_is_ahead(STAMP(6, 0, 0, 0), STAMP(5, 9, 9, 9)));
    assert_true(stamp_is_ahead(STAMP(1, 9, 9, 10), STAMP(5, 9, 9, 9)));
}

TEST(a_node_is_believed_less_than_a_server)
{
    SMALL_LAB(lab, NO_OWNER);

    assert_int_equal(stamp_length(&lab.server.host), STAMP_SIZE);
    assert_int_equal(stamp_length(&lab.node.host), 1);
    assert_true(stamp_is_credible(&lab.node.host, STAMP(1000005), STAMP(5)));
    assert_false(stamp_is_credible(&lab.node.host, STAMP(1000006), STAMP(5)));
    assert_true(stamp_is_credible(&lab.server.host, STAMP(1000006), STAMP(5)));
}

TEST(a_number_only_rises_and_not_past_a_uid)
{
    struct stamp highest = {{5, 5, 5, 5}};

    stamp_raise(&highest, STAMP(4, 6, UINT32_MAX + INT64_C(1), 0));
    assert_memory_equal(&highest, STAMP(5, 6, 5, 5), sizeof(highest));
}

TEST(a_server_shows_who_would_get_access_back)
{
    SMALL_LAB(lab, NO_OWNER);
    AUTO_DIFFERENCES(differences);
    const struct host_access access = {
        .groups = LINES("501:ada", "502:ada"),
        .accounts = LINES("100:ada", "107:dan"),
        .homes = LINES("0:101", "100:100"),
    };

    bitset_add(&lab.export.readers, ADA);
    bitset_add(&lab.export.readers, BOB);
    bitset_add(&lab.export.writers, ADA);
    assert_ok(differences_add(&differences, &lab.model, &lab.server.host, &access, &error));
    assert_details(&differences,
                   "would get their locked home back: bob; "
                   "would get an empty home, as theirs was moved, archived or purged: cy; "
                   "would get to read data: bob; "
                   "are not in these records, and keep their files: dan (uid 107)");
}

TEST(a_node_that_has_gone_to_someone_else_changes_hands)
{
    SMALL_LAB(lab, ADA);
    AUTO_DIFFERENCES(differences);
    const struct host_access access = {.groups = LINES("500:bob"), .roots = LINES("bob")};

    assert_ok(differences_add(&differences, &lab.model, &lab.node.host, &access, &error));
    assert_details(&differences,
                   "would get to log in: ada; would be put out, and lose their scratch: bob; "
                   "have root, so the node is quarantined: bob");
    assert_int_equal(differences.taken.count, 1);
    assert_int_equal(differences.rooted.count, 1);
}

TEST(a_node_that_agrees_shows_nothing)
{
    SMALL_LAB(lab, ADA);
    AUTO_DIFFERENCES(differences);
    const struct host_access access = {.groups = LINES("500:ada"), .roots = LINES("ada")};

    lab.owner.sudo = true;
    assert_ok(differences_add(&differences, &lab.model, &lab.node.host, &access, &error));
    assert_details(&differences, "");
    assert_int_equal(differences.taken.count + differences.rooted.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stamp_is_ahead_if_any_of_its_numbers_is),
        cmocka_unit_test(a_node_is_believed_less_than_a_server),
        cmocka_unit_test(a_number_only_rises_and_not_past_a_uid),
        cmocka_unit_test(a_server_shows_who_would_get_access_back),
        cmocka_unit_test(a_node_that_has_gone_to_someone_else_changes_hands),
        cmocka_unit_test(a_node_that_agrees_shows_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
