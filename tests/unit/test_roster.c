#include "import_support.h"

#include "import/roster.h"

#define CLASS "alovelace ghopper jnunez kjohnson mobrien wzhang"

static struct error error;
static struct input file, map;
static struct roster roster;
static struct roster_options options;

static int reset(void **state)
{
    (void)state;
    roster_free(&roster);
    options = (struct roster_options){.email_domains = "cs.lab.example, lab.example"};
    return 0;
}

static spark_status read_input(const struct input *input)
{
    roster_free(&roster);
    return roster_read(input, &options, &roster, &error);
}

static spark_status read_text(const char *text)
{
    return read_input(input_text(&file, text));
}

static spark_status read_sample(const char *name)
{
    char path[PATH_MAX];

    return read_input(input_path(&file, data_path("rosters", name, path)));
}

static void assert_logins(const char *wanted)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(joined);

    EACH (entry, &roster.entries)
        assert_ok(strings_add(&logins, entry->login, &error));
    strings_sort_unique(&logins);
    strings_join(&logins, " ", &joined);
    assert_string_equal(buffer_text(&joined), wanted);
    assert_int_equal(logins.count, roster.entries.count);
}

static void assert_reads(const char *text, const char *wanted)
{
    assert_ok(read_text(text));
    assert_logins(wanted);
}

static const struct roster_entry *entry_of(const char *login)
{
    EACH (entry, &roster.entries)
        if (streq(entry->login, login))
            return entry;
    fail_msg("%s is missing", login);
}

static void assert_skipped(const char *words)
{
    EACH (note, &roster.skipped)
        if (strstr(*note, words))
            return;
    fail_msg("no note says: %s", words);
}

TEST(every_sample_gives_the_class)
{
    static const struct {
        const char *name, *taken, *column, *map, *id;
    } samples[] = {
        {"banner_classlist.csv", "ID", NULL, "canvas_sis_users.csv", "00410004"},
        {"banner_classlist.xlsx", "ID", NULL, "oneroster_users.csv", "00410004"},
        {"blackboard_gradecenter.xls", "Username", NULL, NULL, "00410004"},
        {"brightspace_grades.csv", "Username", NULL, NULL, "00410004"},
        {"canvas_gradebook.csv", "SIS Login ID", NULL, NULL, "00410004"},
        {"canvas_groups.csv", "login_id", NULL, NULL, "00410004"},
        {"canvas_sis_enrollments.csv", "user_id", NULL, "canvas_sis_users.csv", "00410004"},
        {"canvas_sis_users.csv", "login_id", NULL, NULL, "00410004"},
        {"github_classroom_roster.csv", "identifier", NULL, NULL, ""},
        {"gradescope_scores.csv", "Email", NULL, NULL, "00410004"},
        {"moodle_grades.csv", "Email address", NULL, NULL, "00410004"},
        {"moodle_participants.csv", "Email address", NULL, NULL, ""},
        {"oneroster_enrollments.csv", "userSourcedId", NULL, "oneroster_users.csv", "usr-4"},
        {"oneroster_users.csv", "username", NULL, NULL, "00410004"},
        {"peoplesoft_asu_roster.csv", "ASURITE", "asurite", NULL, "00410004"},
        {"peoplesoft_ps.xls", "Email Address", NULL, NULL, "00410004"},
    };
    char path[PATH_MAX];

    for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
        options.column = samples[i].column;
        options.map =
            samples[i].map ? input_path(&map, data_path("rosters", samples[i].map, path)) : NULL;
        assert_ok(read_sample(samples[i].name));
        assert_logins(CLASS);
        assert_string_equal(roster.column, samples[i].taken);
        assert_string_equal(entry_of("jnunez")->name, "José Núñez");
        assert_string_equal(entry_of("jnunez")->student_id, samples[i].id);
        assert_string_equal(entry_of("mobrien")->name, "Maeve O'Brien");
    }
}

