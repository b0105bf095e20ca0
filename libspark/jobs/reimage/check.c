/* The first step: is this the right unit, is it free, what will be lost, and is the image whole? */
#include "base/hostlist.h"
#include "base/names.h"
#include "base/options.h"
#include "base/vector.h"
#include "jobs/reimage/images.h"
#include "jobs/reimage/netboot.h"
#include "jobs/reimage/steps.h"
#include "store/common.h"

enum {
    DATA_LISTED = 12
};

static spark_status set_text(struct run *run, struct job *job, const char *field, const char *text)
{
    return json_put(job->row, field, json_text(text), &run->lab->error);
}

/* Until the reimage is recorded, its row holds what was asked for. */
static spark_status choose_image(struct run *run, struct job *job)
{
    spark_lab *lab = run->lab;
    const char *name = option_text(run->options, "image");
    int64_t id = 0;
    AUTO_BUFFER(chosen);

    if (name && job_uses(job, "reset"))
        return lab_fail(lab, SPARK_INVALID, "a reset installs nothing, so it takes no --image");
    if (name)
        TRY(check_name("image", name, &lab->error));
    if (name || job_uses(job, "pxe"))
        TRY(image_choose(lab, name, job->node_id, job_uses(job, "pxe"), &id));
    if (!id && name && !job_uses(job, "hook"))
        return lab_fail(lab, SPARK_INVALID, "there is no image %s; see `sparklab image list`",
                        name);
    if (!id && job_uses(job, "pxe"))
        return lab_fail(
            lab, SPARK_INVALID,
            "no image with a kernel and an initrd suits %s: record one with `sparklab image add`, or choose another --method",
            job_text(job, "name"));
    TRY(db_text(lab, &chosen, "SELECT coalesce((SELECT name FROM images WHERE id = ?), ?)", id,
                name));
    TRY(set_text(run, job, "image", buffer_text(&chosen)));
    return json_put(job->row, "image_id", json_integer(id), &lab->error);
}

static spark_status check_reset(struct run *run, const struct job *job)
{
    spark_lab *lab = run->lab;

    TRY(fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('%s has had root on %s, which a reset cannot undo: reinstall it with another --method', login, ?2)"
        " FROM (SELECT " USER_LOGIN " AS login FROM root_holders WHERE node_id = ?1"
        " UNION ALL SELECT login FROM unaccepted_accounts WHERE host_id = ?1 AND login IN"
        " (SELECT login FROM users)) LIMIT 1",
        job->node_id, job_text(job, "name")));
    return fail_if(
        lab, SPARK_REFUSED,
        "SELECT ?2 || ' is being reinstalled: finish or --cancel that before a reset' FROM reimages"
        " WHERE node_id = ?1 AND finished_at IS NULL AND method != 'reset'",
        job->node_id, job_text(job, "name"));
}

static spark_status check_records(struct run *run, struct job *job)
{
    spark_lab *lab = run->lab;
    const struct node *node = job_node(run, job);
    const char *name = node->host.name;
    bool continues = job_number(job, "id") && !job_uses(job, "replace");

    TRY(set_text(
        run, job, "method",
        option_or(run->options, "method",
                  continues ? job_text(job, "method") : lab_setting(lab, "reimage.method"))));
    TRY(choose_image(run, job));
    if (job_uses(job, "reset"))
        return check_reset(run, job);
    if (job_uses(job, "hook") && !*lab_setting(lab, "reimage.install_hook"))
        return lab_fail(lab, SPARK_INVALID,
                        "set reimage.install_hook to the command that installs a node");
    if (!*job_text(job, "mac") && (job_uses(job, "pxe") || !*job_text(job, "serial")))
        return lab_fail(lab, SPARK_INVALID,
                        "the MAC of %s is not known: give it with `sparklab node set %s --mac MAC`",
                        name, name);
    if (!node->host.ssh_user && !*lab_setting(lab, "ssh.user"))
        return lab_fail(
            lab, SPARK_INVALID,
            "%s was never enrolled: set ssh.user to the management account that it is to get",
            name);
    return refuse_vital_host(run, job);
}

static spark_status take_silence(struct run *run, const struct job *job,
                                 const struct host_task *errand)
{
    spark_lab *lab = run->lab;
    const char *name = errand->host->name;
    const char *why = buffer_text(&errand->detail);

    if (job_uses(job, "reset"))
        return lab_fail(lab, SPARK_FAILED, "%s cannot be reset: %s", name, why);
    if (streq(job_node(run, job)->state, "ready") && !option_flag(run->options, "force"))
        return lab_fail(lab, SPARK_REFUSED,
                        "%s cannot be checked (%s), so someone may be using it; --force goes on",
                        name, why);
    lab_warn(lab, "%s cannot be checked (%s); whatever is on its disk will be lost", name, why);
    return SPARK_OK;
}

static spark_status tell_of_data(struct run *run, const struct host_task *errand)
{
    AUTO_STRINGS(data);
    AUTO_BUFFER(list);

    TRY(reply_facts(&errand->reply, "data", &data, &run->lab->error));
    strings_abridge(&data, ", ", DATA_LISTED, &list);
    if (data.count)
        lab_warn(run->lab, "%s will lose %s", errand->host->name, buffer_text(&list));
    return SPARK_OK;
}

