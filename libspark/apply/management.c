#include "apply/management.h"

#include <pwd.h>
#include <stdio.h>

#include "apply/execution.h"
#include "apply/model.h"
#include "base/names.h"
#include "base/quote.h"
#include "plan/fstab.h"
#include "plan/lockout.h"
#include "policy/hosts.h"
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
    if (host->has_own_account)
        buffer_add(accounts, " " OWN_ACCOUNT);
    /* Without SSH, this is the administrator's own machine. */
    if (!host->address)
        add_callers(lab, accounts);
    return buffer_check(accounts, &lab->error);
}

/* What one host is asked about a folder, and its answer. */
struct question {
    const char *folder;
    bool is_export, is_prefix;
    struct buffer managers;
    struct buffer real; /* of an export, if it is a folder */
    struct buffer objection;
};

struct questions {
    struct question *items;
    size_t count;
};

static void question_free(struct question *question)
{
    buffer_free(&question->managers);
    buffer_free(&question->real);
    buffer_free(&question->objection);
}

static void questions_free(struct questions *list)
{
    EACH (question, list)
        question_free(question);
    free(list->items);
}

static void ask(struct plan *plan, void *data)
{
    struct question *question = data;
    struct file found =
        question->is_export ? fact_path(plan, LOOK_STATUS, question->folder) : (struct file){0};
    const char *objection = fact_lockout(plan, buffer_text(&question->managers), question->folder);

    if (!objection && S_ISDIR(found.mode))
        objection = fact_lacks_acls(plan, question->folder);
    if (!objection && question->is_prefix)
        objection = fact_rival_mount(plan, question->folder);
    buffer_truncate(&question->real, 0);
    buffer_truncate(&question->objection, 0);
    buffer_add(&question->real, S_ISDIR(found.mode) ? found.real : "");
    quote_terminal(&question->objection, objection ? objection : "");
    PLAN_TRY(plan, buffer_check(&question->real, plan->error));
    PLAN_TRY(plan, buffer_check(&question->objection, plan->error));
}

spark_status management_check_setting(spark_lab *lab, const char *key, const char *value)
{
    bool on_servers = streq(key, "archive.folder");
    bool on_nodes = streq(key, "lab.prefix") || streq(key, "lab.scratch");
    AUTO(model, model);
    AUTO(questions, questions);
    AUTO_EXECUTIONS(list);

    if (!(on_servers || on_nodes) || !value || *value != '/' || streq(value, lab_setting(lab, key)))
        return SPARK_OK;
    TRY(model_load_now(lab, &model));

    size_t count = on_servers ? model.servers.count : model.nodes.count;
    if (!count)
        return SPARK_OK;
    if (!(questions.items = calloc(count, sizeof(*questions.items))))
        return fail_memory(&lab->error);
    for (size_t i = 0; i < count; i++) {
        const struct host *host =
            on_servers ? &model.servers.items[i].host : &model.nodes.items[i].host;
        struct question *question = &questions.items[questions.count++];
        question->folder = value;
        question->is_prefix = streq(key, "lab.prefix");
        TRY(management_accounts(lab, host, &question->managers));
        TRY(executions_add(lab, &list, host, ask, question, NULL));
    }
    TRY(executions_run(lab, NULL, &list));
    /* A host that does not answer checks for itself, before it uses the folder. */
    for (size_t i = 0; i < count; i++)
        if (questions.items[i].objection.length)
            return lab_fail(lab, UNSAFE, "%s %.200s is refused on %s: %s", key, value,
                            list.items[i]->host->name, buffer_text(&questions.items[i].objection));
    return SPARK_OK;
}

spark_status server_resolve_folder(spark_lab *lab, int64_t server_id, struct buffer *path)
{
    AUTO(model, model);
    CLEANUP(question_free)
    struct question question = {.folder = buffer_text(path), .is_export = true};

    TRY(model_load_now(lab, &model));
    const struct server *server = model_find(&model.servers, server_id);
    if (!server || !server->host.enrolled)
        return SPARK_OK;
    TRY(management_accounts(lab, &server->host, &question.managers));

    spark_status status = execute_on(lab, &server->host, NULL, ask, &question, NULL);
    const char *real = question.real.length ? question.real.data : NULL;
    AUTO_BUFFER(resolved);

    if (real && !lab->asked.no_apply)
        TRY(data_path_parse(real, &resolved, &lab->error));
    if (question.objection.length)
        return lab_fail(lab, UNSAFE, "%s is refused on %s: %s", buffer_text(path),
                        server->host.name, buffer_text(&question.objection));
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
