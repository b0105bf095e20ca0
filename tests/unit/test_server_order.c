/*
 * The order of work on a server. After every step of every run here, nobody may reach what none of
 * the states so far allows. The last test tries random ones, by $SPARKLAB_SEED.
 */
#include "simulated_server.h"

#include <stdio.h>

#include "base/text.h"
#include "plan/accounts.h"
#include "plan/members.h"
#include "plan/rule_record.h"
#include "policy/access.h"
#include "steps/run.h"

#define SITE_TEMPLATE                                                                              \
    "{{#export}}{{#client}}{{path}} {{address}}(sec={{security}},{{#rw}}rw{{/rw}},"                \
    "{{#all_squash}}anonuid={{uid}},anongid={{gid}}{{/all_squash}})\n{{/client}}{{/export}}"
#define PUSH(vector, ...)                                                                          \
    assert_ok(vector_add((vector), &error, (__typeof__((vector)->items[0])){__VA_ARGS__}))
#define ON_EACH_BACKEND                                                                            \
    for (size_t backend = 0; backend < ARRAY_SIZE(backends) && begin(backends[backend]); backend++)
#define FAIL_AFTER_STEPS(...)                                                                      \
    do {                                                                                           \
        (void)fputs(buffer_text(&done), stderr);                                                   \
        fail_msg(__VA_ARGS__);                                                                     \
    } while (0)
#define ENDS_RELOAD "file_remove " HOST_STATE "/owed/exports"
#define GROWS_GROUPS "extrausers/.passwd.sparklab-new"

static const char *const backends[] = {"knfsd", "ganesha", "custom"};
static struct error error;

/* What the records say. */
struct state {
    const char *people;          /* for each: active, suspended, or - for one who is yet to come */
    const char *nodes;           /* for each: in the pool, - for not, or its owner's number */
    const char *grants[EXPORTS]; /* NULL for no export; else for each person r, w or - */
    bool has_kerberos;           /* on the first export */
};

struct fault {
    enum {
        NO_FAULT,
        FAILS,
        IS_LATE,
        IS_DONE_LATE,
        CRASHES
    } kind;
    const char *words; /* it hits every step and fact with these, */
    int countdown;     /* or else the one after so many steps */
};

static struct simulated_server server;
static struct access allowed, least;
static struct findings findings;
static struct plan plan;
static struct buffer done; /* the steps of the last run */
static const struct state *recalled;
static bool is_audited;

static void add_export(struct model *model, const struct state *state, int i)
{
    PUSH(&model->exports, .name = strrchr(export_paths[i], '/') + 1, .path = export_paths[i],
         .kind = "dataset", .server = model->servers.items, .adopted = i == 1,
         .audited = is_audited, .security = state->has_kerberos && !i ? "krb5" : NULL,
         .reader_gid = FIRST_EXPORT_GID + 2 * i, .writer_gid = FIRST_EXPORT_GID + 2 * i + 1);

    struct export *export = &model->exports.items[model->exports.count - 1];
    assert_ok(bitset_init(&export->students, model->users.count, &error));
    for (size_t person = 0; person < model->users.count; person++)
        if (state->grants[i][person] != '-')
            PUSH(&export->grants, .user = &model->users.items[person],
                 .mode = state->grants[i][person] == 'w' ? MODE_WRITE : MODE_READ);
}

static void fill_model(struct model *model, const struct state *state, const char *backend)
{
    PUSH(&model->servers, .host = {.name = "store", .is_server = true, .ssh_user = "root"},
         .backend = backend, .root = "/srv", .homes = HOMES, .mount_point = "/", .security = "sys",
         .transport = "tcp", .quota_backend = "none", .separates_roles = streq(backend, "knfsd"),
         .custom = {SITE_TEMPLATE, "/etc/site.rules", "site-check", "site-reload"});
    for (int i = 0; i < PEOPLE && state->people[i] != '-'; i++)
        PUSH(&model->users, .uid = FIRST_UID + i, .gid = FIRST_UID + i, .login = logins[i],
             .name = "", .state = state->people[i] == 'a' ? "active" : "suspended",
             .server = model->servers.items);
    PUSH(&model->groups, .id = 1);
    assert_ok(bitset_init(&model->groups.items->members, model->users.count, &error));
    for (size_t i = 0; i < model->users.count; i++)
        bitset_add(&model->groups.items->members, i);
    PUSH(&model->pools, .id = 1);
    PUSH(&model->pools.items->groups, 0);
    for (int i = 0; i < NODES; i++) {
        size_t owner = (size_t)(state->nodes[i] - '0');
        PUSH(&model->nodes, .state = "ready", .storage_address = addresses[i]);
        if (state->nodes[i] == 'p')
            PUSH(&model->nodes.items[i].pools, 0);
        else if (owner < model->users.count)
            PUSH(&model->nodes.items[i].owners, .user = &model->users.items[owner]);
    }
    for (int i = 0; i < EXPORTS; i++)
        if (state->grants[i])
            add_export(model, state, i);
    assert_ok(access_derive(model, &error));
}

