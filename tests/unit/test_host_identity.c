/* The planners of accounts, SSSD and the storage interface, against a host that is a table. */
#include <sys/stat.h>

#include "base/json.h"
#include "plan/accounts.h"
#include "plan/local_accounts.h"
#include "plan/network.h"
#include "steps/run.h"
#include "unit.h"

#define NSSWITCH "/etc/nsswitch.conf"
#define CONFIG "/etc/sssd/sssd.conf"
#define NETPLAN "/etc/netplan/90-sparklab.yaml"
#define PENDING HOST_STATE "/owed/"
#define CVTSUDOERS "cvtsudoers -b dc=sudoers -s defaults -f ldif /etc/sudoers"
#define ADA "ada:x:2000:2000::/lab/home/ada:/bin/sh\n"

static struct error error;
static struct plan plan;
static struct wanted wanted;
static struct wanted_identity identity;
static struct wanted_network network;
static struct findings findings;

/* A file is its text. A program is its command line and its output, which "!" makes a failure. */
static json_t *files, *programs;
static struct buffer history; /* programs that were run, and each new text of the lab's passwd */
static int requests;

static void put(json_t *table, const char *key, const char *text)
{
    assert_int_equal(json_object_set_new(table, key, json_string(text)), 0);
}

static const char *text_at(const char *path)
{
    return json_string_value(json_object_get(files, path));
}

static void answer(struct step *step, const char *const *texts)
{
    for (; *texts; texts++)
        assert_ok(fields_add(&step->answer, *texts, strlen(*texts), &error));
}

static void describe(struct step *step, const char *path)
{
    const char *text = text_at(path);
    int mode = streq(text, "/") ? S_IFDIR | 0755 : S_IFREG | 0644;

    answer(step, WORDS(strrchr(path, '/') + 1, text ? plan_text(&plan, "0 %d 0 0 1", mode) : "", "",
                       text ? text : ""));
}

static void list_folder(struct step *step, const char *folder)
{
    AUTO_STRINGS(paths);
    const char *path;
    json_t *text;

    json_object_foreach (files, path, text)
        if (after_prefix(path, plan_text(&plan, "%s/", folder)))
            assert_ok(strings_add(&paths, path, &error));
    strings_sort_unique(&paths);
    EACH (each, &paths)
        describe(step, *each);
}

static void run_program(struct step *step)
{
    AUTO_BUFFER(line);

    for (size_t i = 1; i < step->words.count; i++)
        buffer_add_item(&line, " ", field_at(&step->words, i));
    buffer_printf(&history, "%s\n", line.data);

    const char *out = json_field(programs, line.data);
    if (*out == '!' && streq(step->type, "run_program")) {
        step->outcome = STEP_FAILED;
        answer(step, WORDS(out + 1));
    } else {
        answer(step, *out == '!' ? WORDS("1", "", out + 1) : WORDS("0", out, ""));
    }
}

static void take_step(struct step *step)
{
    const char *first = field_at(&step->words, 0);
    const char *second = field_at(&step->words, 1);

    step->outcome = STEP_DONE;
    if (streq(step->type, "look_path"))
        describe(step, second);
    else if (streq(step->type, "look_folder"))
        list_folder(step, second);
    else if (streq(step->type, "look_program") || streq(step->type, "look_real"))
        answer(step, WORDS(first));
    else if (after_prefix(step->type, "run_"))
        run_program(step);
    else if (streq(step->type, "file_write"))
        put(files, first, field_at(&step->words, 4));
    else if (streq(step->type, "file_append"))
        put(files, first, plan_text(&plan, "%s%s", json_field(files, first), second));
    else if (streq(step->type, "file_rename"))
        put(files, second, text_at(first));
    if (streq(step->type, "file_rename") && after_prefix(second, "/var/lib/extrausers/"))
        buffer_printf(&history, "%s=%s", strrchr(second, '/') + 1, text_at(second));
    if (streq(step->type, "file_rename") || streq(step->type, "file_remove"))
        (void)json_object_del(files, first);
}

static void run(planner *make)
{
    plan_free(&plan);
    buffer_free(&history);
    plan = (struct plan){.make = make, .error = &error};
    for (requests = 0;; requests++) {
        assert_ok(plan_advance(&plan));
        if (!plan.request.count)
            return;
        EACH (step, &plan.request) {
            take_step(*step);
            if ((*step)->outcome != STEP_DONE && !(*step)->may_fail)
                break;
        }
    }
}

static void assert_has(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("'%s' is not in: %s", part, text ? text : "nothing");
}

static void assert_problem(const char *words)
{
    assert_int_equal(plan.log.problems.count, 1);
    assert_has(plan.log.problems.items[0], words);
}

