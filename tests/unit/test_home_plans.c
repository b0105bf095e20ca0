/* What the planners of work on homes make of a server's facts. */
#include "jobs/homes/archive_plan.h"
#include "jobs/homes/move_plan.h"
#include "jobs/homes/owners.h"
#include "steps/run.h"
#include "unit.h"

#define SUM "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define LOCKED "0 16832 0 2000 0 0 1 1"
#define OPEN "0 16832 2000 2000 0 0 1 1"
#define A_FILE "0 33152 0 0 42 0 1 1"

/* For a path, its status and text. For a program, its exit status and output. */
struct known {
    const char *name, *status, *text;
};

#define KNOWN(...) ((const struct known[]){__VA_ARGS__, {0}})

static struct error error;
static struct buffer sent, problems;
static struct server server = {.homes = "/home"};
static const struct user ada = {.login = "ada", .uid = 2000, .server = &server};
static struct archive_sum sum;
static struct archive_task archiving = {
    .user = &ada, .archive = "/a/ada", .sha256 = SUM, .folder = "/a", .lab_mark = "f", .sum = &sum};

static const struct known usual[] = {{"/home", LOCKED, ""},
                                     {"/home/ada", LOCKED, ""},
                                     {"/a", LOCKED, ""},
                                     {"/a/ada", A_FILE, ""},
                                     {"sha256sum", "0", SUM},
                                     {"findmnt", "1", ""},
                                     {"/a/ada.sha256", A_FILE, SUM},
                                     {0}};

static const struct known *find(const struct known *list, const char *name)
{
    for (; list && list->name; list++)
        if (streq(list->name, name))
            return list;
    return NULL;
}

static void answer(struct step *fact, const struct known *unusual)
{
    const char *name = field_at(&fact->words, 1);
    const struct known *known = find(unusual, name) ? find(unusual, name) : find(usual, name);
    const char *status = known ? known->status : "", *text = known ? known->text : "";
    const char *const *of_program = WORDS(known ? status : "0", text, "");
    const char *const *of_path = WORDS("", status, name, text);

    fact->outcome = streq(status, "fails") ? STEP_FAILED : STEP_DONE;
    for (const char *const *word = streq(fact->type, "run_ask") ? of_program : of_path; *word;
         word++)
        assert_ok(fields_add(&fact->answer, *word, strlen(*word), &error));
}

static void look(planner *make, void *data, const struct known *unusual)
{
    CLEANUP(plan_free) struct plan plan = {make, data, &error, .only_looks = true};

    do {
        EACH (fact, &plan.request)
            answer(*fact, unusual);
        assert_ok(plan_advance(&plan));
    } while (plan.request.count);
    buffer_truncate(&sent, 0);
    buffer_truncate(&problems, 0);
    strings_join(&plan.log.steps, "\n", &sent);
    strings_join(&plan.log.problems, "\n", &problems);
}

static void assert_refused(planner *make, void *data, const struct known *unusual, const char *why)
{
    look(make, data, unusual);
    assert_string_equal(buffer_text(&sent), "");
    if (!strstr(buffer_text(&problems), why))
        fail_msg("'%s' is not in: %s", why, buffer_text(&problems));
}

static void assert_sent(const char *const *in_order)
{
    const char *rest = buffer_text(&sent);

    assert_string_equal(buffer_text(&problems), "");
    for (; *in_order; in_order++)
        if (!(rest = strstr(rest, *in_order)))
            fail_msg("'%s' is not in its place in:\n%s", *in_order, buffer_text(&sent));
}

TEST(an_archive_gets_its_name_only_after_it_is_verified)
{
    look(plan_pack, &archiving, NULL);
    assert_sent(WORDS("started", "--create", "sync", "--extract", "homes_compare", "mv",
                      "sha256sum", "sync", "packed"));
}