static void make(struct plan *for_plan, void *wanted)
{
    findings_free(&findings);
    plan_server(for_plan, wanted, &(struct order){.is_server = true, .is_awaited = true},
                &findings);
}

static void check_access(void)
{
    struct access now = access_now(&server);
    const unsigned char *has = (unsigned char *)&now;
    unsigned char *kept = (unsigned char *)&least;

    for (size_t i = 0; i < sizeof(now); i++) {
        kept[i] = has[i] < kept[i] ? has[i] : kept[i];
        if (has[i] > ((unsigned char *)&allowed)[i])
            FAIL_AFTER_STEPS("%s: %s reaches folder %zu from %s", server.backend,
                             logins[i / sizeof(now.modes[0])], i / 2 % (EXPORTS + PEOPLE),
                             addresses[i / sizeof(now.modes[0][0]) % NODES]);
    }
}

/* False after a crash. */
static bool answer_request(struct simulated_server *on, struct fault *fault)
{
    EACH (slot, &plan.request) {
        struct step *step = *slot;
        AUTO_BUFFER(line);
        step_describe(step, &line);

        bool is_hit = fault->kind && (fault->words ? strstr(line.data, fault->words) != NULL
                                                   : plan.is_executing && fault->countdown-- == 0);
        if (is_hit && fault->kind == CRASHES)
            return false;
        if (!is_hit || fault->kind == IS_DONE_LATE)
            simulate_step(on, step);
        if (is_hit)
            step->outcome = fault->kind == FAILS ? STEP_FAILED : STEP_LATE;
        if (plan.is_executing && on == &server) {
            buffer_printf(&done, "%s%s\n", is_hit ? "(fault) " : "", line.data);
            check_access();
        }
        if (step->outcome == STEP_LATE || (step->outcome == STEP_FAILED && !step->may_fail))
            break;
    }
    return true;
}

static void run_on(struct simulated_server *on, const struct state *state, struct fault fault)
{
    struct settings *settings = settings_new();
    AUTO(model, model);
    AUTO(model, past);
    AUTO_SHARES(list);
    AUTO(wanted_server, wanted);

    fill_model(&model, state, on->backend);
    wanted.state = (struct wanted){.settings = settings, .error = &error};
    assert_ok(shares_of_server(&model, model.servers.items, &list, &error));
    assert_ok(
        wanted_server_make(&wanted, &model, &(struct plan_input){0}, model.servers.items, &list));
    if (recalled) {
        fill_model(&past, recalled, on->backend);
        assert_ok(shares_of_server(&past, past.servers.items, &list, &error));
        assert_ok(recall_rules(&wanted.state, &wanted.rules, &list));
    }
    plan_free(&plan);
    buffer_free(&done);
    plan = (struct plan){.make = make, .data = &wanted, .error = &error};
    do
        assert_ok(plan_advance(&plan));
    while (plan.request.count && answer_request(on, &fault));
    settings_free(settings);
}

/* What a state allows is what a new server gives that has been brought to it. */
static struct access access_in(const struct state *state)
{
    AUTO(simulated_server, fresh);

    simulated_server_init(&fresh, server.backend);
    run_on(&fresh, state, (struct fault){0});
    return access_now(&fresh);
}

static struct access try_for(struct state state, struct fault fault)
{
    struct access wanted = access_in(&state);

    for (size_t i = 0; i < sizeof(wanted); i++)
        if (((unsigned char *)&allowed)[i] < ((unsigned char *)&wanted)[i])
            ((unsigned char *)&allowed)[i] = ((unsigned char *)&wanted)[i];
    least = access_now(&server);
    run_on(&server, &state, fault);
    return wanted;
}

