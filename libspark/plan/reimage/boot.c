/* Which unit answers, and how it boots next. */
#include <openssl/crypto.h>

#include "plan/lab_mounts.h"
#include "plan/machine.h"
#include "plan/reimage/node.h"
#include "steps/programs.h"

#define FIRMWARE "/sys/firmware/efi"
#define VARIABLES "/sys/firmware/efi/efivars"

enum {
    FIRMWARE_SECONDS = 120
};

/* One program reads them all, since a container's port may go at any time. */
static bool has_port(struct plan *plan, const char *mac)
{
    const char *addresses =
        fact_run(plan, 0, NULL, WORDS("sh", "-c", "cat /sys/class/net/*/address")).out;

    return !*mac || strstr(plan_text(plan, "\n%s", addresses), plan_text(plan, "\n%s\n", mac));
}

static const char *line_of(struct plan *plan, const char *path)
{
    return reported_line(plan, fact_file(plan, path).text);
}

void plan_unit(struct plan *plan, void *data)
{
    struct reimaged_node *node = data;
    const char *serial = fact_serial(plan);
    const char *token = line_of(plan, REIMAGE_STATE "/token");
    const char *machine = line_of(plan, HOST_STATE "/machine");
    const char *boot_id = line_of(plan, "/proc/sys/kernel/random/boot_id");
    const char *difference = has_port(plan, node->mac)
                                 ? ""
                                 : plan_text(plan, "it has no port with the MAC %s", node->mac);

    /* What was found stays, should the host fall silent while it is observed anew. */
    if (plan_is_waiting(plan))
        return;
    if (*node->serial && !streq(serial, node->serial))
        difference = plan_text(plan, "its serial is %.64s, not %s", *serial ? serial : "unknown",
                               node->serial);
    SET_FINDING(node->difference, difference);
    SET_FINDING(node->boot_id, *boot_id ? boot_id : "unknown");
    node->has_old_system = *machine && streq(machine, node->machine);
    node->has_token = *token && strlen(token) == strlen(node->token) &&
                      CRYPTO_memcmp(token, node->token, strlen(token)) == 0;
}

/* An entry's own data may hold any byte. */
static struct pieces boot_entries(struct plan *plan)
{
    struct output listed = fact_run(plan, FIRMWARE_SECONDS, NULL, WORDS("efibootmgr", "-v"));
    AUTO_BUFFER(text);

    for (size_t i = 0; i < listed.length; i++)
        if (listed.out[i])
            buffer_add_char(&text, listed.out[i]);
    return plan_lines(plan, plan_keep(plan, &text));
}

/* The entry's number varies, so it is found by the MAC in its path, or else by its label. */
static const char *network_entry(struct plan *plan, const char *mac)
{
    struct pieces entries = boot_entries(plan);
    struct pieces bytes = plan_words(plan, mac, ":");
    const char *path = "MAC(";
    const char *labelled = NULL;

    EACH (byte, &bytes)
        path = plan_text(plan, "%s%s", path, *byte);
    EACH (entry, &entries) {
        const char *rest = after_prefix(*entry, "Boot");
        if (!rest || strspn(rest, "0123456789ABCDEFabcdef") < 4 || !strcasestr(rest, "IPv4") ||
            strcasestr(rest, "HTTP") || strcasestr(rest, "Uri("))
            continue;
        if (strcasestr(rest, path))
            return plan_text(plan, "%.4s", rest);
        if (!labelled && strcasestr(rest, "PXE") && !strcasestr(rest, "MAC("))
            labelled = plan_text(plan, "%.4s", rest);
    }
    return labelled;
}

static bool open_firmware(struct plan *plan)
{
    (void)plan_group(plan, "packages", NULL);

    struct mounts mounts = fact_mounts(plan);
    if (!fact_has_program(plan, "efibootmgr") && !plan_is_waiting(plan) &&
        !plan_packages(plan, WORDS("efibootmgr")))
        return plan_refuse(plan, "it lacks efibootmgr");
    if (!plan_is_sound(plan))
        return false;
    if (is_mounted(mounts, VARIABLES))
        return true;
    (void)plan_group(plan, "firmware", NULL);
    (void)plan_run(plan, "mount " VARIABLES, 0,
                   WORDS("mount", "-t", "efivarfs", "efivarfs", VARIABLES));
    plan_look_again(plan);
    return plan_is_sound(plan);
}

static bool boot_network_next(struct plan *plan, const char *mac)
{
    if (!open_firmware(plan) || !plan_group(plan, "boot", NULL))
        return false;

    const char *entry = network_entry(plan, mac);
    if (!entry)
        return plan_refuse(
            plan, "its firmware has no PXE entry for %s; switch network boot on at its keyboard",
            mac);
    (void)plan_run(plan, "set BootNext, so it was not rebooted", FIRMWARE_SECONDS,
                   WORDS("efibootmgr", "--quiet", "--bootnext", entry));
    return true;
}

void plan_reboot(struct plan *plan, void *data)
{
    const struct reimaged_node *node = data;
    bool has_uefi = fact_exists(plan, FIRMWARE);
    bool has_systemd = fact_has_systemd(plan);

    plan_unit(plan, data);
    /* The token tells a new system, since an image may bring the old one's host key. */
    if (plan_is_waiting(plan) || !plan_is_sound(plan) || node->has_token)
        return;
    if (*node->difference)
        (void)plan_refuse(plan, "%s", node->difference);
    else if (!has_uefi && !streq(node->method, "hook"))
        (void)plan_refuse(
            plan, "it was not booted by UEFI, so it cannot be told to boot from the network");
    if (!plan_is_sound(plan) || (has_uefi && !boot_network_next(plan, node->mac)) || !has_systemd)
        return;
    /* Late enough for the answer to get out. */
    (void)plan_run(plan, "reboot", FIRMWARE_SECONDS,
                   WORDS("systemd-run", "--quiet", "--on-active=2",
                         "--timer-property=AccuracySec=100ms", "systemctl", "reboot"));
    plan_milestone(plan, REBOOTING);
}

void plan_usual_boot(struct plan *plan, void *data)
{
    plan_unit(plan, data);
    if (fact_exists(plan, FIRMWARE) &&
        strstr(fact_run(plan, FIRMWARE_SECONDS, NULL, WORDS("efibootmgr")).out, "BootNext"))
        (void)plan_run(plan, "clear BootNext", FIRMWARE_SECONDS,
                       WORDS("efibootmgr", "--quiet", "--delete-bootnext"));
}
