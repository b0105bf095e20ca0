/* What doctor and metrics make of a host's files and tools, in the forms that real hosts have. */
#include <fnmatch.h>

#include "plan/health/facts.h"
#include "steps/run.h"
#include "unit.h"

/* A file, or a command whose words are joined by spaces. */
struct canned {
    const char *name, *text, *status;
};

static struct error error;
static struct plan plan;
static struct host_facts facts;
static const struct canned *host;

static void add(struct step *step, const char *text)
{
    assert_ok(fields_add(&step->answer, text, strlen(text), &error));
}

static const struct canned *find(const char *name)
{
    for (const struct canned *canned = host; canned->name; canned++)
        if (streq(canned->name, name))
            return canned;
    return NULL;
}

static void answer_commands(struct step *step)
{
    size_t length = (size_t)reported_number(field_at(&step->words, 1));

    for (size_t first = 2; first < step->words.count; first += length) {
        AUTO_BUFFER(command);
        for (size_t i = 0; i < length; i++)
            buffer_add_item(&command, " ", field_at(&step->words, first + i));

        const struct canned *canned = find(buffer_text(&command));
        if (!canned)
            fail_msg("it must not run %s", buffer_text(&command));
        add(step, canned->status ? canned->status : "0");
        add(step, canned->text);
    }
}

static void answer(struct step *step)
{
    const char *path = field_at(&step->words, 1);

    step->outcome = STEP_DONE;
    if (streq(step->type, "probe_run")) {
        answer_commands(step);
        return;
    }
    for (const struct canned *file = host; file->name; file++) {
        if (fnmatch(path, file->name, FNM_PATHNAME) != 0)
            continue;
        add(step, file->name);
        if (streq(step->type, "look_path")) {
            add(step, "0 33188 0 0 1 0 1 1");
            add(step, "");
        }
        add(step, file->text);
    }
}

static void observe(planner *make, const struct canned *canned)
{
    host = canned;
    plan_free(&plan);
    plan = (struct plan){.make = make, .error = &error};
    do {
        EACH (step, &plan.request)
            answer(*step);
        assert_ok(plan_advance(&plan));
    } while (plan.request.count);
    assert_int_equal(plan.log.problems.count, 0);
}

#define HOST(...) ((const struct canned[]){__VA_ARGS__, {0}})
#define IS(its_name, its_text)                                                                     \
    {                                                                                              \
        .name = (its_name), .text = (its_text)                                                     \
    }
#define MOUNT(device, point, address)                                                              \
    "40 1 0:" device " / " point " rw - nfs4 s:/x rw,vers=4.2,clientaddr=10.0.0.9,addr=" address   \
    "\n"
#define STATISTICS(point, transport)                                                               \
    "device s:/x mounted on " point                                                                \
    " with fstype nfs4 statvers=1.1\n\topts:\trw\n\txprt:\t" transport                             \
    " 0 1\n\tper-op statistics\n\t       WRITE: 5 6 1 100 200 3 4 70 0\n\tOPEN_CONFIRM: 9 9 9 9 9 9 9 9\n\n"
#define NFS_TABLES                                                                                 \
    IS("/proc/self/mountinfo",                                                                     \
       "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n" MOUNT("50", "/lab/home/ada", "10.0.0.1")             \
           MOUNT("50", "/lab/home/bob", "10.0.0.1") MOUNT("51", "/my\\040data", "10.0.0.1")        \
               MOUNT("52", "/lab/share/far", "10.0.0.2")),                                         \
        IS("/proc/self/mountstats",                                                                \
           "device /dev/sda1 mounted on / with fstype ext4\n" STATISTICS("/lab/home/ada", "rdma")  \
               STATISTICS("/lab/home/bob", "rdma") STATISTICS("/my\\040data", "tcp")               \
                   STATISTICS("/lab/share/far", "tcp"))

static void ask_mounts(struct plan *asking, void *data)
{
    (void)data;
    facts = (struct host_facts){0};
    plan_append(asking, &facts.routes, (struct route){"10.0.0.1", .folder = "/lab/home/ada"});
    plan_append(asking, &facts.routes, (struct route){"10.0.0.2", .folder = "/lab/share/far"});
    observe_routes(asking, 1, &facts);
    observe_mounts(asking, 1, "/lab", &facts);
}