static void converge_to(struct state state)
{
    struct access wanted = try_for(state, (struct fault){0});
    struct access now = access_now(&server);

    EACH (problem, &plan.log.problems)
        FAIL_AFTER_STEPS("%s: %s", server.backend, *problem);
    assert_true(plan_has_reached(&plan, EXPORTED));
    assert_memory_equal(&now, &wanted, sizeof(now));
    allowed = wanted;
}

static int tear_down(void **state __attribute__((unused)))
{
    simulated_server_free(&server);
    findings_free(&findings);
    plan_free(&plan);
    buffer_free(&done);
    allowed = (struct access){0};
    recalled = NULL;
    is_audited = false;
    return 0;
}

static bool begin(const char *backend)
{
    (void)tear_down(NULL);
    simulated_server_init(&server, backend);
    return true;
}

static bool reaches(int person, int node, int folder)
{
    return access_now(&server).modes[person][node][folder][0];
}

static void assert_problem(const char *words)
{
    EACH (problem, &plan.log.problems)
        if (strstr(*problem, words))
            return;
    FAIL_AFTER_STEPS("%s: no problem has '%s'", server.backend, words);
}

/* A node leaves the pool and another joins, as do a reader, and someone who is suspended. */
static const struct state before = {"aaa", "pp-", {"r--", "w-r"}, false};
static const struct state after = {"aas", "p-p", {"rr-", "w--"}, false};

TEST(a_server_in_order_gets_no_step_and_lets_nodes_go_ahead)
{
    ON_EACH_BACKEND
    {
        converge_to(before);
        assert_true(reaches(0, 0, 0) && reaches(2, 1, EXPORTS + 2) && !reaches(1, 0, 0) &&
                    !reaches(0, 2, 0));
        converge_to(before);
        assert_string_equal(buffer_text(&done), "");
        assert_true(plan_has_reached(&plan, WITHDRAWN));
        converge_to(after);
        assert_false(plan_has_reached(&plan, WITHDRAWN));
        assert_true(least.modes[0][0][0][0] && least.modes[1][0][EXPORTS + 1][0]);
    }
}

TEST(while_old_rules_stay_people_leave_and_homes_lock_but_nobody_joins)
{
    ON_EACH_BACKEND
    {
        converge_to(before);
        server.rejects_reloads = true;
        (void)try_for(after, (struct fault){0});
        assert_problem("old access could not be withdrawn");
        assert_false(plan_has_reached(&plan, EXPORTED));
        assert_true(reaches(0, 1, 0) && !reaches(1, 0, 0) && !reaches(2, 0, 1) &&
                    !reaches(2, 0, EXPORTS + 2));
        server.rejects_reloads = false;
        converge_to(after);
    }
}

TEST(while_every_reload_hangs_people_leave_and_homes_lock)
{
    static const char *const reloads[] = {"exportfs", "ganesha_", "site-reload"};

    ON_EACH_BACKEND
    {
        converge_to(before);
        (void)try_for(after, (struct fault){IS_LATE, reloads[backend], 0});
        assert_false(reaches(2, 0, EXPORTS + 2));
        converge_to(after);
    }
}

TEST(while_a_home_stays_open_nobody_joins_and_no_rule_comes)
{
    ON_EACH_BACKEND
    {
        converge_to(before);
        (void)try_for(after, (struct fault){FAILS, "folder_set " HOMES "/cy", 0});
        assert_problem("a home may still be open");
        assert_true(!reaches(0, 1, 0) && !reaches(1, 0, 0) && !reaches(0, 2, 0) &&
                    reaches(0, 0, 0));
        converge_to(after);
    }
}

TEST(no_rule_comes_before_the_accounts)
{
    ON_EACH_BACKEND
    {
        converge_to((struct state){"a--", "p--", {"r--"}, false});
        (void)try_for((struct state){"aa-", "pp-", {"r--"}, false},
                      (struct fault){FAILS, GROWS_GROUPS, 0});
        assert_problem("the groups could not be changed");
        assert_false(reaches(0, 1, 0));
    }
}

TEST(a_disk_that_hangs_holds_up_no_withdrawal_and_its_folders_keep_their_rules)
{
    ON_EACH_BACKEND
    {
        converge_to(before);
        (void)try_for((struct state){"aaa", "p-p", {"r--", "w--"}, false},
                      (struct fault){IS_LATE, "look_listing", 0});
        assert_problem("no new rules were loaded");
        assert_true(reaches(0, 0, 0) && !reaches(0, 1, 0) && !reaches(2, 0, 1) &&
                    !reaches(0, 2, 0));
    }
}