TEST(stale_is_refused_with_the_way_out)
{
    assert_fails(read_sample("banner_classlist.csv"), SPARK_INVALID, "'Student Name', 'ID'");
    assert_fails(read_sample("canvas_sis_enrollments.csv"), SPARK_INVALID, "--map");
    assert_fails(read_sample("oneroster_enrollments.csv"), SPARK_INVALID, "--map");
    assert_fails(read_sample("peoplesoft_asu_roster.csv"), SPARK_INVALID, "--column");
    assert_fails(read_text("login,username\nada,al\n"), SPARK_INVALID, "--column");
    assert_fails(read_text("Lovelace,Ada\nHopper,Grace\n"), SPARK_INVALID, "--column");
    assert_fails(read_text("UNIKEY\nada\ngrace\n"), SPARK_INVALID, "--column");
    assert_fails(read_text("Name\nAda\nGrace\n"), SPARK_INVALID, "--column");
    assert_fails(read_text("login,name\n"), SPARK_INVALID, "names nobody");
    assert_fails(read_text(""), SPARK_INVALID, "names nobody");
    options.column = "unikey";
    assert_reads("UNIKEY\nada\n", "ada");
    assert_fails(read_text("id,login\n1,ada\n"), SPARK_INVALID, "'unikey' among 'id', 'login'");
}

TEST(plain_lists)
{
    assert_reads("# logins\nGHopper\n\n ada # auditing\nghopper\nsid\nuser\n",
                 "ada ghopper sid user");
    assert_string_equal(roster.column, "");
    assert_reads("CS 4800, Fall 2026\n\nada\ngrace\nTotal: 2\n", "ada grace");
    assert_reads("Login (NetID)\nada  # auditing\nwei\n2 students\n", "ada wei");
    assert_reads("Full Name     Login\nAda Lovelace  ada \n", "ada");
    assert_fails(read_text("name  login  status\n      ada    active\n"), SPARK_INVALID,
                 ":2: the row has 2");
    assert_reads("ada, grace,wei\n", "ada grace wei");
    assert_reads("ada@lab.example grace@lab.example", "ada grace");
    assert_reads("Ada,ada@lab.example,Enrolled\nDrew,drew@lab.example,Dropped\n", "ada");
    assert_reads("\"Lovelace,\u00a0Ada\" <Ada@LAB.example>; Wei <wei@cs.lab.example>\n", "ada wei");
    assert_string_equal(entry_of("ada")->name, "Ada Lovelace");
}

TEST(a_layout_says_which_column_is_meant)
{
    assert_fails(read_text("Student,NetID,SIS Login ID\nAda,al,ada\n"), SPARK_INVALID,
                 "could both");
    assert_reads("Student,SIS User ID,NetID,SIS Login ID\nAda,1,al,ada\n", "ada");
}

TEST(standard_input)
{
    input_text(&file, "ada\n-rf\n");
    file.name = "-";
    assert_fails(read_input(&file), SPARK_INVALID, "standard input:2: bad login '-rf'");
}

TEST(titles_totals_and_comments_are_no_people)
{
    assert_reads(
        "Email;prof@lab.example\n\n USER NAME ;Name\n---;---\nada;Lovelace, Ada\n#drew;Drew\n"
        "User Name;Name\nwei;Zhang, Wei\nTotal;2\nPrinted on 1 May\n",
        "ada wei");
    assert_skipped("line 6: it is a comment");
}

TEST(statuses_and_roles)
{
    assert_reads("login,role,status\nada,TA,Audit\nada,Student,Dropped\nbob,Observer,\n"
                 "cy,Student,Drop (Web)\ndi,Student,Waitlist\ned,Student,Limbo\nflo,,\n"
                 "../x,Student,Not registered\n",
                 "ada flo");
    assert_true(entry_of("ada")->staff);
    assert_false(entry_of("flo")->staff);
    assert_skipped("line 5: cy has the status 'Drop (Web)'");
    assert_skipped("line 7: ed has the unknown status 'Limbo'");
    assert_int_equal(roster.skipped.count, 5);
    assert_reads("login,Drop Date\nada,\nbob,2026-09-01\n", "ada");
    assert_reads("login,status\nada,Senior\n", "ada");
    assert_skipped("'status' is ignored");
    assert_reads("login,status\nada,Graded\nbob,Regrade asked\n", "ada bob");
    assert_reads("login,status\nada,withdrawn\n", "");
}