TEST(each_mount_has_its_own_answer_and_a_silent_servers_are_left_alone)
{
    observe(ask_mounts, HOST(NFS_TABLES, IS("/run/systemd/system", ""),
                             IS("/proc/self/mounts", "/etc/auto.home /lab/home autofs rw 0 0\n"),
                             IS("rpcinfo -a 10.0.0.1.8.1 -T tcp 100003 4", ""),
                             {"rpcinfo -a 10.0.0.2.8.1 -T tcp 100003 4", "", "124"},
                             {"stat -f -c  -- /lab/home/ada/", "", "124"},
                             {"stat -f -c  -- /lab/home/ada", "", "124"},
                             IS("stat -f -c  -- /lab/home/bob", "\n"),
                             {"stat -f -c  -- /my data",
                              "stat: cannot read '/my data': Stale file handle\n", "1"}));

    const struct nfs_mount *mounts = facts.mounts.items;
    assert_false(facts.lacks_automounter || facts.mounts_are_unknown);
    assert_int_equal(facts.routes.items[0].automount.status, TIMED_OUT);
    assert_int_equal(facts.routes.items[1].automount.status, 0);
    assert_int_equal(facts.mounts.count, 4);
    assert_true(mounts[0].hangs && !mounts[1].hangs && !mounts[1].error && mounts[3].hangs);
    assert_string_equal(mounts[2].error, "Stale file handle");
    assert_string_equal(mounts[0].address, "10.0.0.1");
    assert_string_equal(mounts[0].transport, "rdma");
    assert_string_equal(mounts[2].transport, "tcp");
    assert_string_equal(
        transport_of_mount(&plan, STATISTICS("/a", "tcp") STATISTICS("/b", "rdma"), "/a"), "tcp");
}

static void ask_counters(struct plan *asking, void *data)
{
    (void)data;
    facts = (struct host_facts){0};
    observe_nfs_counters(asking, &facts);
}

TEST(mounts_of_one_filesystem_count_once)
{
    static const double wanted[] = {10, 140, 2, 5, 70, 1, 812, 3};

    observe(ask_counters,
            HOST(NFS_TABLES, IS("/proc/net/rpc/nfs", "net 0 0 0 0\nrpc 812 3 812\n")));
    assert_int_equal(facts.counters.count, ARRAY_SIZE(wanted));
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        assert_true(facts.counters.items[i].value == wanted[i]);
    assert_string_equal(facts.counters.items->labels[1], "write");
}

#define ETAB(secure, squash, id)                                                                   \
    "/srv/lab/home\t198.19.1.1(rw,sync,wdelay,hide,nocrossmnt," secure ",root_squash," squash      \
    ",no_subtree_check,secure_locks,acl,no_pnfs,anonuid=" id ",anongid=" id ",sec=sys,rw," secure  \
    ",root_squash," squash ")\n"
#define OWN(squash)                                                                                \
    "# ours\n/srv/lab/home 198.19.1.1(sec=sys,rw,sync," squash ",no_subtree_check)\n"
#define AS_THEMSELVES OWN("root_squash,no_all_squash")
#define AS_ONE OWN("all_squash,anonuid=4000000000,anongid=4000000000")

TEST(a_rule_that_the_kernel_took_in_place_of_ours_is_foreign)
{
    static const struct {
        const char *own, *live;
        size_t foreign;
    } cases[] = {
        {AS_THEMSELVES, ETAB("secure", "no_all_squash", "65534"), 0},
        {AS_THEMSELVES, ETAB("secure", "no_all_squash", "5001"), 1},
        {AS_THEMSELVES, ETAB("secure", "all_squash", "65534"), 1},
        {AS_THEMSELVES, ETAB("insecure", "no_all_squash", "65534"), 1},
        {AS_ONE, ETAB("secure", "all_squash", "-294967296"), 0},
        {AS_ONE, ETAB("secure", "all_squash", "5001"), 1},
        {"", ETAB("secure", "no_all_squash", "65534"), 1},
    };

    plan.error = &error;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct server_exports exports = {.own_text = cases[i].own};
        find_foreign_rules(&plan, cases[i].live, &exports);
        assert_int_equal(exports.foreign.count, cases[i].foreign);
    }
}