TEST(a_disk_that_hangs_keeps_the_rules_that_are_to_get_a_weaker_flavour)
{
    ON_EACH_BACKEND
    {
        converge_to((struct state){"aaa", "pp-", {"r--"}, true});
        (void)try_for((struct state){"aaa", "pp-", {"r--"}, false},
                      (struct fault){IS_LATE, "folder_list", 0});
        assert_non_null(strstr(server.loaded, export_paths[0]));
    }
}

TEST(a_folder_that_stays_wrong_loses_its_rules_and_the_others_get_theirs)
{
    ON_EACH_BACKEND
    {
        converge_to(before);
        stored_at(&server, export_paths[1])->mode = S_IFDIR | 02700;
        (void)try_for(after, (struct fault){FAILS, "folder_set /srv/share/adopted", 0});
        assert_null(strstr(server.loaded, export_paths[1]));
        assert_true(reaches(1, 2, 0) && plan_has_reached(&plan, EXPORTED));
        converge_to(after);
    }
}

TEST(a_rule_that_was_never_confirmed_is_not_taken_for_one_that_is_safe_or_gone)
{
    ON_EACH_BACKEND
    {
        converge_to((struct state){"aa-", "p--", {"r--"}, false});
        (void)try_for((struct state){"aa-", "pp-", {"r--"}, false},
                      (struct fault){CRASHES, ENDS_RELOAD, 0});
        assert_true(reaches(0, 1, 0));
        converge_to((struct state){"aa-", "p--", {"rr-"}, false});
    }
}

TEST(a_record_from_a_backup_brings_no_rule_back_to_the_present_groups)
{
    const struct state first = {"aa-", "pp-", {"r--"}, false};

    for (const char *const *backend = WORDS("knfsd", "ganesha"); *backend; backend++) {
        (void)begin(*backend);
        converge_to(first);

        AUTO_FREE char *backup = strdup(stored_at(&server, RULE_RECORD)->text);
        converge_to((struct state){"aa-", "p-p", {"rr-"}, false});
        store_text(&server, RULE_RECORD, backup);
        converge_to(first);
        assert_true(least.modes[0][0][0][0]);
    }
}

TEST(without_a_record_no_rule_that_is_still_wanted_goes)
{
    for (const char *const *text = WORDS("none", "/srv sys 10.0.0.3,rw,0,0\nconfirmed\n0\n"); *text;
         text++) {
        ON_EACH_BACKEND
        {
            converge_to(before);
            store_text(&server, RULE_RECORD, streq(*text, "none") ? NULL : *text);
            recalled = &before;
            converge_to(after);
            assert_true(least.modes[0][0][0][0] && least.modes[0][0][1][0]);
        }
    }
}

TEST(a_tracer_that_fails_holds_up_no_rule_and_one_that_goes_leaves_its_gap)
{
    (void)begin("knfsd");
    stored_at(&server, "/run/systemd/system")->mode = S_IFDIR;
    is_audited = true;
    (void)try_for(before, (struct fault){FAILS, "--check", 0});
    assert_problem("file access is not being traced");
    assert_true(reaches(0, 0, 0) && strstr(done.data, "disable --quiet --now sparklab-trace"));
    converge_to(before);
    assert_non_null(strstr(done.data, "restart sparklab-trace"));
    assert_string_equal(stored_at(&server, HOST_STATE "/spool/alive")->text, "50123\n");

    store_text(&server, HOST_STATE "/spool/alive", "7");
    store_text(&server, HOST_STATE "/spool/0000000008.log", "");
    is_audited = false;
    converge_to(before);
    assert_string_equal(stored_at(&server, HOST_STATE "/spool/0000000009.log")->text,
                        "#50123 end\n7 gap 50123 - - the%20tracer%20was%20not%20running\n");
    assert_false(stored_at(&server, "/etc/systemd/system/sparklab-trace.service")->mode);
}

TEST(people_stay_in_groups_by_their_uid)
{
    const struct account_files present = {"ada:x:1:1:\nbob:x:2:2:\n",
                                          "# mark\ng:x:9:ada,bob,own\nh:x:8:ada\n"};
    const struct account_files wanted = {"bob:x:1:1:\nada:x:2:2:\n", "g:x:9:bob,own,new\n"};

    plan = (struct plan){.error = &error};
    assert_string_equal(common_members(&plan, present, wanted), "# mark\ng:x:9:ada,own\nh:x:8:\n");
    assert_string_equal(common_members(&plan, wanted, present), "g:x:9:bob,own\n");
}

