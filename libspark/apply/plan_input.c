#include "apply/plan_input.h"

#include "base/file.h"
#include "directory/certificate.h"
#include "directory/directory.h"
#include "plan/identity.h"
#include "policy/hosts.h"
#include "policy/realm.h"
#include "store/keytabs.sql.h"
#include "store/realm.sql.h"
#include "store/snapshots.sql.h"

enum {
    AUTHORITY_LIMIT = 1 << 20
};

void plan_input_free(struct plan_input *input)
{
    strings_free(&input->purged);
    strings_free(&input->local_logins);
    strings_free(&input->stale_keytabs);
    integers_free(&input->keeping_scratch);
    integers_free(&input->held_projects);
    free(input->limits.items);
    deadline_rows_free(&input->deadlines);
    hand_in_limit_rows_free(&input->hand_ins);
    buffer_free(&input->backup.access);
    backup_archive_rows_free(&input->backup.archives);
    backup_purge_rows_free(&input->backup.purges);
    former_export_rows_free(&input->backup.former_exports);
    buffer_free(&input->realm_secret);
    buffer_free(&input->sssd.authority);
    buffer_free(&input->sssd.password);
    buffer_free(&input->sssd.client);
}

static spark_status read_sssd_certificate(const struct settings *settings, struct sssd_files *files)
{
    AUTO(client_certificate, theirs);
    AUTO(client_certificate, own);
    struct error ignored;

    TRY(client_certificate_read(settings, "sssd", &theirs, &files->error));
    if (!theirs.chain.length)
        return SPARK_OK;
    buffer_add_buffer(&files->client, &theirs.chain);
    buffer_add_buffer(&files->client, &theirs.key);
    files->is_own_key =
        client_certificate_read(settings, "directory", &own, &ignored) == SPARK_OK &&
        streq(buffer_text(&own.key), buffer_text(&theirs.key));
    return buffer_check(&files->client, &files->error);
}

static spark_status read_sssd_files(const struct settings *settings, struct sssd_files *files)
{
    const char *authority = setting_text(settings, "directory.ca_file");
    struct error ignored;
    AUTO_BUFFER(own);

    if (*authority)
        TRY(file_read_text(authority, AUTHORITY_LIMIT, &files->authority, &files->error));
    TRY(read_sssd_certificate(settings, files));
    if (!*setting_text(settings, "sssd.bind_dn") || !*setting_text(settings, "sssd.password_file"))
        return SPARK_OK;
    TRY(directory_read_password(settings, "sssd.password_file", &files->password, &files->error));
    files->is_own_password =
        *setting_text(settings, "directory.password_file") &&
        directory_read_password(settings, "directory.password_file", &own, &ignored) == SPARK_OK &&
        streq(files->password.data, own.data);
    return SPARK_OK;
}

spark_status handover_keeps_scratch(spark_lab *lab, const struct node *node, bool *keeps)
{
    AUTO(handover_rows, assignments);

    if (node->handover)
        TRY(db_handover_assignments(lab, node->handover, &assignments));
    *keeps = scratch_may_stay(&assignments, node->owners.count);
    return SPARK_OK;
}

spark_status realm_secret_load(spark_lab *lab, const struct model *model, struct plan_input *input)
{
    return lab->writable && lab_has_own_realm(model) ? db_realm_secret(lab, &input->realm_secret)
                                                     : SPARK_OK;
}

static spark_status load_backup(spark_lab *lab, struct plan_input *input)
{
    AUTO(repository_row, repository);

    if (!lab->writable || !*lab_setting(lab, "backup.repository"))
        return SPARK_OK;
    TRY(db_repository(lab, &repository));
    buffer_add(&input->backup.access, repository.found ? repository.access : "");
    TRY(buffer_check(&input->backup.access, &lab->error));
    TRY(db_backup_purges(lab, &input->backup.purges));
    TRY(db_backup_former_exports(lab, &input->backup.former_exports));
    return db_backup_archives(lab, &input->backup.archives);
}

spark_status plan_input_load(spark_lab *lab, const struct model *model, struct plan_input *input)
{
    TRY(db_purged_logins(lab, &input->purged));
    TRY(db_held_projects(lab, &input->held_projects));
    TRY(db_deadlines_for_servers(lab, &input->deadlines));
    TRY(db_keytabs_stale(lab, lab_setting(lab, "kerberos.realm"), &input->stale_keytabs));
    TRY(realm_secret_load(lab, model, input));
    TRY(load_backup(lab, input));
    EACH (node, &model->nodes) {
        bool keeps;
        TRY(handover_keeps_scratch(lab, node, &keeps));
        if (keeps)
            TRY(integers_add(&input->keeping_scratch, node->host.id, &lab->error));
    }
    if (sssd_is_managed(lab->settings)) {
        TRY(db_local_logins(lab, &input->local_logins));
        /* A file that cannot be read is the nodes' problem, and stops no change. */
        (void)read_sssd_files(lab->settings, &input->sssd);
    }
    return SPARK_OK;
}