TEST(an_earlier_run_counts_only_if_home_and_archive_are_as_it_left_them)
{
    const struct known packed = {"/home/.sparklab-work.2000/packed", A_FILE, "/a/ada"};

    look(plan_pack, &archiving, KNOWN(packed));
    assert_string_equal(buffer_text(&sent), "");
    assert_string_equal(sum.sha256, SUM);
    assert_int_equal(sum.bytes, 42);
    look(plan_pack, &archiving, KNOWN(packed, {"find", "0", "/home/ada/new\n"}));
    assert_sent(WORDS("--create"));
    look(plan_pack, &archiving, KNOWN(packed, {"sha256sum", "0", "f" SUM}));
    assert_sent(WORDS("--create"));
}

TEST(an_original_stays_at_any_doubt)
{
    static const struct {
        struct known fact;
        const char *why;
    } doubts[] = {
        {{"/home/ada", OPEN, ""}, "not locked yet"},
        {{"/home/ada", "fails", ""}, "cannot look at"},
        {{"/home", "", ""}, "homes is missing"},
        {{"/a/ada", "", ""}, "is missing"},
        {{"sha256sum", "0", "f" SUM}, "damaged"},
        {{"sha256sum", "1", ""}, "damaged"},
        {{"find", "0", "/home/ada/new\n"}, "changed after"},
        {{"find", "1", ""}, "is kept"},
        {{"/proc/self/mountinfo", A_FILE, "1 1 0:1 / /home/ada/a\\040b rw - xfs a rw"}, "ada/a b"},
        {{"/proc/self/mountinfo", "fails", ""}, "cannot read"},
    };

    look(plan_drop_original, &archiving, NULL);
    assert_sent(WORDS("mv", "rm"));
    for (size_t i = 0; i < ARRAY_SIZE(doubts); i++)
        assert_refused(plan_drop_original, &archiving, KNOWN(doubts[i].fact), doubts[i].why);
}

TEST(a_restore_trusts_a_home_that_is_there_only_if_it_may_be_the_original)
{
    struct archive_task task = archiving;

    look(plan_restore, &task, NULL);
    assert_sent(WORDS("--extract", "homes_compare"));
    look(plan_drop_archive, &task, NULL);
    assert_sent(WORDS("sync", "/a/ada"));
    task.original_may_remain = true;
    look(plan_restore, &task, KNOWN({"/a/ada", "", ""}));
    assert_string_equal(buffer_text(&problems), "");
    assert_string_equal(buffer_text(&sent), "");
}

TEST(a_moved_original_goes_only_if_it_is_unchanged_and_its_copy_is_vouched_for)
{
    const struct known sealed = {"/home/.sparklab-move.2000/sealed", A_FILE, "/home/ada"};
    struct move_task task = {.user = &ada, .here = &server};

    assert_refused(plan_move_clear, &task, KNOWN(sealed), "no longer has the copy");
    task.is_placed = true;
    assert_refused(plan_move_clear, &task, KNOWN(sealed, {"find", "1", ""}), "has changed");
    assert_refused(plan_move_clear, &task, KNOWN(sealed, {"/home/ada", OPEN, ""}), "has changed");
    look(plan_move_clear, &task, KNOWN(sealed));
    assert_sent(WORDS("mv", "retired", "rm"));
}

static void reown(struct plan *plan, void *data)
{
    plan_new_ids(plan, &(struct uid_change_rows){.items = data, .count = 1}, &(strings){0}, true);
}

TEST(the_acl_entries_of_a_group_follow_only_if_it_is_the_persons_own)
{
    struct uid_change_row change = {.old_uid = 1, .old_gid = 1, .new_uid = 2, .new_gid = 2};

    look(reown, &change, NULL);
    assert_sent(WORDS("user:1 2", "group:1 2"));
    change.new_gid = 513;
    look(reown, &change, NULL);
    assert_null(strstr(buffer_text(&sent), "group:"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_archive_gets_its_name_only_after_it_is_verified),
        cmocka_unit_test(an_earlier_run_counts_only_if_home_and_archive_are_as_it_left_them),
        cmocka_unit_test(an_original_stays_at_any_doubt),
        cmocka_unit_test(a_restore_trusts_a_home_that_is_there_only_if_it_may_be_the_original),
        cmocka_unit_test(a_moved_original_goes_only_if_it_is_unchanged_and_its_copy_is_vouched_for),
        cmocka_unit_test(the_acl_entries_of_a_group_follow_only_if_it_is_the_persons_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
