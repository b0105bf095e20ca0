/* The decisions about folders and quotas, against a host that is a table. */
#include "base/text.h"
#include "plan/folders/guard.h"
#include "plan/lockout.h"
#include "steps/run.h"
#include "unit.h"

#define DIR(mode) (S_IFDIR | (mode))
#define HOST(...) ((const struct found[]){__VA_ARGS__, {0}})
#define PEOPLE(...)                                                                                \
    ((struct holders){(struct holder[]){__VA_ARGS__},                                              \
                      sizeof((struct holder[]){__VA_ARGS__}) / sizeof(struct holder)})
#define ADA .login = "ada", .uid = 1001, .gid = 1001
#define BOB .login = "bob", .uid = 1002, .gid = 1002
#define FORMERLY(login) .former_logins = {(const char *[]){login}, 1}
#define HOMES                                                                                      \
    {                                                                                              \
        .path = "/r/home", .mode = DIR(0711)                                                       \
    }
#define FOLDER(at, bits, owner, group)                                                             \
    {                                                                                              \
        .path = (at), .mode = DIR(bits), .uid = (owner), .gid = (group)                            \
    }
#define INHERITED "d:u::7,d:g::7,d:o::5"
#define HAND_IN_OF(uid) "u::7,u:" #uid ":7,g::7,m::7,o::0," INHERITED
#define ROOT_MOUNT "1 0 8:1 / / rw - ext4 /dev/a rw\n"

struct found {
    const char *path;
    mode_t mode;
    int uid, gid;
    const char *text; /* of a file; of a folder, its ACL */
    const char *real;
    int inode; /* 0 is one of its own */
};

static struct error error;
static struct plan plan;
static struct findings findings;
static struct wanted files;
static struct wanted_folders wanted;
static const struct found *host;
static const char *mounts, *failing_step, *quota_report, *objection;
static bool are_locked;

static const struct found *find(const char *path)
{
    for (const struct found *found = host; found->path; found++)
        if (streq(found->path, path))
            return found;
    return NULL;
}

static int inode_of(const struct found *found)
{
    return found->inode ? found->inode : (int)(found - host) + 1;
}

static void say(struct step *step, const char *const *texts)
{
    for (; *texts; texts++)
        assert_ok(fields_add(&step->answer, *texts, strlen(*texts), &error));
}

static void say_entry(struct step *step, const char *name, const struct found *found)
{
    if (found)
        say(step, WORDS(name, plan_text(&plan, "%u %d %d", found->mode, found->uid, found->gid),
                        plan_text(&plan, "1:%d", inode_of(found)), found->text ? found->text : ""));
    else
        say(step, WORDS(name, "", "", ""));
}

static void say_file(struct step *step, const char *path)
{
    const struct found *found = find(path);

    if (streq(path, "/proc/self/mountinfo"))
        say(step, WORDS("", "0 33188", "", mounts));
    else if (streq(path, "/etc/passwd"))
        say(step, WORDS("", "0 33188", "", "root:x:0:0::/root:\nadmin:x:9:9::/home/admin:\n"));
    else if (found)
        say(step, WORDS("", plan_text(&plan, "0 %u 0 0 0 0 1 %d", found->mode, inode_of(found)), "",
                        found->text ? found->text : ""));
}

static void answer_fact(struct step *step)
{
    bool lists = is_one_of(step->type, "folder_list|look_listing");
    bool describes = lists || is_one_of(step->type, "folder_look|look_entries");
    const char *path = field_at(&step->words, !describes);

    if (streq(step->type, "look_path"))
        say_file(step, path);
    if (describes)
        say_entry(step, ".", find(path));
    for (const struct found *found = host; found->path; found++) {
        const char *name = after_prefix(found->path, plan_text(&plan, "%s/", path));
        if (name && lists && !strchr(name, '/'))
            say_entry(step, name, found);
        else if (name && streq(step->type, "look_folder"))
            say_file(step, found->path);
    }
    EACH (word, &step->words) {
        const struct found *found = find(word->text);
        if (streq(step->type, "look_real"))
            say(step, WORDS(!found ? "" : found->real ? found->real : found->path));
        if (streq(step->type, "tree_projects"))
            say(step, WORDS(found ? plan_text(&plan, "2050 %d", found->gid) : ""));
    }
    if (streq(step->type, "run_ask"))
        say(step, WORDS("0", streq(path, "xfs_quota") ? quota_report : "", ""));
}

