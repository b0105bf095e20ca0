#include "import_support.h"

#include "base/date.h"
#include "import/roster.h"
#include "import/term_file.h"

#define TERM "[term]\nname = t\nstart = 2027-01-11\nend = 2027-01-11\n"

static struct error error;
static struct input file;

static void assert_list(const strings *list, const char *wanted)
{
    AUTO_BUFFER(text);

    strings_join(list, " ", &text);
    assert_string_equal(buffer_text(&text), wanted);
}

TEST(every_key_is_read)
{
    AUTO(term_file, term);
    char path[PATH_MAX];
    char date[DATE_TEXT_SIZE];

    assert_ok(term_file_read(input_path(&file, data_path("terms", "spring27.ini", path)),
                             "America/New_York", 1, &term, &error));
    assert_string_equal(term.name, "spring27");
    assert_string_equal(date_format(term.start, date), "2027-01-11T05:00:00Z");
    assert_string_equal(date_format(term.end, date), "2027-05-08T04:00:00Z");
    assert_int_equal(term.grace_days, 14);
    assert_int_equal(term.courses.count, 2);

    const struct term_course *course = term.courses.items;
    assert_string_equal(course->roster_path,
                        data_path("terms", "../rosters/banner_classlist.csv", path));
    assert_string_equal(course->map_path, "/srv/logins.csv");
    assert_string_equal(course->column, "ID");
    assert_list(&course->staff, "aturing bliskov");
    assert_list(&course->pools, "teaching gpu");
    assert_list(&course->datasets, "imagenet coco");
    assert_int_equal(course->quota_bytes, (int64_t)1536 << 30);
    assert_null(course->assign_pool);

    course++;
    assert_string_equal(course->ldap_group, "cn=EE 5100,ou=groups,dc=lab,dc=example");
    assert_string_equal(course->assign_pool, "research");
    assert_true(course->assign_sudo);
    assert_int_equal(course->quota_bytes, -1);
}

TEST(days_as_people_type_them)
{
    static const char *const days[][2] = {
        {"2026/08/04", "2026-08-04"}, {"4.8.2026", "2026-08-04"},
        {"4 Aug 2026", "2026-08-04"}, {"August 4th, 2026", "2026-08-04"},
        {"8/24/2026", "2026-08-24"},  {"24/08/2026", "2026-08-24"},
    };
    char text[DATE_TEXT_SIZE];
    int64_t time;

    for (size_t i = 0; i < ARRAY_SIZE(days); i++) {
        assert_ok(date_parse(days[i][0], DAY_START, "UTC", 1, &time, &error));
        assert_memory_equal(date_format(time, text), days[i][1], strlen(days[i][1]));
    }
}

TEST(the_example_and_its_rosters_are_read)
{
    AUTO(term_file, term);
    char path[PATH_MAX];
    size_t people = 0;

    assert_ok(term_file_read(input_path(&file, data_path("../../examples", "fall26.ini", path)),
                             "UTC", 1, &term, &error));
    EACH (course, &term.courses) {
        AUTO_INPUT(map, NULL);
        struct roster_options options = {
            .column = course->column,
            .map = course->map_path ? input_path(&map, course->map_path) : NULL};
        AUTO(roster, roster);
        assert_ok(roster_read(input_path(&file, course->roster_path), &options, &roster, &error));
        people += roster.entries.count;
    }
    assert_int_equal(people, 7);
}

TEST(mistakes_name_their_line)
{
    static const char *const cases[][2] = {
        {"", "has no [term]"},
        {"name = t\n", ":1: 'name' is in no section"},
        {"[term]\nname = t\nend = +1d\n", ":1: [term] has no start"},
        {"[term]\nname = t\nstart = 2027-02-01\nend = 2027-01-31\n", ":4: the term ends before"},
        {"[term]\nstart = 01/02/2027\n", ":2: the date '01/02/2027' could"},
        {"[term]\nstart = 30 Feb 2027\n", ":2: bad date"},
        {TERM, "has no course"},
        {TERM "grace = 1 month\n", ":5: bad grace"},
        {TERM "End = 2027-02-01\n", ":5: 'end' is given on line 4 too"},
        {TERM "[term]\n", ":5: [term] is on line 1 too"},
        {TERM "[courses]\n", ":5: unknown section"},
        {TERM "[course CS 4800]\n", ":5: bad course name"},
        {TERM "[course a]\n[Course \"A\"]\n", ":6: the course A is on line 5 too"},
        {TERM "[course a]\nqouta = 1G\n", ":6: unknown key 'qouta'"},
        {TERM "[course a]\nquota = 50\n", ":6: the quota '50' has no unit"},
        {TERM "[course a]\npool = x\npools = y\n", ":7: 'pools' is given on line 6"},
        {TERM "[course a]\nstaff = ada, root\n", ":6: bad login 'root'"},
        {TERM "[course a]\nldap = cs4800\n", ":6: bad group"},
        {TERM "[course a]\nassign = yes\n", ":6: assign takes the pool"},
        {TERM "[course a]\nroster =\n", ":5: the course a has no members"},
        {TERM "[course a]\nroster = r\nldap = cn=a\n", ":5: the course a has both"},
        {TERM "[course a]\nmap = r\nldap = cn=a\n", "only a roster uses"},
        {TERM "[course a]\nroster = r\nsudo = yes\n", "add assign = POOL"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(term_file, term);
        assert_fails(term_file_read(input_text(&file, cases[i][0]), "UTC", 1, &term, &error),
                     SPARK_INVALID, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_is_read),
        cmocka_unit_test(days_as_people_type_them),
        cmocka_unit_test(the_example_and_its_rosters_are_read),
        cmocka_unit_test(mistakes_name_their_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