TEST(values_that_say_dropped_count_under_any_header)
{
    assert_reads("login,Standing\nada,Enrolled\nbob,Dropped\ncy,Withdrawn 9/12\n", "ada");
    assert_int_equal(roster.left.count, 2);
    assert_reads("login,role\nada,TA\nbob,Dropped\n", "ada");
    assert_reads("login,RSTS\nada,RE\nbob,DW\n", "ada");
    assert_reads("login,,name\nada,,A\nbob,withdrew,B\n", "ada");
    assert_reads("login,status,Enrolled\nada,Senior,yes\nbob,Junior,yes\ncy,Dropped,yes\n",
                 "ada bob");
    assert_reads("login,MI,Paid,Topic\nada,W,no,Dropout layers\nbob,D,yes,not dropped\n",
                 "ada bob");
}

TEST(values_that_may_say_dropped_are_asked_about)
{
    static const char *const rosters[] = {
        "login,Notes\nada,Front row\nbob,dropped the course\n",
        "login,Quiz 1\nada,9\nbob,Dropped\n",
        "login,Final Grade\nada,A\nbob,W\n",
        "login,name\nada,A\nDropped students,\nbob,B\n",
        "ada\n\nWithdrawn:\nbob\n",
    };

    for (size_t i = 0; i < ARRAY_SIZE(rosters); i++) {
        assert_reads(rosters[i], "ada");
        assert_int_equal(roster.unclear.count, 1);
        assert_skipped("delete the row if they have left");
    }
}

TEST(a_status_is_read_whole)
{
    assert_reads(
        "login,status\nada,Enrolled from waitlist\nbob,Enrollment denied\ncy,Non-registered\n"
        "di,Never registered\ned,Enrolled - waitlisted\nflo,Enrollment pending\n"
        "gus,Dropped from waitlist\nhal,Enrollment cancelled\n",
        "ada");
    assert_skipped("bob has the status");
    assert_skipped("cy has the status");
    assert_int_equal(roster.unclear.count, 2);
}

TEST(a_column_of_mostly_unknown_statuses_is_refused)
{
    assert_fails(read_text("login,Status\nada,Full-time\nbob,Auditor\ncy,Full-time\n"),
                 SPARK_INVALID, "unknown status under 'Status', such as 'Full-time'");
    assert_reads("login,Status,Enrolled\nada,Full-time,yes\nbob,Auditor,yes\ncy,Full-time,no\n",
                 "ada bob");
}

TEST(those_who_learn_to_teach_are_no_staff)
{
    assert_reads("login,role\nada,Student Teacher\nbob,Teacher Candidate\ncy,Student TA\n"
                 "di,Graduate Student Instructor\ned,Non-editing teacher\n",
                 "ada bob cy di ed");
    assert_false(entry_of("ada")->staff || entry_of("bob")->staff);
    assert_true(entry_of("cy")->staff && entry_of("di")->staff && entry_of("ed")->staff);
}