static void run(planner *make, const struct found *table)
{
    host = table;
    plan_free(&plan);
    plan = (struct plan){.make = make, .error = &error};
    do {
        assert_ok(plan_advance(&plan));
        EACH (step, &plan.request) {
            (*step)->outcome = STEP_DONE;
            if (!plan.is_executing) {
                answer_fact(*step);
            } else if (streq(field_at(&(*step)->words, 0), failing_step)) {
                (*step)->outcome = STEP_FAILED;
                break;
            } else if ((*step)->judge) {
                say(*step, WORDS("0", streq((*step)->type, "tree_tag") ? "1" : quota_report, ""));
            }
        }
    } while (plan.request.count);
}

static void server(struct plan *own, void *data)
{
    (void)data;
    findings_free(&findings);
    findings = (struct findings){0};
    are_locked = plan_locks(own, &wanted);
    plan_server_folders(own, &wanted, &findings);
}

static const char *lines_with(const strings *list, const char *part)
{
    AUTO_BUFFER(joined);

    EACH (line, list)
        if (strstr(*line, part) && !strstr(*line, "guard"))
            buffer_add_item(&joined, "\n", *line);
    return plan_keep(&plan, &joined);
}

#define assert_steps(text) assert_string_equal(lines_with(&plan.log.steps, "folder_"), (text))
#define assert_problem(part) assert_string_not_equal(lines_with(&plan.log.problems, (part)), "")

static int start(void **state)
{
    (void)state;
    wanted = (struct wanted_folders){.filesystem = filesystem_named(NULL),
                                     .ssh_user = "admin",
                                     .root = "/r",
                                     .homes = "/r/home",
                                     .all_gid = 99999,
                                     .state = &files};
    mounts = ROOT_MOUNT;
    failing_step = NULL;
    return 0;
}

static int end(void **state)
{
    (void)state;
    plan_free(&plan);
    plan = (struct plan){0};
    findings_free(&findings);
    findings = (struct findings){0};
    return 0;
}

TEST(homes_are_made_closed_locked_and_opened_again)
{
    wanted.people = PEOPLE({ADA}, {BOB, .is_locked = true}, {.login = "cy", .uid = 1003, .gid = 50},
                           {.login = "dee", .uid = 1004, .gid = 50});
    run(server, HOST(HOMES, FOLDER("/r/home/ada", 0755, 1001, 77),
                     FOLDER("/r/home/bob", 0700, 1002, 1002), FOLDER("/r/home/cy", 0700, 0, 1003)));
    assert_steps("folder_set /r/home/bob 1:3 0 1002 700 -\n"
                 "folder_set /r/home/ada 1:2 1001 -1 700 -\n"
                 "folder_set /r/home/cy 1:4 1003 50 700 -\n"
                 "folder_make_home /r/home/dee /r/home/.dee.1004.sparklab-new 1004 50 700 -");
    assert_true(are_locked);
}

TEST(a_folder_of_someone_else_is_wrong_and_only_an_empty_one_of_roots_is_taken)
{
    wanted.people = PEOPLE({ADA}, {BOB}, {.login = "cy", .uid = 1003, .gid = 50});
    run(server, HOST(HOMES, FOLDER("/r/home/ada", 0700, 0, 1002), FOLDER("/r/home/bob", 0755, 0, 0),
                     FOLDER("/r/home/bob/file", 0755, 0, 0), FOLDER("/r/home/cy", 0755, 0, 0)));
    assert_steps("folder_set /r/home/cy 1:5 1003 50 700 -");
    assert_problem("/r/home/ada belongs to uid 1002, not 1001");
    assert_int_equal(folder_state(&findings, "/r/home/bob"), FOLDER_WRONG);
    assert_int_equal(folder_state(&findings, "/r/home"), FOLDER_RIGHT);
}

