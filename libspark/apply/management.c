#include "apply/management.h"

#include "apply/host_task.h"
#include "apply/model.h"
#include "plan/accounts.h"
#include "store/wanted.sql.h"

spark_status management_describe(spark_lab *lab, struct script *script, const struct host *host)
{
    const char *caller = getenv("SUDO_USER");
    AUTO_BUFFER(others);
    AUTO_BUFFER(local);

    /* A machine that is both a server and a node may have an account for each. */
    TRY(db_machine_managers(lab, host->machine, &others));
    if (!host->address)
        buffer_printf(&local, "%s %s", caller ? caller : "", lab_setting(lab, "ssh.user"));
    describe_managers(script, script_text(script, &others), script_text(script, &local));
    return script_check(script);
}

static spark_status add_question(spark_lab *lab, host_tasks *list, const struct host *host,
                                 const char *folder)
{
    struct script *script;

    if (!host->enrolled)
        return SPARK_OK;
    TRY(host_tasks_add(lab, list, host, "host/common.sh", &script));
    TRY(management_describe(lab, script, host));
    script_set(script, "ssh_user", host->ssh_user);
    script_set(script, "folder", folder);
    buffer_add(&script->text,
               "! would_lock_out \"$folder\" || fact objection \"$objection\"\nsay end ''\n");
    return SPARK_OK;
}

spark_status management_check_setting(spark_lab *lab, const char *key, const char *value)
{
    bool on_servers = streq(key, "archive.folder");
    bool on_nodes = streq(key, "lab.prefix") || streq(key, "lab.scratch");
    AUTO_MODEL(model);
    AUTO_HOST_TASKS(list);

    if (!(on_servers || on_nodes) || !value || *value != '/' || streq(value, lab_setting(lab, key)))
        return SPARK_OK;
    TRY(model_load_now(lab, &model));
    for (size_t i = 0; on_servers && i < model.servers.count; i++)
        TRY(add_question(lab, &list, &model.servers.items[i].host, value));
    for (size_t i = 0; on_nodes && i < model.nodes.count; i++)
        TRY(add_question(lab, &list, &model.nodes.items[i].host, value));
    if (list.count)
        TRY(host_tasks_run(lab, NULL, &list));
    /* A host that does not answer checks for itself, before it uses the folder. */
    EACH (task, &list)
        if (reply_fact(&task->reply, "objection"))
            return lab_fail(lab, UNSAFE, "%s %.200s is refused on %s: %s", key, value,
                            task->host->name, reply_fact(&task->reply, "objection"));
    return SPARK_OK;
}
