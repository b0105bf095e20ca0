/* Compares restored records with what the hosts have. */
#include "apply/desired.h"
#include "apply/host_task.h"
#include "apply/model.h"
#include "jobs/recovery/recovery.h"

static spark_status read_list(spark_lab *lab, const struct host_task *task, const char *mark,
                              strings *list)
{
    for (const char *at = buffer_text(&task->job.out); (at = strstr(at, mark));) {
        at += strlen(mark);
        size_t length = strcspn(at, "\n");
        TRY(strings_addf(list, &lab->error, "%.*s", (int)length, at));
        at += length;
    }
    strings_sort_unique(list);
    return SPARK_OK;
}

static spark_status take_silence(spark_lab *lab, const struct host *host, const char *cause,
                                 struct hosts_seen *seen)
{
    lab_warn(lab, "%s did not say which records it has seen: %s", host->name, cause);
    seen->ids_unknown |= host->is_server;
    if (!host->is_server && ((const struct node *)host)->owners.count)
        TRY(integers_add(&seen->differences.taken, host->id, &lab->error));
    return strings_add(&seen->silent, host->name, &lab->error);
}

/* A server with a fresh system has lost its stamp, but its homes still show which uids are used. */
static spark_status take_stampless(spark_lab *lab, const struct host_task *task,
                                   struct hosts_seen *seen)
{
    AUTO_STRINGS(homes);

    if (task->host->applied_generation <= 0)
        return SPARK_OK;
    if (task->host->is_server)
        TRY(read_list(lab, task, "sparklab-has:home ", &homes));
    EACH (home, &homes)
        stamp_raise(&seen->highest, &(struct stamp){.numbers[STAMP_ID] = home_uid(*home)});
    return take_silence(lab, task->host, "its stamp is gone", seen);
}

static spark_status take_answer(spark_lab *lab, const struct model *model, const struct stamp *own,
                                const struct host_task *task, struct hosts_seen *seen)
{
    const struct host *host = task->host;
    const char *text = reply_fact(&task->reply, "stamp");
    const char *numbers = text ? after_prefix(text, model->lab_id) : NULL;
    AUTO(host_access, access);
    struct stamp stamp = {0};

    if (task->failure)
        return take_silence(lab, host, buffer_text(&task->detail), seen);
    if (!text)
        return take_stampless(lab, task, seen);
    if (!numbers || *numbers != ' ' ||
        !parse_reported_numbers(numbers + 1, stamp.numbers, stamp_length(host)))
        return take_silence(lab, host, "its stamp is not this lab's", seen);
    if (!stamp_is_credible(host, &stamp, own))
        return take_silence(lab, host, "its stamp cannot be true", seen);
    stamp_raise(&seen->highest, &stamp);
    if (!stamp_is_ahead(&stamp, own))
        return SPARK_OK;
    TRY(strings_add(&seen->ahead, host->name, &lab->error));
    TRY(read_list(lab, task, "sparklab-has:group ", &access.groups));
    TRY(read_list(lab, task, "sparklab-has:root ", &access.roots));
    TRY(read_list(lab, task, "sparklab-has:account ", &access.accounts));
    TRY(read_list(lab, task, "sparklab-has:home ", &access.homes));
    return differences_add(&seen->differences, model, host, &access, &lab->error);
}

static spark_status add_host(spark_lab *lab, host_tasks *list, const struct host *host,
                             const char *homes)
{
    struct script *script;

    if (!host->enrolled)
        return SPARK_OK;
    TRY(host_tasks_add(lab, list, host, "host/common.sh recovery/access.sh", &script));
    script_set(script, "role", host->is_server ? "server" : "node");
    script_set(script, "homes", homes);
    buffer_add(&script->text, "report_access\n");
    return SPARK_OK;
}

spark_status compare_with_hosts(spark_lab *lab, struct hosts_seen *seen)
{
    struct stamp own;
    AUTO(model, model);
    AUTO_HOST_TASKS(list);

    if (!(seen->differences.list = json_array()))
        return fail_memory(&lab->error);
    TRY(stamp_of_records(lab, &own));
    TRY(model_load_now(lab, &model));
    EACH (server, &model.servers)
        TRY(add_host(lab, &list, &server->host, server->homes));
    EACH (node, &model.nodes)
        TRY(add_host(lab, &list, &node->host, NULL));
    TRY(host_tasks_run(lab, "asking the hosts", &list));
    if (!list.count)
        lab_note(lab, "these records have no enrolled host, so none was asked what it has seen");
    EACH (task, &list)
        TRY(take_answer(lab, &model, &own, task, seen));
    return SPARK_OK;
}