static void want(const char *topic, const char *path, const char *text)
{
    AUTO_BUFFER(content);

    buffer_add(&content, text);
    want_file(&wanted, HOST_FILE(topic, path), &content);
}

static int make_host(void **state)
{
    (void)state;
    files = json_object();
    programs = json_object();
    wanted = (struct wanted){.error = &error};
    identity = (struct wanted_identity){
        .realm = "", .prefix = "/lab", .sssd_hidden = "root", .sssd_packages = ""};
    network = (struct wanted_network){0};
    put(files, "/etc/passwd",
        "root:x:0:0::/:\nkim:x:1001:1001::/:\nlee:x:1002:27::/:\nmo:x:1003:1003::/:\n");
    put(files, "/etc/group", "sudo:x:27:\nops:x:1500:kim\nmo:x:1003:\n");
    put(files, "/etc/sudoers", "# See \"@include\".\n@includedir /etc/sudoers.d\n");
    put(files, NSSWITCH, "passwd: files extrausers\n");
    want("accounts", LAB_GROUP_FILE, "lab-users:x:900:ada\n");
    want("accounts", LAB_PASSWD_FILE, ADA);
    return 0;
}

static int drop_host(void **state)
{
    (void)state;
    json_decref(files);
    json_decref(programs);
    plan_free(&plan);
    wanted_free(&wanted);
    findings_free(&findings);
    buffer_free(&history);
    return 0;
}

static void observe(struct plan *pass, void *data)
{
    (void)data;
    findings_free(&findings);
    (void)observe_accounts(pass, true, &findings);
}

static void assert_privileged(const char *ldif, const char *names)
{
    AUTO_BUFFER(found);

    put(programs, CVTSUDOERS, ldif);
    put(files, "/etc/sudoers.d/site", ldif);
    run(observe);
    EACH (account, &findings.accounts)
        if (account->is_privileged)
            buffer_add_item(&found, " ", account->name);
    assert_string_equal(buffer_text(&found), names);
}

TEST(whoever_may_run_all_as_root_is_privileged)
{
    assert_privileged("sudoUser: kim\nsudoCommand: /usr/bin/id\n", "root lee");
    assert_privileged("sudoUser: k\n im\nsudoUser: !mo\nsudoCommand: ALL", "root kim lee");
    assert_privileged("sudoUser: kim\nsudoRunAsUser: www\nsudoCommand: ALL\n\n"
                      "sudoUser: #1003\nsudoRunAsUser: #0\nsudoRunAsGroup: www\nsudoCommand: ALL\n",
                      "root lee mo");
    assert_privileged("sudoUser: %ops\nsudoUser: %#1003\nsudoCommand: ALL\n", "root kim lee mo");
    assert_privileged("sudoUser: %domain admins\nsudoUser: %admin\nsudoCommand: ALL\n",
                      "root lee %domain_admins");
    put(files, "/etc/sudoers.d/sparklab-owners", "# ours\n\"ada\" ALL=(ALL:ALL) NOPASSWD: ALL\n");
    assert_privileged("sudoUser: ada\nsudoUser: ad\nsudoCommand: ALL\n", "root lee ad");
}

TEST(sudoers_is_asked_again_unless_all_that_it_includes_is_the_same)
{
    run(observe);
    run(observe);
    assert_int_equal(requests, 1);
    assert_string_equal(buffer_text(&history), "");
    put(files, "/etc/sudoers.d/site", " @include /srv/rules\n");
    run(observe);
    run(observe);
    assert_has(history.data, CVTSUDOERS);
}

TEST(sudoers_that_cannot_be_read_gives_no_accounts_at_all)
{
    put(programs, CVTSUDOERS, "!syntax error");
    run(observe);
    assert_problem("visudo -c`: syntax error");
    assert_int_equal(findings.accounts.count, 0);
}

static void converge(struct plan *pass, void *data)
{
    (void)data;
    (void)plan_accounts(pass, &wanted, &identity, NULL);
    plan_identity(pass, &wanted, &identity, &findings);
}

static void leave(struct plan *pass, void *data)
{
    (void)data;
    plan_leave(pass, &wanted, &(struct order){.lab_id = "lab"}, NULL);
}

static void assert_nsswitch(enum sssd_owner owner, const char *before, const char *after)
{
    (void)json_object_del(files, HOST_STATE "/backup/%etc%nsswitch.conf");
    identity.sssd_owner = owner;
    put(files, NSSWITCH, before);
    run(converge);
    assert_string_equal(text_at(NSSWITCH), after);
    run(converge);
    assert_int_equal(plan.log.steps.count, 0);
    run(leave);
    assert_string_equal(text_at(NSSWITCH), before);
}

