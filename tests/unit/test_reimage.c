/* The planners of a reimage, against a host that is a table of answers. */
#include "base/text.h"
#include "plan/machine.h"
#include "plan/reimage/node.h"
#include "plan/reimage/trial.h"
#include "plan/renewal.h"
#include "steps/run.h"
#include "unit.h"

#define MAC "02:00:00:00:00:0a"
#define TOKEN "0123456789abcdef0123456789abcdef"
#define HOME_MOUNT(options) "9 1 0:9 / /lab/home/ada rw - nfs4 store:/ada " options "\n"

/*
 * A file's text, or the output of the commands that start so. With NULL, they fail.
 * A folder holds a private host key, and the file that the text names.
 */
struct answer {
    const char *question, *text;
};

#define HOST(...) ((const struct answer[]){__VA_ARGS__, {0}})
#define UNIT                                                                                       \
    {"cat /sys/class/dmi", "S1\n"}, {"sh -c cat /sys/class/net", MAC "\n"},                        \
    {                                                                                              \
        "/run/systemd/system", ""                                                                  \
    }
#define UEFI                                                                                       \
    {"/sys/firmware/efi", ""}, {"efibootmgr", ""},                                                 \
    {                                                                                              \
        "/proc/self/mountinfo", "9 1 0:9 / /sys/firmware/efi/efivars rw - efivarfs none rw\n"      \
    }

static struct error error;
static struct plan plan;
static struct buffer done; /* the programs that were run to change the host, a line each */
static struct reimaged_node node;

static void reply(struct step *step, const char *const *words)
{
    for (; *words; words++)
        assert_ok(fields_add(&step->answer, *words, strlen(*words), &error));
}

static void answer(struct step *step, const struct answer *host)
{
    bool runs = after_prefix(step->type, "run_");
    AUTO_BUFFER(question);

    for (size_t i = runs || is_one_of(step->type, "look_path|look_folder"); i < step->words.count;
         i++)
        buffer_add_item(&question, " ", field_at(&step->words, i));
    while (host->question && !(runs ? after_prefix(buffer_text(&question), host->question) != NULL
                                    : streq(buffer_text(&question), host->question)))
        host++;
    if (plan.is_executing)
        buffer_printf(&done, "%s\n", runs ? buffer_text(&question) : step->type);
    step->outcome = host->question && !host->text ? STEP_FAILED : STEP_DONE;
    if (step->outcome == STEP_FAILED)
        reply(step, WORDS("No space left"));
    else if (runs)
        reply(step, WORDS("0", host->text ? host->text : "", ""));
    else if (host->question && streq(step->type, "look_folder"))
        reply(step, WORDS("ssh_host_ed25519_key", "0 33188 0 0 9", "", "", host->text,
                          "0 33188 0 0 9", "", ""));
    else if (host->question)
        reply(step, WORDS("name", "0 33188", "", host->text));
    else if (streq(step->type, "look_path"))
        reply(step, WORDS("", "", "", ""));
}

static void run(planner *make, void *data, const struct answer *host)
{
    plan_free(&plan);
    buffer_free(&done);
    plan = (struct plan){.make = make, .data = data, .error = &error};
    do {
        EACH (step, &plan.request) {
            answer(*step, host);
            if ((*step)->outcome == STEP_FAILED && !(*step)->may_fail)
                break;
        }
        assert_ok(plan_advance(&plan));
    } while (plan.request.count);
}

static void run_on_node(planner *make, bool is_forced, const struct answer *host)
{
    node = (struct reimaged_node){"spark01",
                                  "pxe",
                                  MAC,
                                  "S1",
                                  "old",
                                  "admin",
                                  "/lab",
                                  "/scratch",
                                  TOKEN,
                                  60,
                                  .is_forced = is_forced};
    run(make, &node, host);
}

static void assert_in_order(const char *const *commands)
{
    const char *rest = buffer_text(&done);

    for (; *commands; commands++)
        if (!(rest = strstr(rest, *commands)))
            fail_msg("'%s' is not in its place in:\n%s", *commands, buffer_text(&done));
}

static void assert_problem(const char *words)
{
    assert_int_equal(plan.log.problems.count, 1);
    if (!strstr(plan.log.problems.items[0], words))
        fail_msg("'%s' is not in: %s", words, plan.log.problems.items[0]);
}