static unsigned seed;

static int below(int limit)
{
    return rand_r(&seed) % limit;
}

static const char *random_letters(char letters[PEOPLE + 1], const char *choices)
{
    for (int i = 0; i < PEOPLE; i++)
        letters[i] = choices[below((int)strlen(choices))];
    return letters;
}

/* It lasts until the next. People come, but their homes never go. */
static struct state random_state(int people)
{
    static char letters[2 + EXPORTS][PEOPLE + 1];
    struct state state = {
        random_letters(letters[0], "aas"), random_letters(letters[1], "ppp--012"), {0}, !below(5)};

    if (people < PEOPLE)
        letters[0][people] = '-';
    for (int i = 0; i < EXPORTS; i++)
        state.grants[i] = below(4) ? random_letters(letters[2 + i], "--rw") : NULL;
    return state;
}

/* Half of them hit the steps that a phase depends on. */
static struct fault random_fault(void)
{
    static const char *const words[] = {"folder_set " HOMES, "folder_set", "look_listing",
                                        GROWS_GROUPS, ENDS_RELOAD};

    return (struct fault){below(CRASHES + 1), below(2) ? words[below(ARRAY_SIZE(words))] : NULL,
                          below(60)};
}

static void lose_something(void)
{
    if (!below(6))
        store_text(&server, RULE_RECORD, below(2) ? NULL : "confirmed\n");
    if (!below(8))
        store_text(&server, server.exports_file, below(2) ? NULL : "garbled\n");
}

static void try_random_states(void)
{
    int people = 1 + below(PEOPLE);

    (void)begin(backends[below(ARRAY_SIZE(backends))]);
    converge_to(random_state(people));
    for (int runs = below(4); runs > 0; runs--) {
        lose_something();
        server.rejects_reloads = !below(6);
        people += below(2);
        (void)try_for(random_state(people), random_fault());
    }
    server.rejects_reloads = false;
    lose_something();

    struct state last = random_state(people + below(2));
    converge_to(last);
    run_on(&server, &last, (struct fault){0});
    assert_string_equal(buffer_text(&done), "");
}

TEST(whatever_goes_wrong_nobody_reaches_more_and_one_run_converges)
{
    const char *given = getenv("SPARKLAB_SEED");
    const char *cases = getenv("SPARKLAB_CASES");

    seed = (unsigned)(given ? reported_number(given) : 1);
    print_message("SPARKLAB_SEED=%u\n", seed);
    for (int64_t left = cases ? reported_number(cases) : 100; left > 0; left--)
        try_random_states();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_in_order_gets_no_step_and_lets_nodes_go_ahead),
        cmocka_unit_test(while_old_rules_stay_people_leave_and_homes_lock_but_nobody_joins),
        cmocka_unit_test(while_every_reload_hangs_people_leave_and_homes_lock),
        cmocka_unit_test(while_a_home_stays_open_nobody_joins_and_no_rule_comes),
        cmocka_unit_test(no_rule_comes_before_the_accounts),
        cmocka_unit_test(a_disk_that_hangs_holds_up_no_withdrawal_and_its_folders_keep_their_rules),
        cmocka_unit_test(a_disk_that_hangs_keeps_the_rules_that_are_to_get_a_weaker_flavour),
        cmocka_unit_test(a_folder_that_stays_wrong_loses_its_rules_and_the_others_get_theirs),
        cmocka_unit_test(a_rule_that_was_never_confirmed_is_not_taken_for_one_that_is_safe_or_gone),
        cmocka_unit_test(a_record_from_a_backup_brings_no_rule_back_to_the_present_groups),
        cmocka_unit_test(without_a_record_no_rule_that_is_still_wanted_goes),
        cmocka_unit_test(a_tracer_that_fails_holds_up_no_rule_and_one_that_goes_leaves_its_gap),
        cmocka_unit_test_setup(people_stay_in_groups_by_their_uid, tear_down),
        cmocka_unit_test(whatever_goes_wrong_nobody_reaches_more_and_one_run_converges),
    };

    return cmocka_run_group_tests(tests, NULL, tear_down);
}