TEST(logins_can_be_swapped_and_a_home_is_locked_before_it_moves)
{
    wanted.people = PEOPLE({ADA, FORMERLY("bob")}, {BOB, FORMERLY("ada"), .is_locked = true});
    run(server, HOST(HOMES, FOLDER("/r/home/ada", 0700, 1002, 1002),
                     FOLDER("/r/home/bob", 0700, 1001, 1001)));
    assert_string_equal(lines_with(&plan.log.changes, "/r/"), "folders /r/home/ada is locked\n"
                                                              "folders /r/home/bob -> /r/home/ada\n"
                                                              "folders /r/home/ada -> /r/home/bob");
    assert_int_equal(plan.log.problems.count, 0);
}

TEST(a_home_whose_new_name_is_taken_still_frees_its_old_one)
{
    wanted.people = PEOPLE({ADA, FORMERLY("bob")}, {BOB});
    run(server, HOST(HOMES, FOLDER("/r/home/ada", 0700, 1007, 1007),
                     FOLDER("/r/home/bob", 0700, 1001, 1001)));
    assert_problem("/r/home/ada is taken");
    assert_int_equal(folder_state(&findings, "/r/home/ada"), FOLDER_WRONG);
    assert_int_equal(folder_state(&findings, "/r/home/bob"), FOLDER_RIGHT);
}

TEST(a_rename_that_fails_leaves_no_empty_home_and_stops_no_other)
{
    wanted.people = PEOPLE({ADA, FORMERLY("old")}, {BOB});
    failing_step = "/r/home/old";
    run(server, HOST(HOMES, FOLDER("/r/home/old", 0700, 1001, 1001)));
    assert_string_equal(
        lines_with(&plan.log.steps, "folder_make"),
        "folder_make_home /r/home/bob /r/home/.bob.1002.sparklab-new 1002 1002 700 -");
    assert_int_equal(folder_state(&findings, "/r/home/ada"), FOLDER_WRONG);
}

TEST(a_home_may_be_open_if_its_lock_fails_it_is_a_link_or_its_filesystem_is_away)
{
    wanted.people = PEOPLE({ADA, .is_locked = true});
    failing_step = "/r/home/ada";
    run(server, HOST(HOMES, FOLDER("/r/home/ada", 0700, 1001, 1001)));
    assert_false(are_locked);
    run(server, HOST(HOMES, {.path = "/r/home/ada", .mode = S_IFLNK | 0777}));
    assert_false(are_locked);
    wanted.mount_point = "/r";
    run(server, HOST(FOLDER("/r", 0755, 0, 0)));
    assert_false(are_locked);
    assert_steps("");
    assert_int_equal(folder_state(&findings, "/r/home"), FOLDER_UNKNOWN);
}

TEST(a_bind_mount_that_has_gone_counts_unless_the_root_is_still_the_same_folder)
{
    struct found note = {
        .path = GUARD_FOLDER "/root-mount", .mode = S_IFREG | 0644, .text = "/r\n/r\n7\n"};

    run(server, HOST(note, FOLDER("/r", 0755, 0, 0)));
    assert_problem("/r is not mounted");
    assert_steps("");
    run(server, HOST(note, {.path = "/r", .mode = DIR(0755), .inode = 7}));
    assert_steps("folder_make_way /r/home 0 0 711 -");
}

static void want_export(struct wanted_export *export)
{
    wanted.exports.items = export;
    wanted.exports.count = 1;
}

TEST(an_export_shuts_out_all_users_where_named_entries_count)
{
    want_export(&(struct wanted_export){.path = "/r/x", .gid = 20, .reader_gid = 21});
    run(server, HOST(HOMES));
    assert_steps("folder_make_way /r/x 0 20 2770 "
                 "u::7,g::7,g:21:5,g:99999:0,m::7,o::0,d:u::7,d:g::7,d:g:21:5,d:m::7,d:o::0");
    wanted.all_gid = 0;
    run(server, HOST(HOMES));
    assert_steps("folder_make_way /r/x 0 20 2770 d:u::7,d:g::7,d:o::0");
}