static spark_status take_answer(struct run *run, struct job *job, const struct host_task *errand)
{
    spark_lab *lab = run->lab;
    const char *name = errand->host->name;
    const char *people = reply_fact(&errand->reply, "people");
    const char *boot = reply_fact(&errand->reply, "boot");
    AUTO_BUFFER(difference);

    if (errand->failure)
        return take_silence(run, job, errand);
    job_compare_unit(job, &errand->reply, &difference);
    if (difference.length)
        return lab_fail(
            lab, SPARK_REFUSED,
            "%s is not the recorded unit: %s; if it was swapped, run `sparklab node replace %s`",
            name, buffer_text(&difference), name);
    if (people && !option_flag(run->options, "force"))
        return lab_fail(lab, SPARK_REFUSED,
                        "%s is in use by %s; --force warns them, and then ends their work", name,
                        people);
    if (people)
        lab_warn(lab, "%s is in use by %s, who will get %s seconds to finish", name, people,
                 lab_setting(lab, "reimage.warning"));
    buffer_printf(&job->boot_id, "%.64s", boot ? boot : "unknown");
    return tell_of_data(run, errand);
}

static spark_status ask_nodes(struct run *run)
{
    AUTO_HOST_TASKS(list);

    EACH_AT (job, run, STEP_CHECK) {
        struct script *script;
        TRY(job_add_errand(run, job, &list, "reimage/check.sh", &script));
        buffer_add(&script->text, "check_node\n");
    }
    TRY(host_tasks_run(run->lab, "checking", &list));
    EACH (errand, &list)
        TRY(take_answer(run, run_job_of(run, errand->host), errand));
    return SPARK_OK;
}

static spark_status check_images(struct run *run)
{
    AUTO_INTEGERS(ids);

    EACH (job, &run->jobs)
        if (job->step <= STEP_INSTALL && job_number(job, "image_id"))
            TRY(integers_add(&ids, job_number(job, "image_id"), &run->lab->error));
    integers_sort_unique(&ids);
    EACH (id, &ids)
        TRY(image_verify(run->lab, *id));
    return SPARK_OK;
}

static spark_status tell_what_stays(struct run *run, const struct job *job)
{
    const struct node *node = job_node(run, job);
    AUTO_BUFFER(owners);
    int64_t is_fastos;

    TRY(db_text(run->lab, &owners,
                "SELECT " USER_LOGIN " || iif(sudo, ' (with root)', '') FROM assignments"
                " WHERE node_id = ? AND " IN_FORCE,
                job->node_id));
    if (owners.length)
        lab_note(run->lab, "%s stays assigned to %s; to hand it over, release it first",
                 node->host.name, buffer_text(&owners));
    TRY(db_integer(run->lab, &is_fastos, "SELECT kind = 'fastos' FROM images WHERE id = ?",
                   job_number(job, "image_id")));
    if (is_fastos && job_uses(job, "pxe"))
        lab_warn(run->lab,
                 "%s will need someone at its desk: FastOS takes its seed only from a stick",
                 node->host.name);
    if (*job_text(job, "image"))
        lab_note(run->lab, "%s gets the image %s", node->host.name, job_text(job, "image"));
    return SPARK_OK;
}

static spark_status ask_administrator(struct run *run, const char *names)
{
    spark_lab *lab = run->lab;
    bool wipes = false;

    EACH_AT (job, run, STEP_CHECK) {
        wipes |= !job_uses(job, "reset");
        TRY(tell_what_stays(run, job));
    }

    const char *loss = wipes ? "everything on the local disk" : "the users' scratch and containers";
    if (lab->asked.yes || lab->asked.dry_run || lab_confirm(lab, "Destroy %s of %s?", loss, names))
        return SPARK_OK;
    return lab_fail(lab, SPARK_REFUSED, "this destroys %s of %s: answer yes, or pass --yes", loss,
                    names);
}

static spark_status begin(struct run *run, struct job *job)
{
    spark_lab *lab = run->lab;
    bool is_serving =
        streq(job_node(run, job)->state, "ready") || job_node(run, job)->in_maintenance;

    if (job_number(job, "id"))
        TRY(job_finish(run, job, "superseded"));
    TRY(change_start(lab));
    TRY(db_record(
        lab, "node.reimage",
        "INSERT INTO reimages (node_id, method, image_id, image, step, boot_id, batch, started_at)"
        " VALUES (?1, ?2, nullif(?3, 0), nullif(?4, ''), 'drain', nullif(?5, ''), coalesce(nullif(?6, 0), now()), now())"
        " RETURNING " NODE_NAME ", method || coalesce(', image ' || image, '') || coalesce("
        "(SELECT ', sha256 ' || sha256 FROM images i WHERE i.id = ?3), '')",
        job->node_id, job_text(job, "method"), job_number(job, "image_id"), job_text(job, "image"),
        buffer_text(&job->boot_id), job_number(job, "batch")));
    TRY(db_run(
        lab,
        "UPDATE hosts SET ssh_user = coalesce(ssh_user, ?), ssh_port = coalesce(ssh_port, ?) WHERE id = ?",
        lab_setting(lab, "ssh.user"), setting_number(lab->settings, "ssh.port"), job->node_id));
    return is_serving && job->boot_id.length ? job_hold(run, job, true) : SPARK_OK;
}

spark_status step_check(struct run *run)
{
    AUTO_BUFFER(names);

    TRY(run_name_nodes(run, STEP_CHECK, &names));
    EACH_AT (job, run, STEP_CHECK)
        TRY(check_records(run, job));
    TRY(netboot_check(run));
    if (names.length)
        TRY(ask_nodes(run));
    TRY(check_images(run));
    if (!names.length)
        return SPARK_OK;
    TRY(ask_administrator(run, buffer_text(&names)));
    EACH_AT (job, run, STEP_CHECK)
        TRY(begin(run, job));
    return run->lab->asked.dry_run ? SPARK_OK : run_commit(run);
}