TEST(a_placeholder_in_the_firmware_gives_way_to_the_vendors_file)
{
    static const char *const cases[][2] = {{"1983925  \n", "1983925"},
                                           {"NONE-7\n", "NONE-7"},
                                           {"007\n", "007"},
                                           {" \n", "D1"},
                                           {"0000\n", "D1"},
                                           {"Default string\n", "D1"},
                                           {"To Be Filled By O.E.M.\n", "D1"},
                                           {"a\033[2J\nb", "a\\x1b[2J"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        run_on_node(plan_unit, false,
                    HOST({"cat /sys/class/dmi", cases[i][0]},
                         {"/etc/dgx-release", "DGX_NAME=x\nDGX_SERIAL_NUMBER=\"D1\"\n"}));
        assert_string_equal(fact_serial(&plan), cases[i][1]);
    }
}

TEST(the_boot_entry_is_that_of_the_port_or_else_one_labelled_pxe)
{
#define OTHERS                                                                                     \
    "Boot0001* UEFI HTTPv4 MAC(02000000000a,1)/IPv4(0)/Uri()\n"                                    \
    "Boot0002* UEFI PXEv4 MAC(02000000000b,1)/IPv4(0)\n"                                           \
    "Boot0003* UEFI PXEv6 MAC(02000000000a,1)/IPv6(0)\n"
#define LABELLED "Boot0004* PXE IPv4 Realtek\n"

    run_on_node(plan_reboot, false,
                HOST({"efibootmgr -v", OTHERS LABELLED "Boot000A* Net MAC(02000000000A,1)/IPv4(0)"},
                     UNIT, UEFI));
    assert_in_order(WORDS("--bootnext 000A", "systemctl reboot"));
    assert_true(plan_has_reached(&plan, REBOOTING));
    run_on_node(plan_reboot, false, HOST({"efibootmgr -v", OTHERS LABELLED}, UNIT, UEFI));
    assert_in_order(WORDS("--bootnext 0004"));
    run_on_node(plan_reboot, false, HOST({"efibootmgr -v", OTHERS}, UNIT, UEFI));
    assert_problem("no PXE entry for " MAC);
    assert_int_equal(done.length, 0);
    run_on_node(plan_reboot, false,
                HOST({"efibootmgr -v", LABELLED}, {"efibootmgr --quiet", NULL}, UNIT, UEFI));
    assert_problem("not rebooted");
    assert_null(strstr(buffer_text(&done), "reboot"));
}

TEST(neither_another_unit_nor_the_new_system_is_rebooted)
{
    run_on_node(plan_reboot, false,
                HOST({"cat /sys/class/dmi", "S2"}, {"efibootmgr -v", LABELLED}, UNIT, UEFI));
    assert_problem("its serial is S2, not S1");
    assert_int_equal(done.length, 0);
    run_on_node(plan_reboot, false, HOST({"sh -c cat", "x" MAC "\n"}, UNIT, UEFI));
    assert_problem("no port with the MAC");
    run_on_node(plan_reboot, false, HOST(UNIT));
    assert_problem("not booted by UEFI");
    run_on_node(
        plan_reboot, false,
        HOST({REIMAGE_STATE "/token", TOKEN "\n"}, {"efibootmgr -v", LABELLED}, UNIT, UEFI));
    assert_true(node.has_token);
    assert_int_equal(done.length + plan.log.problems.count, 0);
}

TEST(a_drain_warns_and_asks_before_it_kills_and_flushes_before_it_unmounts)
{
#define BUSY_NODE                                                                                  \
    {"ps ", "S 0 0 ? sshd\nS 1000 1000 pts/0 bash\nS 2001 2001 pts/1 vi\nS 2002 2002 ? systemd\n"  \
            "Z 2003 2003 ? a\nS 61200 61200 ? b\n"},                                               \
        {"id -u -- admin", "1000\n"}, {"id -nu -- 2001", "ada\n"},                                 \
        {"/proc/self/mountinfo", HOME_MOUNT("rw")}

    run_on_node(plan_drain, false, HOST(BUSY_NODE));
    assert_problem("it is in use by ada");
    assert_int_equal(done.length + strlen(node.people), 0);
    run_on_node(plan_drain, true, HOST(BUSY_NODE));
    assert_in_order(WORDS("of=/dev/pts/1", "60 sh", "-TERM -U 2001\n", "-HUP -U 2001 -t pts/1\n",
                          "process_end\n", "sync\n", "/lab/home/ada"));
    assert_true(plan_has_reached(&plan, FLUSHED));
    run_on_node(plan_drain, true, HOST({"sync", NULL}, BUSY_NODE));
    assert_problem("the last writes have not reached the server");
    assert_string_equal(node.people, "ada");
    assert_false(plan_has_reached(&plan, FLUSHED));
    assert_null(strstr(buffer_text(&done), "umount"));
}

TEST(a_reset_removes_nothing_until_the_processes_have_ended)
{
#define USED_NODE                                                                                  \
    {"/etc/passwd", "admin:x:1000:1000::/:\n"}, {"/run/systemd/system", ""}, {"kdestroy", ""},     \
        {"/proc/key-users", "    0:     9 8/8\n 2001:     1 1/1\n"},                               \
        {"/var/lib/sss/secrets/secrets.ldb", ""},                                                  \
        {"/proc/sysvipc/sem", "key semid perms nsems uid\n0 7 600 1 2001\n0 8 600 1 1000\n"}

    run_on_node(plan_reset, false, HOST({"systemctl stop", NULL}, USED_NODE));
    assert_in_order(WORDS("process_end\n", "persistent:2001", "stop sssd-kcm", "ipcrm -s 7"));
    assert_problem("stop sssd-kcm");
    assert_null(strstr(buffer_text(&done), "secrets.ldb"));
    assert_null(strstr(buffer_text(&done), "ipcrm -s 8"));
    assert_null(strstr(buffer_text(&done), "persistent:0"));
    run_on_node(plan_reset, false, HOST({"1001-61183 65536-4294967294", NULL}, USED_NODE));
    assert_int_equal(plan.log.problems.count, 1);
    assert_null(strstr(buffer_text(&done), "ipcrm"));
}

TEST(a_write_counts_only_over_the_wanted_transport)
{
#define CLIENT                                                                                     \
    {"id -u -- ada", "2001\n"},                                                                    \
    {                                                                                              \
        "/run/systemd/system", ""                                                                  \
    }
    struct home_trial trial = {"ada", 2001, 2001, "/lab", "rdma", "sys", .file = ".try.1"};

    run(plan_home_write, &trial, HOST(CLIENT, {"/proc/self/mountinfo", HOME_MOUNT("proto=tcp")}));
    assert_problem("/lab/home/ada is mounted over tcp, not rdma");
    run(plan_home_write, &trial, HOST(CLIENT));
    assert_problem("is no NFS mount");
    run(plan_home_write, &trial, HOST({"id -u", "2002\n"}, CLIENT));
    assert_problem("it does not know ada as uid 2001");
    assert_int_equal(done.length, 0);
    run(plan_home_write, &trial,
        HOST(CLIENT, {"setpriv", NULL}, {"/proc/self/mountinfo", HOME_MOUNT("proto=rdma")}));
    assert_true(trial.is_unwritable);
    assert_int_equal(plan.log.problems.count, 0);
}

TEST(a_renewed_key_is_reported_even_if_sshd_fails_but_not_before_it_is_in_place)
{
#define KEY                                                                                        \
    {                                                                                              \
        "/etc/ssh/ssh_host_ed25519_key.pub", "ssh-ed25519 AAAA root@x\n"                           \
    }
    const struct answer made = {HOST_STATE "/new-keys/etc/ssh", "ssh_host_ed25519_key.pub"};
    struct renewal renewal = {.renews_key = true};

    run(plan_renewal, &renewal, HOST({"/etc/ssh", made.text}, KEY));
    assert_problem("cannot make host keys");
    assert_null(strstr(buffer_text(&done), "rm -f /etc/ssh"));
    run(plan_renewal, &renewal, HOST({"mv", NULL}, made, KEY));
    assert_problem("replace the host keys");
    assert_string_equal(renewal.host_key, "");
    run(plan_renewal, &renewal, HOST({"sshd -t", NULL}, made, KEY));
    assert_problem("sshd");
    assert_string_equal(renewal.host_key, "ssh-ed25519 AAAA");
}

static int clean_up(void **state)
{
    (void)state;
    plan_free(&plan);
    buffer_free(&done);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_placeholder_in_the_firmware_gives_way_to_the_vendors_file),
        cmocka_unit_test(the_boot_entry_is_that_of_the_port_or_else_one_labelled_pxe),
        cmocka_unit_test(neither_another_unit_nor_the_new_system_is_rebooted),
        cmocka_unit_test(a_drain_warns_and_asks_before_it_kills_and_flushes_before_it_unmounts),
        cmocka_unit_test(a_reset_removes_nothing_until_the_processes_have_ended),
        cmocka_unit_test(a_write_counts_only_over_the_wanted_transport),
        cmocka_unit_test(
            a_renewed_key_is_reported_even_if_sshd_fails_but_not_before_it_is_in_place),
    };

    return cmocka_run_group_tests(tests, NULL, clean_up);
}
