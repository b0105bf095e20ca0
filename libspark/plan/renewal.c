#include "plan/renewal.h"

#include <stdio.h>

#include "plan/machine.h"
#include "plan/processes.h"
#include "steps/files.h"
#include "steps/programs.h"

#define NEW_ROOT HOST_STATE "/new-keys"
#define KEYS "/etc/ssh"
#define DBUS_ID "/var/lib/dbus/machine-id"

enum {
    KEYGEN_SECONDS = 120
};

static void renew_id(struct plan *plan, struct renewal *renewal)
{
    const char *text = plan_text(plan, "%s\n", renewal->new_id);

    (void)plan_group(plan, "machine-id", NULL);

    bool has_systemd = fact_has_systemd(plan);
    bool has_dbus = fact_exists(plan, DBUS_ID);
    if (streq(fact_file(plan, MACHINE_ID_FILE).text, text)) {
        (void)snprintf(renewal->id_digest, sizeof(renewal->id_digest), "%s",
                       machine_id_digest(plan, text));
        return;
    }
    /* In place, since the file may be a mount. */
    (void)plan_run_on(plan, "write " MACHINE_ID_FILE, 0, text, strlen(text),
                      WORDS("tee", MACHINE_ID_FILE));
    if (has_dbus)
        (void)plan_run(plan, "link " DBUS_ID, 0, WORDS("ln", "-sf", MACHINE_ID_FILE, DBUS_ID));
    /* The journal is kept under the id, and journalctl would not find what is logged from now on.
     */
    if (has_systemd)
        (void)plan_systemctl(plan, "restart the journal", WORDS("restart", "systemd-journald"));
    plan_look_again(plan);
}

static void make_keys(struct plan *plan)
{
    (void)plan_run(plan, "remove " NEW_ROOT, 0, WORDS("rm", "-rf", NEW_ROOT));
    (void)plan_folder(plan, NEW_ROOT KEYS, 0700);
    (void)plan_run(plan, "make host keys", KEYGEN_SECONDS,
                   WORDS("ssh-keygen", "-A", "-f", (NEW_ROOT)));
    plan_look_again(plan);
}

static bool is_host_key(const char *name)
{
    const char *ending = after_prefix(name, "ssh_host_") ? strrchr(name, '_') : NULL;

    return streq(ending, "_key") || streq(ending, "_key.pub");
}

static void replace_keys(struct plan *plan)
{
    struct files made = fact_folder(plan, LOOK_ENTRY, NEW_ROOT KEYS);
    struct files old = fact_folder(plan, LOOK_ENTRY, KEYS);

    /* ssh-keygen -A ends well even if it could write no key. */
    if (!file_among(made, "ssh_host_ed25519_key").size ||
        !file_among(made, "ssh_host_ed25519_key.pub").size)
        (void)plan_refuse(plan, "cannot make host keys in " NEW_ROOT ": is the disk full?");
    /* Types that are not made any more must not stay behind. */
    EACH (file, &old)
        if (is_host_key(file->name) && !file_among(made, file->name).exists)
            (void)plan_run(plan, "remove the old host keys", 0,
                           WORDS("rm", "-f", plan_text(plan, KEYS "/%s", file->name)));

    struct step *move = plan_run(plan, "replace the host keys", 0, WORDS("mv", "-ft", KEYS, "--"));
    EACH (file, &made)
        step_add_words(plan, move, WORDS(plan_text(plan, NEW_ROOT KEYS "/%s", file->name)));
    plan_run(plan, "remove " NEW_ROOT, 0, WORDS("rm", "-rf", NEW_ROOT))->may_fail = true;
    plan_look_again(plan);
}

static void use_keys(struct plan *plan, struct renewal *renewal)
{
    struct pieces words =
        plan_words(plan, fact_file(plan, KEYS "/ssh_host_ed25519_key.pub").text, " \n");

    if (words.count >= 2)
        (void)snprintf(renewal->host_key, sizeof(renewal->host_key), "%s %s", words.items[0],
                       words.items[1]);
    plan_reload_sshd(plan, NULL);
}

static void renew_keys(struct plan *plan, struct renewal *renewal)
{
    if (!plan_group(plan, "new-keys", NULL))
        return;
    if (!plan_has_acted(plan, "new-keys")) {
        make_keys(plan);
        return;
    }
    if (!plan_group(plan, "host-keys", NULL))
        return;
    if (!plan_has_acted(plan, "host-keys")) {
        replace_keys(plan);
        return;
    }
    (void)plan_group(plan, "sshd", NULL);
    use_keys(plan, renewal);
}

void plan_renewal(struct plan *plan, void *data)
{
    struct renewal *renewal = data;

    if (*renewal->new_id)
        renew_id(plan, renewal);
    if (renewal->renews_key)
        renew_keys(plan, renewal);
}
