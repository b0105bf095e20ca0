/* backup run, check and list, and the restore of one folder. */
#include <inttypes.h>

#include "apply/commit.h"
#include "apply/job_results.h"
#include "apply/model.h"
#include "base/date.h"
#include "base/names.h"
#include "jobs/backup/backup.h"
#include "jobs/commands.h"
#include "store/lookup.h"
#include "store/repository.sql.h"

/* The servers get the latest records first. */
static spark_status run_job(spark_lab *lab, struct spark_request *request, const char *verb,
                            enum reason reason)
{
    json_auto_t *results = json_array();
    AUTO(repository, repository);
    AUTO_INTEGERS(servers);
    AUTO(model, model);

    TRY(repository_load(lab, &repository));
    TRY(servers_chosen(lab, request->options, &servers));
    TRY(servers_apply(lab, &servers, &model));
    TRY(program_run(lab, &model, &servers, WORDS(verb), reason, &request->effects, results));
    EACH (server, &model.servers)
        if (integers_contain(&servers, server->host.id))
            refresh_job_results(lab, server);
    return answer_with_failure(lab, request, results);
}

spark_status cmd_backup_run(spark_lab *lab, struct spark_request *request)
{
    return run_job(lab, request, "run", HOST_FAILED);
}

spark_status cmd_backup_check(spark_lab *lab, struct spark_request *request)
{
    return run_job(lab, request, "check", CHECK_FAILED);
}

/* That of --home or --export. Without either, none is found. */
static spark_status find_folder(spark_lab *lab, const spark_option *options,
                                struct backup_folder_row *folder)
{
    const char *login = option_text(options, "home"), *name = option_text(options, "export");
    int64_t id;

    if (login && name)
        return lab_fail(lab, BAD_USAGE, "give --home or --export, not both");
    if (login) {
        TRY(find_user(lab, login, &id));
        return db_backup_home(lab, id, folder);
    }
    if (!name)
        return SPARK_OK;
    TRY(db_backup_export(lab, name, folder));
    return folder->found ? SPARK_OK : find_export(lab, name, &id);
}

/* Any server can read a repository that they share. Folders may each be another. */
static spark_status list_all(spark_lab *lab, struct backups *backups)
{
    AUTO(repository, repository);
    AUTO(model, model);
    spark_status status = SPARK_OK;

    TRY(repository_load(lab, &repository));
    TRY(model_load_now(lab, &model));
    EACH (server, &model.servers) {
        if (!server->host.enrolled)
            continue;
        lab->error = (struct error){0};
        status = backups_list(lab, &server->host, &repository, model.lab_id, false, backups);
        if ((status == SPARK_OK) != (repository_folder(&repository) != NULL))
            break;
    }
    return status;
}

static json_t *describe(const struct backup *backup)
{
    char time[DATE_TEXT_SIZE];

    return json_pack("{so so ss so sb so}", "kind", json_text(backup->kind), "name",
                     json_text(backup->name), "time", date_format(backup->time, time), "server",
                     json_text(backup->server), "complete", !backup->is_incomplete, "id",
                     json_sprintf("%.8s", backup->id));
}

static int newest_first(const void *first, const void *second)
{
    const struct backup *a = first, *b = second;

    return a->time == b->time ? a->is_incomplete - b->is_incomplete : a->time < b->time ? 1 : -1;
}

spark_status cmd_backup_list(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *rows = json_array(), *seen = json_object();
    AUTO(backup_folder_row, folder);
    AUTO(backups, backups);

    TRY(find_folder(lab, request->options, &folder));
    TRY(list_all(lab, &backups));
    if (backups.count)
        qsort(backups.items, backups.count, sizeof(*backups.items), newest_first);
    EACH (backup, &backups) {
        int64_t project = streq(backup->kind, "state") ? 0 : backup->number;
        AUTO_BUFFER(key);
        buffer_printf(&key, "%s %" PRId64, folder.found ? backup->id : backup->kind, project);
        if ((folder.found && project != folder.project_id) ||
            json_object_get(seen, buffer_text(&key)))
            continue;
        TRY(json_put(seen, buffer_text(&key), json_true(), &lab->error));
        TRY(json_push(rows, describe(backup), &lab->error));
    }
    return json_give(rows, &request->answer, &lab->error);
}

/* The journal has it before any file is there. */
static spark_status record_restore(spark_lab *lab, const spark_option *options, const char *kind)
{
    TRY(spark_begin(lab,
                    (const spark_option[]){{"reason", option_or(options, "reason", "")}, {0}}));
    TRY(change_start_note(lab));
    TRY(journal_add(lab, "backup.restore", option_text(options, kind), "%s, as of %s, to %s", kind,
                    option_or(options, "at", "the last backup"),
                    option_or(options, "to", "a new folder in it")));
    return commit_step(lab, NULL);
}

static spark_status restore_folder(spark_lab *lab, struct spark_request *request, const char *kind)
{
    const spark_option *options = request->options;
    json_auto_t *results = json_array();
    AUTO(repository, repository);
    AUTO(backup_folder_row, folder);
    AUTO_INTEGERS(servers);
    AUTO_STRINGS(numbers);
    AUTO(model, model);
    AUTO_BUFFER(to);
    int64_t seconds;

    TRY(options_only(options, kind, WORDS("at", "to", "reason"), &lab->error));
    TRY(lab_open(lab));
    TRY(repository_load(lab, &repository));
    TRY(find_folder(lab, options, &folder));
    TRY(option_moment(lab, options, &seconds));
    if (option_text(options, "to"))
        TRY(data_path_parse(option_text(options, "to"), &to, &lab->error));
    if (!folder.server_id)
        return lab_fail(lab, NOT_APPLICABLE, "%s is purged, or on no server",
                        option_text(options, kind));
    TRY(integers_add(&servers, folder.server_id, &lab->error));
    TRY(strings_addf(&numbers, &lab->error, "%" PRId64, folder.project_id));
    TRY(strings_addf(&numbers, &lab->error, "%" PRId64, seconds));
    TRY(record_restore(lab, options, kind));
    TRY(servers_apply(lab, &servers, &model));
    TRY(program_run(lab, &model, &servers,
                    WORDS("folder", kind, numbers.items[0], numbers.items[1], buffer_text(&to)),
                    HOST_FAILED, &request->effects, results));

    json_auto_t *answer = json_pack("{sn sO}", "controller", "servers", results);
    return answer_with_failure(lab, request, answer);
}

spark_status cmd_backup_restore(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    spark_status status = option_text(options, "home")     ? restore_folder(lab, request, "home")
                          : option_text(options, "export") ? restore_folder(lab, request, "export")
                                                           : restore_lab(lab, request);

    spark_rollback(lab);
    return status;
}