TEST(no_directory_stands_in_for_the_labs_groups)
{
    want("sssd", CONFIG, GENERATED_MARK);
    assert_nsswitch(SSSD_NONE, "passwd:\tfiles sss # why\nhosts: dns\n",
                    "passwd:\tfiles sss extrausers # why\nhosts: dns\n");
    assert_nsswitch(SSSD_SITE, "passwd: files sss\ninitgroups: files sss x\nshadow: files\n",
                    "passwd: files extrausers sss\ninitgroups: files extrausers sss x\n"
                    "shadow: files extrausers\n");
    assert_nsswitch(SSSD_SPARKLAB, "passwd: files\ngroup: files sss\n",
                    "passwd: files sss extrausers\ngroup: files extrausers sss\n");
    assert_nsswitch(SSSD_SPARKLAB, "passwd: files sss\n", "passwd: files sss extrausers\n");
}

TEST(a_login_that_passes_to_another_uid_goes_before_the_groups_change)
{
    put(files, LAB_PASSWD_FILE, "ada:x:1999:1999::/:\nbob:x:2001:2001::/:\n");
    put(files, "/proc/self/mountinfo",
        "1 1 0:9 / /lab/home/ada rw - nfs4 s:/ada rw\n2 1 0:9 / /lab/home/cy rw - nfs4 s:/cy rw\n");
    run(converge);
    assert_has(history.data, "passwd=bob:x:2001:2001::/:\ngroup=lab-users:x:900:ada\npasswd=" ADA);
    assert_has(history.data, "-cil -- /lab/home/ada\n");
    assert_non_null(text_at(PENDING "access"));
    assert_null(text_at(PENDING "stale-homes"));
}

TEST(accounts_come_although_nsswitch_or_nscd_is_broken)
{
    (void)json_object_del(files, NSSWITCH);
    put(files, PENDING "nscd", "");
    put(programs, "nscd -i passwd", "!gone");
    run(converge);
    assert_int_equal(plan.log.problems.count, 2);
    assert_string_equal(text_at(LAB_PASSWD_FILE), ADA);
    assert_null(text_at(PENDING "nscd"));
}

static void use_sssd(void)
{
    identity.sssd_owner = SSSD_SPARKLAB;
    want("sssd", CONFIG, GENERATED_MARK "new");
    put(files, "/run/systemd/system", "/");
    put(files, "/sys/fs/cgroup/system.slice/sssd.service/cgroup.procs", "77\n");
    put(programs, "getent -s sss passwd -- ada", ADA);
}

TEST(sssd_in_order_costs_one_request_and_is_started_when_it_has_stopped)
{
    use_sssd();
    run(converge);
    assert_has(history.data, "systemctl restart sssd\ngetent");
    run(converge);
    assert_int_equal(requests, 1);
    assert_string_equal(buffer_text(&history), "");

    put(files, "/sys/fs/cgroup/system.slice/sssd.service/cgroup.procs", "");
    put(programs, "systemctl is-active --quiet sssd", "!");
    run(converge);
    assert_true(strings_contain(&plan.log.changes, "sssd it was not running"));
    assert_has(history.data, "systemctl restart sssd");
}

TEST(a_configuration_with_which_sssd_finds_nobody_is_taken_back)
{
    use_sssd();
    put(programs, "getent -s sss passwd -- ada", "!");
    run(converge);
    assert_problem("SSSD does not find ada");
    assert_null(text_at(CONFIG));
    assert_null(strstr(strstr(history.data, "getent"), "restart"));

    put(files, CONFIG, GENERATED_MARK "old");
    run(converge);
    assert_string_equal(text_at(CONFIG), GENERATED_MARK "old");
    assert_has(strstr(history.data, "getent"), "systemctl restart sssd");
}

TEST(former_logins_leave_the_cache_of_sssd_while_the_directory_is_down)
{
    use_sssd();
    run(converge);
    put(programs, "getent -s sss passwd -- ada", "!");
    put(files, LAB_PASSWD_FILE, ADA "bob:x:2001:2001::/:\n");
    put(files, "/var/lib/sss/db/cache_sparklab.ldb", "bob");
    run(converge);
    assert_int_equal(plan.log.problems.count, 0);
    assert_null(text_at("/var/lib/sss/db/cache_sparklab.ldb"));
    run(converge);
    assert_int_equal(plan.log.steps.count, 0);
}

static void connect_node(struct plan *pass, void *data)
{
    (void)data;
    findings_free(&findings);
    plan_network(pass, &wanted, &network, &(struct order){.peer_address = "192.0.2.5"}, &findings);
}

