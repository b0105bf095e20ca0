/* The steps that start an install: by GRUB, by the site's hook, or by a person with a stick. */
#include <poll.h>

#include "apply/commit.h"
#include "base/date.h"
#include "jobs/reimage/netboot.h"
#include "jobs/reimage/seed.h"
#include "jobs/reimage/steps.h"

enum {
    /* An installer that has failed asks every three seconds whether it is armed again. */
    INSTALLER_WAIT_MS = 10000
};

static void describe_hook(struct script *script, const struct job *job, const char *action)
{
    script_set(script, "callers_path", getenv("PATH"));
    script_include(script, "host/common.sh reimage/hook.sh");
    script_set(script, "SPARKLAB_NODE", job->row.name);
    script_set(script, "SPARKLAB_ADDRESS", job->row.address);
    script_set(script, "SPARKLAB_MAC", job->row.mac);
    script_set(script, "SPARKLAB_SERIAL", job->row.serial);
    script_set(script, "SPARKLAB_VENDOR", job->row.vendor);
    script_set(script, "SPARKLAB_IMAGE", job->row.image);
    script_set(script, "SPARKLAB_IMAGE_PATH", job->image.path);
    script_set_buffer(script, "SPARKLAB_SEED", &job->folder);
    script_set(script, "SPARKLAB_ACTION", action);
    script_set(script, "hook",
               script_setting(script, streq(action, "install") ? "reimage.install_hook"
                                                               : "reimage.power_hook"));
    buffer_add(&script->text, "run_hook\n");
}

static spark_status arm(struct run *run, const struct job *job, host_tasks *local)
{
    struct script *script;

    TRY(seed_write(run, job));
    if (job_uses(job, "pxe"))
        TRY(netboot_arm(run, job));
    if (job_uses(job, "pxe") && !streq(job->image.kind, "fastos"))
        return SPARK_OK;
    TRY(host_tasks_add(run->lab, local, &job_node(run, job)->host, "", &script));
    if (job_uses(job, "hook")) {
        describe_hook(script, job, "install");
        return SPARK_OK;
    }
    script_include(script, "host/common.sh reimage/usb.sh");
    script_set_buffer(script, "folder", &job->folder);
    buffer_add(&script->text, "make_volume\n");
    return SPARK_OK;
}

spark_status step_arm(struct run *run)
{
    AUTO_HOST_TASKS(local);

    EACH_AT (job, run, STEP_ARM)
        TRY(arm(run, job, &local));
    TRY(host_tasks_run_here(run->lab, "arming", run->timeout_ms, &local));
    run_fail_jobs(run, &local);
    return run_move(run, STEP_ARM, STEP_REBOOT);
}

void instruct_person(struct run *run, const struct job *job)
{
    spark_lab *lab = run->lab;
    const char *folder = buffer_text(&job->folder);

    lab_note(lab, "at the desk of %s (serial %s, MAC %s):", job->row.name,
             *job->row.serial ? job->row.serial : "unknown",
             *job->row.mac ? job->row.mac : "unknown");
    if (seed_has(job, "OEMDATA.img"))
        lab_note(lab,
                 "  1. Write %s/OEMDATA.img to a USB stick, with dd. It is for this node alone.",
                 folder);
    else
        lab_note(
            lab,
            "  1. Copy user-data and meta-data from %s to a FAT32 stick labelled OEMDATA. It is for this node alone.",
            folder);
    if (job_uses(job, "pxe")) {
        lab_note(
            lab,
            "  2. Plug it in before the new system first boots, and leave it until sparklab goes on.");
        return;
    }
    lab_note(lab, "  2. Switch the node off. Plug in that stick, and one with %s.",
             job->image.found ? job->image.path : "the vendor's recovery image");
    lab_note(
        lab,
        "  3. Switch it on, choose the recovery stick in the firmware's boot menu, and let it install.");
    lab_note(
        lab,
        "  4. Take the recovery stick out as it reboots. Leave OEMDATA in until sparklab goes on.");
}

/* A silent node may be on its way already, and is left alone if there is a sign of that. */
static spark_status take_silence(struct run *run, const struct job *job, host_tasks *cycles)
{
    struct script *script;

    while (job_uses(job, "pxe") && job->had_failed && !seed_has(job, MARK_FETCHED) &&
           monotonic_ms() < job->armed_at + INSTALLER_WAIT_MS)
        (void)poll(NULL, 0, 100);
    if (seed_has(job, MARK_FETCHED))
        return SPARK_OK;
    if (job_uses(job, "hook") && *job->row.boot_id) {
        lab_warn(
            run->lab,
            "%s has stopped answering; unless the hook has rebooted it, stop this and pass --restart",
            job->row.name);
        return SPARK_OK;
    }
    if (!*lab_setting(run->lab, "reimage.power_hook")) {
        lab_warn(
            run->lab,
            "%s cannot be rebooted from here, and reimage.power_hook is not set: switch it off and on, and have it boot from the network",
            job->row.name);
        return SPARK_OK;
    }
    TRY(host_tasks_add(run->lab, cycles, &job_node(run, job)->host, "", &script));
    describe_hook(script, job, "cycle");
    return SPARK_OK;
}

static spark_status take_reboot(struct run *run, struct job *job, const struct host_task *task,
                                host_tasks *cycles)
{
    const char *boot = reply_fact(&task->reply, "boot");

    if (!boot)
        return take_silence(run, job, cycles);
    if (reply_fact(&task->reply, "reinstalled"))
        return SPARK_OK;
    if (task->failure) {
        job_fail(job, "%s", buffer_text(&task->detail));
        return SPARK_OK;
    }
    job->was_rebooted = true;
    buffer_truncate(&job->boot_id, 0);
    buffer_printf(&job->boot_id, "%.64s", boot);
    if (!reply_fact(&task->reply, "rebooting") && !job_uses(job, "hook"))
        return take_silence(run, job, cycles);
    return SPARK_OK;
}

spark_status step_reboot(struct run *run)
{
    AUTO_HOST_TASKS(list);
    AUTO_HOST_TASKS(cycles);

    EACH_AT (job, run, STEP_REBOOT) {
        struct script *script;
        char digest[DIGEST_TEXT_SIZE];
        if (job_uses(job, "usb") || !seed_has(job, SEED_TOKEN) || seed_has(job, MARK_FETCHED))
            continue;
        job->armed_at = monotonic_ms();
        /* A run that failed here has taken the entry away. */
        if (job_uses(job, "pxe"))
            TRY(netboot_arm(run, job));
        TRY(job_add_task(run, job, &list, "reimage/reboot.sh", &script));
        TRY(seed_digest_token(run->lab, job, digest));
        script_set(script, "token_digest", digest);
        script_set(script, "old_serial", job->row.serial);
        buffer_add(&script->text, "reboot_node\n");
    }
    TRY(host_tasks_run(run->lab, "rebooting", &list));
    EACH (task, &list)
        TRY(take_reboot(run, run_job_of(run, task->host), task, &cycles));
    TRY(host_tasks_run_here(run->lab, "cycling the power", run->timeout_ms, &cycles));
    run_fail_jobs(run, &cycles);
    TRY(change_start(run->lab));
    EACH (cycle, &cycles)
        if (!cycle->failure)
            TRY(journal_add(run->lab, "node.power-cycle", cycle->host->name,
                            "by reimage.power_hook"));
    EACH_AT (job, run, STEP_REBOOT) {
        TRY(db_reimage_set_boot_id(run->lab, job->row.id, buffer_text(&job->boot_id)));
        TRY(job_move(run, job, STEP_INSTALL));
    }
    return SPARK_OK;
}