TEST(an_export_is_wrong_behind_a_link_if_it_is_missing_and_on_the_way_to_the_keys)
{
    const struct found *hosts[] = {
        HOST(HOMES, {.path = "/r/x", .mode = DIR(0755), .real = "/etc/x"}), HOST(HOMES),
        HOST(HOMES, {.path = "/r/x", .mode = DIR(0755), .inode = 7},
             {.path = "/home/admin", .mode = DIR(0755), .inode = 7})};
    const char *problems[] = {"symbolic link to /etc/x", "does not exist", "admin could no longer"};

    want_export(&(struct wanted_export){.path = "/r/x", .is_adopted = true, .gid = 20});
    for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
        run(server, hosts[i]);
        assert_steps("");
        assert_problem(problems[i]);
        assert_int_equal(folder_state(&findings, "/r/x"), FOLDER_WRONG);
    }
}

static const char *guards_list(size_t wanted_turn)
{
    size_t turn = 0;

    EACH (step, &plan.steps)
        if (streq((*step)->type, "file_write") && strstr(field_at(&(*step)->words, 0), "/.list.") &&
            turn++ == wanted_turn)
            return field_at(&(*step)->words, 4);
    return "";
}

TEST(a_newcomer_gets_none_of_the_work_under_their_login_not_even_from_the_guard)
{
    want_export(&(struct wanted_export){"/c", .has_hand_in = true, .gid = 20, .reader_gid = 21,
                                        .students = PEOPLE({ADA})});
    run(server,
        HOST(HOMES, {"/c", DIR(02750), 0, 21, .text = "u::7,g::5,g:20:5,g:99999:0,m::5,o::0"},
             {"/c/materials", DIR(02775), 0, 20, .text = "d:u::7,d:g::7,d:g:21:5,d:m::7,d:o::5"},
             {"/c/hand-in", DIR(02751), 0, 20, .text = INHERITED},
             {"/c/collected", DIR(0751), 0, 20, .text = ""},
             {"/c/hand-in/ada", DIR(02770), 0, 20, .text = HAND_IN_OF(1007)},
             FOLDER("/c/hand-in/left", 0777, 1008, 1008)));
    assert_string_equal(lines_with(&plan.log.changes, "/c"),
                        "folders /c/hand-in/ada -> /c/hand-in/ada~1007\n"
                        "folders /c/hand-in/ada\nfolders /c/hand-in/left");
    assert_null(strstr(guards_list(0), "/c/hand-in/ada"));
    assert_non_null(
        strstr(guards_list(1), "/c/hand-in/ada\t-1\t0\t0\t20\t2770\t" HAND_IN_OF(1001)));
    assert_non_null(strstr(guards_list(1), "/ada~1007\t-1\t0\t0\t20\t2770\t" HAND_IN_OF(1007)));
    assert_non_null(strstr(guards_list(1), "/left\t-1\t0\t0\t20\t2770\t" HAND_IN_OF(1008)));
}

static void scratch(struct plan *own, void *data)
{
    (void)data;
    plan_scratch(own, &(struct wanted_scratch){"/s", wanted.people}, "admin");
}

TEST(scratch_of_someone_else_steps_aside)
{
    wanted.people = PEOPLE({ADA});
    run(scratch, HOST(FOLDER("/s", 0755, 0, 5), FOLDER("/s/ada", 0700, 1007, 1007)));
    assert_string_equal(lines_with(&plan.log.changes, "/s"),
                        "folders /s/ada -> /s/ada~1007\nfolders /s/ada");
}

