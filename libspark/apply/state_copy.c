#include "apply/state_copy.h"

#include <inttypes.h>

#include "apply/execution.h"
#include "base/cipher.h"
#include "base/file.h"
#include "plan/backup.h"
#include "steps/files.h"
#include "store/backup.h"
#include "store/change.h"
#include "store/change.sql.h"
#include "store/repository.sql.h"
#include "store/stale.h"

#define STAGED BACKUP_STATE_FOLDER "/new"

enum {
    STATE_LIMIT = 1 << 30,
    WRITE_SECONDS = 600,
};

struct copy {
    int64_t generation;
    struct buffer encrypted; /* empty while it is not known to be needed */
    bool is_needed;
};

static void copy_free(struct copy *copy)
{
    buffer_free(&copy->encrypted);
}

static void plan_copy(struct plan *plan, void *data)
{
    struct copy *copy = data;
    bool is_sound = plan_group(plan, "state", NULL);
    bool has_backup = fact_exists(plan, BACKUP_PROGRAM);
    struct files present = fact_folder(plan, LOOK_ENTRY, BACKUP_STATE_FOLDER);

    EACH (file, &present)
        if (reported_number(file->name) >= copy->generation)
            return;
    copy->is_needed |= is_sound && has_backup;
    if (!has_backup || !copy->encrypted.length)
        return;

    struct step *write =
        plan_step(plan, "write " STAGED, "file_write", WORDS((STAGED), "600", "0", "0"));
    step_add_content(plan, write, copy->encrypted.data, copy->encrypted.length);
    write->seconds = WRITE_SECONDS;
    (void)plan_step(
        plan, "rename " STAGED, "file_rename",
        WORDS((STAGED), plan_text(plan, BACKUP_STATE_FOLDER "/%" PRId64, copy->generation)));
    EACH (file, &present)
        plan_remove(plan, plan_text(plan, BACKUP_STATE_FOLDER "/%s", file->name));
}

static spark_status encrypt_state(spark_lab *lab, const char *key, struct copy *copy)
{
    json_auto_t *manifest = NULL;
    AUTO_BUFFER(path);
    AUTO_BUFFER(plain);

    TRY(backup_own_path(lab, "sending", &path));
    TRY(backup_write(lab, buffer_text(&path), false, &manifest));

    spark_status status = file_read(buffer_text(&path), STATE_LIMIT, &plain, &lab->error);
    (void)unlink(buffer_text(&path)); /* What is left lies among the secrets. */
    TRY(status);
    copy->generation = json_integer_value(json_object_get(manifest, "generation"));
    return cipher_encrypt(key, &plain, &copy->encrypted, &lab->error);
}

static spark_status offer(spark_lab *lab, const struct model *model, struct copy *copy)
{
    AUTO_EXECUTIONS(runs);

    EACH (server, &model->servers) {
        struct execution *run;
        bool is_away;
        TRY(db_host_is_away(lab, server->host.id, &is_away));
        if (is_away)
            continue;
        TRY(executions_add(lab, &runs, &server->host, plan_copy, copy, &run));
        run->talk.plan.lock = HOST_STATE "/jobs/state.lock";
    }
    TRY(executions_run(lab, NULL, &runs));
    EACH (run, &runs)
        if ((*run)->failure)
            lab_warn(lab, "%s did not get the controller's state for its backup: %s",
                     (*run)->host->name, buffer_text(&(*run)->detail));
    return SPARK_OK;
}

static spark_status send_copy(spark_lab *lab, const struct model *model)
{
    CLEANUP(copy_free) struct copy copy = {0};
    AUTO(repository_row, repository);
    AUTO(lab_row, row);
    AUTO_BUFFER(stale);

    TRY(db_repository(lab, &repository));
    TRY(stale_describe(lab, &stale));
    if (!repository.found || stale.length)
        return SPARK_OK;
    TRY(db_lab(lab, &row));
    copy.generation = row.generation;
    if (!change_entry_count(lab)) {
        TRY(offer(lab, model, &copy));
        if (!copy.is_needed)
            return SPARK_OK;
    }
    TRY(encrypt_state(lab, repository.state_key, &copy));
    return offer(lab, model, &copy);
}

void state_copy_send(spark_lab *lab, const struct model *model)
{
    if (!*lab_setting(lab, "backup.repository") || send_copy(lab, model) == SPARK_OK)
        return;
    lab_warn(lab, "the servers did not get the controller's state for their backups: %s",
             lab->error.message);
    lab->error = (struct error){0};
}