TEST(bad_rows_are_named_and_never_echoed)
{
    static const char *const logins[][2] = {
        {"../x", "../x"}, {"-rf", "-rf"}, {"root", "root"}, {"\"a\nb\"", "a\\nb"}, {"a b", "a b"}};

    for (size_t i = 0; i < ARRAY_SIZE(logins); i++) {
        AUTO_BUFFER(text);
        AUTO_BUFFER(wanted);
        buffer_printf(&text, "login,password\nada,\"x\ny\"\n%s,hunter2\n", logins[i][0]);
        buffer_printf(&wanted, "%s:4: bad login '%s'", input_text(&file, "")->name, logins[i][1]);
        assert_fails(read_text(text.data), SPARK_INVALID, wanted.data);
        assert_null(strstr(error.message, "hunter2"));
        assert_int_equal(roster.entries.count, 0);
    }
    assert_fails(read_text("ada,hunter2\nwei,hunter2\n"), SPARK_INVALID, "--column");
    assert_null(strstr(error.message, "hunter2"));
    assert_fails(read_text("name,login\nHopper, Grace,gh\n"), SPARK_INVALID, ":2: the row has 3");
    assert_fails(read_text("login,name\na,\"A\nb,B\n"), SPARK_INVALID, ":2: a quote");
    assert_fails(read_text("login,name\na,\"A\nb,\"B\"\n"), SPARK_INVALID, ":2: a quote");
    assert_fails(read_text("login,id\nada,1\nada,2\n"), SPARK_INVALID, "another student id");
    assert_fails(read_text("login,name\nada,\033[2J\n"), SPARK_INVALID, ":2: bad name");
}

TEST(foreign_mail_is_never_a_login)
{
    assert_reads("ada@lab.example\nghopper@other.example\nx@notlab.example\n", "ada");
    assert_skipped("line 2: ghopper@other.example");
    assert_fails(read_text("email\nghopper@other.example\n"), SPARK_INVALID, "lab.email_domains");
    options.can_find_emails = true;
    assert_reads("login\nghopper@other.example\n", "");
    assert_string_equal(roster.entries.items[0].email, "ghopper@other.example");
}

TEST(ids_survive_spreadsheets)
{
    options.map = input_text(&map, "id,login\n0041,ada\n42,wei\n07,bo\n007,cy\n");
    assert_reads("Student ID\n41.0\n=\"0042\"\n007\n99\n", "ada cy wei");
    assert_string_equal(entry_of("ada")->student_id, "0041");
    assert_skipped("the id 99 has no login in");
    assert_reads("41\n42\n", "ada wei");
    assert_fails(read_text("id\n7\n"), SPARK_INVALID, "fits two people");
    options.map = NULL;
    options.can_find_student_ids = true;
    assert_reads("z1234567\n", "z1234567");
    assert_ok(read_sample("banner_classlist.xlsx"));
    assert_int_equal(roster.entries.count, 6);
    assert_string_equal(roster.entries.items[0].student_id, "00410002");
}

TEST(limits)
{
    AUTO_BUFFER(text);

    buffer_add(&text, "login\n");
    for (int i = 0; i < 200001; i++)
        buffer_add(&text, "a\n");
    assert_fails(read_text(text.data), SPARK_INVALID, "200,000 rows");
    assert_fails(file_read("/dev/zero", TABLE_BYTE_LIMIT, &text, &error), SPARK_INVALID,
                 "limit of 50M");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_sample_gives_the_class, reset),
        cmocka_unit_test_setup(stale_is_refused_with_the_way_out, reset),
        cmocka_unit_test_setup(plain_lists, reset),
        cmocka_unit_test_setup(a_layout_says_which_column_is_meant, reset),
        cmocka_unit_test_setup(standard_input, reset),
        cmocka_unit_test_setup(titles_totals_and_comments_are_no_people, reset),
        cmocka_unit_test_setup(statuses_and_roles, reset),
        cmocka_unit_test_setup(values_that_say_dropped_count_under_any_header, reset),
        cmocka_unit_test_setup(values_that_may_say_dropped_are_asked_about, reset),
        cmocka_unit_test_setup(a_status_is_read_whole, reset),
        cmocka_unit_test_setup(a_column_of_mostly_unknown_statuses_is_refused, reset),
        cmocka_unit_test_setup(those_who_learn_to_teach_are_no_staff, reset),
        cmocka_unit_test_setup(bad_rows_are_named_and_never_echoed, reset),
        cmocka_unit_test_setup(foreign_mail_is_never_a_login, reset),
        cmocka_unit_test_setup(ids_survive_spreadsheets, reset),
        cmocka_unit_test_setup(limits, reset),
    };

    return cmocka_run_group_tests(tests, NULL, reset);
}