/* The host gives a folder's gid for its project. */
TEST(limits_are_set_and_read_back_and_folders_join_their_projects)
{
    struct folder_quota quotas[] = {{"/r/home/ada", true, 7, 0, 1025, 0, NULL},
                                    {"/r/home/bob", true, 8, 0, 2048, 12, NULL},
                                    {"/r/home/missing", true, 9, 0, 1, 1, NULL}};
    const struct found *table =
        HOST(HOMES, FOLDER("/r/home/ada", 0700, 1001, 7), FOLDER("/r/home/bob", 0700, 1002, 0));

    wanted.filesystem = filesystem_named("xfs");
    wanted.quotas = (struct quotas){quotas, ARRAY_SIZE(quotas)};
    mounts = ROOT_MOUNT "2 1 8:2 / /r rw - xfs /dev/b rw,prjquota\n";
    quota_report = "#0   0   0   0   00 [--------]   3   0   0   00 [--------]\n"
                   "#7   4   0   1028   00 [6 days]   1   0   0   00 [--------]\n\n";
    run(server, table);
    assert_string_equal(lines_with(&plan.log.changes, "quotas"), "quotas the limit of /r/home/bob");
    assert_string_not_equal(
        lines_with(&plan.log.steps, "limit -p bsoft=0 bhard=2048k isoft=0 ihard=12 8"), "");
    assert_problem("xfs_quota did not set the limit of /r/home/bob");

    quota_report =
        "#8 0 0 2048 00 [------] 0 0 12 00 [------]\n#7 4 0 1028 00 [------] 1 0 0 00 [------]\n";
    run(server, table);
    assert_string_equal(lines_with(&plan.log.steps, "tree_"),
                        "tree_tag " HOST_STATE "/tagging /r/home/bob 8 0");
    assert_int_equal(plan.log.problems.count, 0);

    mounts = ROOT_MOUNT "2 1 8:2 / /r rw - xfs /dev/b rw,pqnoenforce\n";
    run(server, table);
    assert_problem("/r is mounted without prjquota");
}

static void lockout(struct plan *own, void *data)
{
    (void)data;
    objection = fact_lockout(own, "admin", wanted.root);
}

TEST(every_path_to_the_management_keys_is_a_lockout)
{
    const char *refused[] = {"/home", "/home/admin/.ssh/new", "/root", "/link",
                             "/srv",  "/srv/bound/.ssh"};
    const char *allowed[] = {"/home/admin/data", "/home/other", "/srv/bound/data", "/data"};
    const struct found *table = HOST(
        {"/home/admin", DIR(0755), .inode = 7}, {"/srv/bound", DIR(0755), .inode = 7},
        {"/home/admin/.ssh", DIR(0700), .inode = 8}, {"/srv/bound/.ssh", DIR(0700), .inode = 8},
        {"/link", DIR(0755), .real = "/home/admin"});

    mounts = ROOT_MOUNT "2 1 8:1 /home/admin /srv/bound rw - ext4 /dev/a rw\n";
    for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
        wanted.root = refused[i];
        run(lockout, table);
        assert_non_null(strstr(objection ? objection : "", "lock sparklab or you out"));
    }
    for (size_t i = 0; i < ARRAY_SIZE(allowed); i++) {
        wanted.root = allowed[i];
        run(lockout, table);
        assert_null(objection);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, start, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(homes_are_made_closed_locked_and_opened_again),
        CASE(a_folder_of_someone_else_is_wrong_and_only_an_empty_one_of_roots_is_taken),
        CASE(logins_can_be_swapped_and_a_home_is_locked_before_it_moves),
        CASE(a_home_whose_new_name_is_taken_still_frees_its_old_one),
        CASE(a_rename_that_fails_leaves_no_empty_home_and_stops_no_other),
        CASE(a_home_may_be_open_if_its_lock_fails_it_is_a_link_or_its_filesystem_is_away),
        CASE(a_bind_mount_that_has_gone_counts_unless_the_root_is_still_the_same_folder),
        CASE(an_export_shuts_out_all_users_where_named_entries_count),
        CASE(an_export_is_wrong_behind_a_link_if_it_is_missing_and_on_the_way_to_the_keys),
        CASE(a_newcomer_gets_none_of_the_work_under_their_login_not_even_from_the_guard),
        CASE(scratch_of_someone_else_steps_aside),
        CASE(limits_are_set_and_read_back_and_folders_join_their_projects),
        CASE(every_path_to_the_management_keys_is_a_lockout),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