static void ask_server(struct plan *asking, void *data)
{
    static const struct server server = {.backend = "knfsd", .homes = "/srv/lab/home"};

    (void)data;
    facts = (struct host_facts){.server = &server};
    observe_filesystem(asking, 1, &facts);
    observe_nfs_service(asking, 1, &facts);
    observe_exports(asking, 1, &facts);
}

TEST(a_kernel_server_with_an_export_that_hangs)
{
    observe(
        ask_server,
        HOST(IS("/proc/self/mountinfo", "2 1 8:2 / /srv/lab rw - xfs /dev/sdb rw,prjquota\n"
                                        "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"),
             {"stat -f -c %S %b %a %c %d -- /srv/lab/home", "stat: No such file or directory", "1"},
             IS("stat -f -c %S %b %a %c %d -- /srv/lab", "4096 100 25 10 9\n"),
             IS("realpath -- /srv/lab", "/srv/lab\n"), IS("/proc/fs/nfsd/threads", "16\n"),
             IS("/proc/fs/nfsd/portlist", "rdma 20049\ntcp 2049\n"),
             IS("cat -- /var/lib/nfs/etab", "/a\\040link\t*(rw,no_subtree_check)\n/hung\tx(rw)\n"),
             IS("realpath -- /srv/lab/home", "/srv/lab/home\n"),
             IS("stat -Lc %d -- /srv/lab/home", "7\n"),
             IS("realpath -- /a link", "/srv/lab/other\n"), IS("stat -Lc %d -- /a link", "7\n"),
             {"realpath -- /hung", "", "124"}, {"stat -Lc %d -- /hung", "", "124"}));
    assert_true(facts.filesystem.free_blocks == 25);
    assert_string_equal(facts.filesystem.point, "/srv/lab");
    assert_non_null(strstr(facts.filesystem.options, "prjquota"));
    assert_true(facts.threads == 16 && facts.max_connections == -1);
    assert_int_equal(facts.rdma_listener, LISTENER_PRESENT);
    assert_true(facts.exports.is_partial);
    assert_int_equal(facts.exports.foreign.count, 2);
    assert_string_equal(facts.exports.foreign.items[0].path, "/srv/lab/other");
    assert_true(facts.exports.foreign.items[0].is_neighbour);
    assert_false(facts.exports.foreign.items[1].is_neighbour);
}

static void ask_keytab(struct plan *asking, void *data)
{
    (void)data;
    facts = (struct host_facts){0};
    observe_keytab(asking, 1, "LAB.TEST", &facts);
}

TEST(a_machines_own_key_is_tried_first_and_no_other_realms)
{
    observe(ask_keytab, HOST(IS("/etc/krb5.keytab", "x"),
                             IS("klist -k /etc/krb5.keytab",
                                "   2 host/a@LAB.TEST\n   2 A$@OLD.TEST\n   2 A$@LAB.TEST\n"),
                             IS("kinit -c MEMORY: -k -t /etc/krb5.keytab A$@LAB.TEST", "")));
    assert_int_equal(facts.keytab_login.status, 0);
    observe(ask_keytab, HOST(IS("/etc/krb5.keytab", "x"),
                             IS("klist -k /etc/krb5.keytab", "   2 host/a@LAB.TEST.ORG\n")));
    assert_string_equal(facts.keytab_login.text, "it holds no key of a host in LAB.TEST");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mount_has_its_own_answer_and_a_silent_servers_are_left_alone),
        cmocka_unit_test(mounts_of_one_filesystem_count_once),
        cmocka_unit_test(a_rule_that_the_kernel_took_in_place_of_ours_is_foreign),
        cmocka_unit_test(a_kernel_server_with_an_export_that_hangs),
        cmocka_unit_test(a_machines_own_key_is_tried_first_and_no_other_realms),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    plan_free(&plan);
    return failed;
}