static void use_interface(void)
{
    static struct wanted_way way = {.target = "198.51.100.1"};

    network = (struct wanted_network){"198.51.100.7", "eth1", "198.51.100.7/24", 9000, {&way, 1}};
    want("network", NETPLAN, "addresses: [\"198.51.100.7/24\"]\n");
    put(files, NETPLAN, "addresses: [\"198.51.100.7/24\"]\n");
    put(files, "/sys/class/net/eth1", "/");
    put(files, "/sys/class/net/eth1/mtu", "9000\n");
    put(files, "/sys/class/net/eth1/flags", "0x1003\n");
    put(files, "/proc/net/fib_trie",
        "  |-- 192.0.2.0\n     /24 link UNICAST\n  |-- 192.0.2.5\n     /32 host LOCAL\n");
    put(programs, "ip -o address show",
        "2: eth0    inet 192.0.2.5/24 scope global\n3: eth1    inet 198.51.100.7/24 scope global\n");
    put(programs, "ip -o route get 198.51.100.1", "198.51.100.1 dev eth1 src 198.51.100.7 uid 0\n");
}

TEST(an_interface_in_order_costs_one_request_which_lists_all_addresses)
{
    AUTO_BUFFER(listed);

    use_interface();
    put(files, "/etc/netplan/site.yaml", "a: [192.0.2.8/24, \"2001:db8::8/64\"] # 192.0.2.9/24\n");
    put(files, "/proc/net/if_inet6", "20010db8000000000000000000000005 02 40 00 80     eth0\n");
    run(connect_node);
    assert_int_equal(requests, 1);
    assert_int_equal(plan.log.problems.count, 0);
    strings_join(&findings.addresses, " ", &listed);
    assert_string_equal(listed.data, "192.0.2.5 192.0.2.8/24 198.51.100.7/24 "
                                     "2001:0db8:0000:0000:0000:0000:0000:0005 2001:db8::8/64");
}

TEST(an_interface_that_carries_the_management_network_is_never_set)
{
    use_interface();
    put(files, "/sys/class/net/eth1/mtu", "1500\n");
    put(files, "/proc/net/route", "bond0\t00000000\t010200C0\t0003\t0\t0\t0\t00000000\t0\t0\t0\n");
    for (const char *const *upper = WORDS("upper_eth0", "upper_bond0"); *upper; upper++) {
        put(files, "/sys/class/net/eth1/upper_vlan", "");
        put(files, plan_text(&plan, "/sys/class/net/vlan/%s", *upper), "");
        run(connect_node);
        assert_problem("eth1 is its management interface");
        assert_int_equal(plan.log.steps.count, 0);
        (void)json_object_del(files, "/sys/class/net/vlan/upper_eth0");
    }
}

TEST(an_address_changes_only_once_netplan_takes_the_new_file)
{
    use_interface();
    put(files, NETPLAN, "addresses: [\"198.51.100.6/24\"]\n");
    put(programs, "ip -o address show", "3: eth1    inet 198.51.100.6/24 scope global\n");
    put(programs, "netplan generate --root-dir /run/sparklab-netplan", "!bad");
    run(connect_node);
    assert_problem("cannot use the new netplan file: bad");
    assert_has(strstr(history.data, "netplan generate"), "rm -rf /run/sparklab-netplan");
    assert_null(strstr(history.data, "ip address"));
    assert_true(findings.has_addresses);

    json_object_del(programs, "netplan generate --root-dir /run/sparklab-netplan");
    run(connect_node);
    assert_has(history.data, "ip address del 198.51.100.6/24 dev eth1\n"
                             "ip address add 198.51.100.7/24 dev eth1\n");
}

#define ON_HOST(test) cmocka_unit_test_setup_teardown(test, make_host, drop_host)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_HOST(whoever_may_run_all_as_root_is_privileged),
        ON_HOST(sudoers_is_asked_again_unless_all_that_it_includes_is_the_same),
        ON_HOST(sudoers_that_cannot_be_read_gives_no_accounts_at_all),
        ON_HOST(no_directory_stands_in_for_the_labs_groups),
        ON_HOST(a_login_that_passes_to_another_uid_goes_before_the_groups_change),
        ON_HOST(accounts_come_although_nsswitch_or_nscd_is_broken),
        ON_HOST(sssd_in_order_costs_one_request_and_is_started_when_it_has_stopped),
        ON_HOST(a_configuration_with_which_sssd_finds_nobody_is_taken_back),
        ON_HOST(former_logins_leave_the_cache_of_sssd_while_the_directory_is_down),
        ON_HOST(an_interface_in_order_costs_one_request_which_lists_all_addresses),
        ON_HOST(an_interface_that_carries_the_management_network_is_never_set),
        ON_HOST(an_address_changes_only_once_netplan_takes_the_new_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
