#include "apply/management.h"

#include <pwd.h>
#include <stdio.h>

#include "apply/host_task.h"
#include "apply/model.h"
#include "base/names.h"
#include "plan/accounts.h"
#include "store/wanted.sql.h"

static void add_name_of(uid_t uid, struct buffer *accounts)
{
    char space[4096];
    struct passwd entry;
    struct passwd *found;

    if (getpwuid_r(uid, &entry, space, sizeof(space), &found) == 0 && found)
        buffer_add_item(accounts, " ", found->pw_name);
}

static void add_callers(spark_lab *lab, struct buffer *accounts)
{
    const char *caller = getenv("SUDO_USER");
    FILE *login = fopen("/proc/self/loginuid", "re");
    char uid[16];

    buffer_printf(accounts, " %s %s", caller ? caller : "", lab_setting(lab, "ssh.user"));
    add_name_of(getuid(), accounts);
    if (login && fgets(uid, sizeof(uid), login))
        add_name_of((uid_t)strtoul(uid, NULL, 10), accounts);
    if (login)
        (void)fclose(login);
}

spark_status management_accounts(spark_lab *lab, const struct host *host, struct buffer *accounts)
{
    AUTO_BUFFER(others);

    /* A machine that is both a server and a node may have an account for each. */
    TRY(db_machine_managers(lab, host->machine, &others));
    buffer_printf(accounts, "%s %s", host->ssh_user ? host->ssh_user : "", buffer_text(&others));
    /* Without SSH, this is the administrator's own machine. */
    if (!host->address)
        add_callers(lab, accounts);
    return buffer_check(accounts, &lab->error);
}

spark_status management_describe(spark_lab *lab, struct script *script, const struct host *host)
{
    const char *caller = getenv("SUDO_USER");
    AUTO_BUFFER(others);
    AUTO_BUFFER(local);

    /* A machine that is both a server and a node may have an account for each. */
    TRY(db_machine_managers(lab, host->machine, &others));
    if (!host->address)
        buffer_printf(&local, "%s %s", caller ? caller : "", lab_setting(lab, "ssh.user"));
    script_set(script, "ssh_user", host->ssh_user);
    describe_managers(script, script_text(script, &others), script_text(script, &local));
    return script_check(script);
}

static spark_status add_question(spark_lab *lab, host_tasks *list, const struct host *host,
                                 const char *folder)
{
    struct script *script;

    TRY(host_tasks_add(lab, list, host, "host/common.sh", &script));
    script_set(script, "folder", folder);
    TRY(management_describe(lab, script, host));
    buffer_add(&script->text,
               "! would_lock_out \"$folder\" || fact objection \"$objection\"\nsay end ''\n");
    return SPARK_OK;
}

spark_status management_check_setting(spark_lab *lab, const char *key, const char *value)
{
    bool on_servers = streq(key, "archive.folder");
    bool on_nodes = streq(key, "lab.prefix") || streq(key, "lab.scratch");
    AUTO(model, model);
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

spark_status server_resolve_folder(spark_lab *lab, int64_t server_id, struct buffer *path)
{
    AUTO(model, model);
    AUTO_SCRIPT(script, lab);
    AUTO(reply, reply);

    TRY(model_load_now(lab, &model));
    const struct server *server = model_find(&model.servers, server_id);
    if (!server || !server->host.enrolled)
        return SPARK_OK;
    script_include(&script, "host/common.sh server/acls.sh");
    TRY(management_describe(lab, &script, &server->host));
    script_set_buffer(&script, "path", path);
    script_include(&script, "server/resolve.sh");

    spark_status status = host_task_run(lab, &server->host, &script, &reply);
    const char *real = reply_fact(&reply, "folder");
    const char *objection = reply_fact(&reply, "objection");
    AUTO_BUFFER(resolved);

    if (real && !lab->asked.no_apply)
        TRY(data_path_parse(real, &resolved, &lab->error));
    if (objection)
        return lab_fail(lab, UNSAFE, "%s is refused on %s: %s", buffer_text(path),
                        server->host.name, objection);
    /* The server may be off, or the folder not made yet. Apply looks again. */
    if (lab->asked.no_apply)
        return SPARK_OK;
    TRY(status);
    if (!real)
        return lab_fail(lab, BAD_VALUE,
                        "bad folder '%s': %s has no such folder; leave --path out to have one made",
                        buffer_text(path), server->host.name);
    buffer_truncate(path, 0);
    buffer_add_buffer(path, &resolved);
    return buffer_check(path, &lab->error);
}
