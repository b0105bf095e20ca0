/* backup set and off. */
#include "apply/commit.h"
#include "apply/model.h"
#include "jobs/backup/backup.h"
#include "jobs/commands.h"
#include "jobs/homes/home_steps.h"
#include "plan/backup.h"
#include "steps/files.h"
#include "store/repository.sql.h"
#include "store/stale.h"

enum {
    SHORT_PASSWORD = 16
};

static spark_status check_folder(spark_lab *lab, const struct model *model,
                                 const struct server *server, const char *folder)
{
    AUTO_STRINGS(words);

    TRY(strings_add(&words, folder, &lab->error));
    TRY(strings_add(&words, server->root, &lab->error));
    TRY(strings_add(&words, server->homes, &lab->error));
    if (*lab_setting(lab, "archive.folder"))
        TRY(strings_add(&words, lab_setting(lab, "archive.folder"), &lab->error));
    EACH (export, &model->exports)
        if (export->server == server)
            TRY(strings_add(&words, export->path, &lab->error));
    TRY(vector_add(&words, &lab->error, NULL));

    CLEANUP(call_free)
    struct call call = {&server->host, "restic_check_folder", "keep backups in that folder", NULL,
                        .words = (const char *const *)words.items};
    TRY(call_run(lab, &call));
    if (call.answer.count)
        lab_warn(lab, "on %s, %s is on the same disk as %s, so one fault can take both",
                 server->host.name, folder, call.answer.items[0]);
    return SPARK_OK;
}

/* The only step that has the administrator's password. */
static spark_status prepare(spark_lab *lab, const struct host *host,
                            const struct repository *repository)
{
    CLEANUP(call_free)
    struct call call = {host, "restic_prepare", "open the repository",
                        WORDS(buffer_text(&repository->access), buffer_text(&repository->password)),
                        .words = NULL};

    TRY(call_run(lab, &call));
    if (call.answer.count)
        lab_note(lab, "the repository is new");
    return SPARK_OK;
}

struct marking {
    const struct server *server;
    bool has_backups;
};

static void plan_mark(struct plan *plan, void *data)
{
    const struct marking *marking = data;
    const char *mark = plan_text(plan, "%s" FILES_MARK, marking->server->root);
    bool is_sound = plan_group(plan, "files mark", NULL);

    if (fact_exists(plan, mark) || !check_filesystems(plan, marking->server) || !is_sound)
        return;
    if (marking->has_backups)
        (void)plan_refuse(plan,
                          "it has backups there, but its files seem lost: `sparklab backup restore`"
                          " brings them back; if they are all there, create %s",
                          mark);
    plan_remember(plan, mark, 0600, "");
}

static spark_status try_server(spark_lab *lab, const struct model *model,
                               const struct server *server, const struct repository *repository)
{
    const struct host *host = &server->host;
    struct marking marking = {.server = server};
    AUTO(repository_row, present);
    AUTO(backups, backups);

    spark_status status = backups_list(lab, host, repository, model->lab_id, true, &backups);
    if (status != SPARK_OK && lab->error.reason == HOST_FAILED && repository_folder(repository)) {
        lab->error = (struct error){0};
        TRY(prepare(lab, host, repository));
        status = backups_list(lab, host, repository, model->lab_id, true, &backups);
    }
    TRY(status);
    TRY(db_repository(lab, &present));
    if (present.found && *lab_setting(lab, "backup.repository"))
        return SPARK_OK;
    EACH (backup, &backups)
        marking.has_backups |= streq(backup->server, host->name);
    return execute_on(lab, host, NULL, plan_mark, &marking, NULL);
}

static spark_status try_repository(spark_lab *lab, const struct repository *repository)
{
    const char *folder = repository_folder(repository);
    AUTO(model, model);

    TRY(model_load_now(lab, &model));
    EACH (server, &model.servers)
        if (folder && server->host.enrolled)
            TRY(check_folder(lab, &model, server, folder));
    if (!folder)
        TRY(prepare(lab, NULL, repository));
    EACH (server, &model.servers)
        if (server->host.enrolled)
            TRY(try_server(lab, &model, server, repository));
    return SPARK_OK;
}

spark_status cmd_backup_set(spark_lab *lab, struct spark_request *request)
{
    strings *notes = &request->effects.notes;
    AUTO(repository, repository);
    AUTO_INTEGERS(servers);

    TRY(lab_refuse_open_change(lab));
    TRY(change_check_writable(lab));
    TRY(repository_read(lab, request->options, &repository));
    TRY(stale_check(lab));
    TRY(db_enrolled_servers(lab, &servers));
    if (!servers.count)
        return lab_fail(lab, NOT_APPLICABLE, "the servers make the backups, so add one first");
    if (repository.password.length < SHORT_PASSWORD)
        lab_warn(lab, "the password is short, and whoever guesses it gets root on every host");
    if (!lab->asked.dry_run)
        TRY(try_repository(lab, &repository));
    TRY(change_start(lab));
    TRY(repository_record(lab, &repository));
    if (lab->asked.dry_run)
        return SPARK_OK;
    TRY(strings_add(notes,
                    "keep the password somewhere else: without it the backups are of no use, and"
                    " with the repository it gives root on every host",
                    &lab->error));
    return strings_addf(notes, &lab->error,
                        "the servers back up each day at %s; `sparklab backup run` does it now",
                        lab_setting(lab, "backup.time"));
}

spark_status cmd_backup_off(spark_lab *lab, struct spark_request *request)
{
    const char *shown = lab_setting(lab, "backup.repository");

    if (!*shown)
        return SPARK_OK;
    TRY(journal_add(lab, "backup.off", shown, "%s", ""));
    TRY(strings_addf(&request->effects.notes, &lab->error,
                     "the backups in %s stay, and no purge reaches them any more", shown));
    TRY(db_repository_forget(lab));
    TRY(change_save_setting(lab, "backup.repository"));
    return settings_set(lab->settings, "backup.repository", "", &lab->error);
}
