/* A backup, unpacked into a lab of its own, which can be opened and changed before it counts. */
#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "jobs/recovery/recovery.h"
#include "store/auditors.h"
#include "store/change.h"
#include "store/change.sql.h"
#include "store/open.h"
#include "store/recovery.sql.h"

enum {
    CONFIG_LIMIT = 1 << 20
};

static const struct member {
    const char *name;
    mode_t mode;
    bool is_database;
} members[] = {
    {STATE_RECORDS, 0640, true},  {STATE_PASSWORDS, 0600, true},       {STATE_EVENTS, 0640, true},
    {STATE_SSH_KEY, 0600, false}, {STATE_SSH_KEY ".pub", 0644, false},
};
static const char *const database_suffixes[] = {"", "-wal", "-shm"};

void stage_free(struct stage *stage)
{
    spark_free(stage->staged);
    unpacker_close(&stage->backup);
    if (stage->folder.length)
        (void)folder_remove(buffer_text(&stage->folder));
    buffer_free(&stage->folder);
    /* The next call reads whatever is there now. */
    store_close(stage->lab);
    store_unlock(stage->lab);
    settings_free(TAKE(stage->lab->settings));
}

spark_status stage_pass(const struct stage *stage, spark_status status)
{
    if (status != SPARK_OK)
        stage->lab->error = stage->staged->error;
    return status;
}

/* They are needed before there is a folder to unpack them into. */
static spark_status borrow_settings(struct stage *stage, const struct buffer *config,
                                    const char *state_dir)
{
    spark_lab *lab = stage->lab;
    AUTO_CLOSE int file = memfd_create(BACKUP_CONFIG, MFD_CLOEXEC);
    AUTO_BUFFER(path);

    buffer_printf(&path, "/proc/self/fd/%d", file);
    TRY(buffer_check(&path, &lab->error));
    if (file < 0 || write(file, config->data, config->length) != (ssize_t)config->length ||
        !(lab->settings = settings_new()))
        return fail_memory(&lab->error);
    if (settings_load(lab->settings, path.data, &lab->error) != SPARK_OK)
        return lab_fail(lab, BAD_FILE, "cannot use the settings in %s: %s", stage->backup.path,
                        lab->error.message);
    return state_dir ? settings_set(lab->settings, "lab.state_dir", state_dir, &lab->error)
                     : SPARK_OK;
}

static spark_status make_folder(struct stage *stage)
{
    spark_lab *lab = stage->lab;
    const char *temporary = secure_getenv("TMPDIR");
    AUTO_BUFFER(path);

    TRY(store_check_local(lab));
    if (stage->is_dry_run) {
        buffer_printf(&path, "%s/sparklab.XXXXXX", is_blank(temporary) ? "/var/tmp" : temporary);
        TRY(buffer_check(&path, &lab->error));
        if (!mkdtemp(path.data))
            return lab_fail(lab, SYSTEM_ERROR, "cannot create %s: %s", path.data, strerror(errno));
    } else {
        TRY(folder_create(lab_setting(lab, "lab.state_dir"), 0750, &lab->error));
        TRY(lab_state_path(lab, STATE_SECRETS, &path));
        TRY(folder_create(path.data, 0700, &lab->error));
        TRY(store_lock(lab, true));
        buffer_add(&path, "/restoring");
        TRY(buffer_check(&path, &lab->error));
        if (!folder_remove(path.data))
            return lab_fail(lab, SYSTEM_ERROR, "cannot remove %s: %s", path.data, strerror(errno));
        TRY(folder_create(path.data, 0700, &lab->error));
    }
    buffer_add_buffer(&stage->folder, &path);
    buffer_add(&path, "/" STATE_SECRETS);
    TRY(buffer_check(&path, &lab->error));
    TRY(buffer_check(&stage->folder, &lab->error));
    return folder_create(path.data, 0700, &lab->error);
}

/* The staged file says where the lab's state is, and the staged handle where the stage is. */
static spark_status open_staged(const struct stage *stage)
{
    const char *state_dir = lab_setting(stage->lab, "lab.state_dir");
    spark_lab *staged = stage->staged;
    AUTO(lab_row, row);
    AUTO_BUFFER(health);

    TRY(lab_load_settings(staged));
    if (!streq(lab_setting(staged, "lab.state_dir"), state_dir)) {
        TRY(settings_set(staged->settings, "lab.state_dir", state_dir, &staged->error));
        TRY(settings_save(staged->settings, "lab.state_dir", staged->config_path, &staged->error));
    }
    TRY(settings_set(staged->settings, "lab.state_dir", buffer_text(&stage->folder),
                     &staged->error));
    TRY(store_open(staged, false));
    TRY(db_lab(staged, &row));
    if (!streq(row.lab_id, json_field(stage->backup.manifest, "lab_id")))
        return lab_fail(staged, BAD_FILE, "it has no records of the lab that it names");
    TRY(db_restore_first_damage(staged, &health));
    if (!streq(buffer_text(&health), "ok"))
        return lab_fail(staged, BAD_FILE, "its records are damaged: %s", buffer_text(&health));
    return clock_read(staged);
}

static spark_status unpack(struct stage *stage)
{
    const char *folder = buffer_text(&stage->folder);
    spark_lab *lab = stage->lab;
    AUTO_BUFFER(config);

    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        if (!streq(members[i].name, STATE_EVENTS) || unpacker_has(&stage->backup, STATE_EVENTS))
            TRY(unpacker_extract(&stage->backup, members[i].name, folder));
    TRY(unpacker_extract(&stage->backup, BACKUP_CONFIG, folder));
    TRY(unpacker_check_site_files(&stage->backup));
    buffer_printf(&config, "%s/" BACKUP_CONFIG, folder);
    if (config.failed || !(stage->staged = spark_new(config.data)))
        return fail_memory(&lab->error);

    if (open_staged(stage) != SPARK_OK)
        return lab_fail(lab, stage->staged->error.reason, "cannot use %s: %s", stage->backup.path,
                        spark_message(stage->staged));
    spark_on_notice(stage->staged, lab->notice, lab->notice_data);
    spark_on_progress(stage->staged, lab->progress, lab->progress_data);
    return SPARK_OK;
}

spark_status stage_open(struct stage *stage, const char *path, const char *state_dir)
{
    spark_lab *lab = stage->lab;
    AUTO_BUFFER(config);

    store_close(lab);
    settings_free(TAKE(lab->settings));
    if (access(lab->config_path, F_OK) == 0 || errno != ENOENT)
        TRY(lab_load_settings(lab));
    if (lab->settings && state_dir && !streq(state_dir, lab_setting(lab, "lab.state_dir")))
        return lab_fail(lab, BAD_USAGE, "%s already has its records in %s, not in %s",
                        lab->config_path, lab_setting(lab, "lab.state_dir"), state_dir);
    stage->backup.lab = lab;
    TRY(unpacker_open(&stage->backup, path));
    TRY(unpacker_read(&stage->backup, BACKUP_CONFIG, &config));
    if (!lab->settings)
        TRY(borrow_settings(stage, &config, state_dir));
    TRY(make_folder(stage));
    return unpack(stage);
}

/* A second name costs no room, and needs nothing of the content. */
static spark_status link_file(spark_lab *lab, const char *name, const char *suffix,
                              const char *folder)
{
    AUTO_BUFFER(from);
    AUTO_BUFFER(to);

    TRY(lab_state_path(lab, name, &from));
    buffer_add(&from, suffix);
    TRY(buffer_check(&from, &lab->error));
    buffer_printf(&to, "%s%s", folder, strrchr(from.data, '/'));
    TRY(buffer_check(&to, &lab->error));
    if (link(from.data, to.data) != 0 && errno != ENOENT)
        return lab_fail(lab, SYSTEM_ERROR, "cannot keep %s in %s: %s", from.data, folder,
                        strerror(errno));
    return SPARK_OK;
}

spark_status stage_keep_present(struct stage *stage, struct buffer *path)
{
    spark_lab *lab = stage->lab;
    AUTO_BUFFER(config);
    AUTO_BUFFER(kept_config);
    bool is_present = access(lab->config_path, F_OK) == 0;

    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        AUTO_BUFFER(member);
        TRY(lab_state_path(lab, members[i].name, &member));
        is_present |= access(member.data, F_OK) == 0;
    }
    if (!is_present)
        return SPARK_OK;
    store_close(lab);
    TRY(backup_own_path(lab, "replaced", path));
    buffer_add(path, ".zip");
    TRY(buffer_check(path, &lab->error));
    if (backup_write(lab, path->data, true, NULL) == SPARK_OK)
        return SPARK_OK;
    buffer_truncate(path, path->length - strlen(".zip"));
    TRY(folder_create(path->data, 0700, &lab->error));
    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        for (size_t j = 0; j < ARRAY_SIZE(database_suffixes); j++)
            TRY(link_file(lab, members[i].name, database_suffixes[j], path->data));
    if (access(lab->config_path, F_OK) != 0)
        return SPARK_OK;
    buffer_printf(&kept_config, "%s/" BACKUP_CONFIG, path->data);
    TRY(buffer_check(&kept_config, &lab->error));
    TRY(file_read(lab->config_path, CONFIG_LIMIT, &config, &lab->error));
    return file_replace(kept_config.data, &config, 0600, &lab->error);
}

static spark_status install_member(const struct stage *stage, const struct member *member)
{
    spark_lab *lab = stage->lab;
    AUTO_BUFFER(from);
    AUTO_BUFFER(to);

    buffer_printf(&from, "%s/%s", buffer_text(&stage->folder), member->name);
    TRY(buffer_check(&from, &lab->error));
    TRY(lab_state_path(lab, member->name, &to));
    if (access(from.data, F_OK) != 0)
        return SPARK_OK;
    /* The old log would be played into the new file. */
    for (size_t i = 1; member->is_database && i < ARRAY_SIZE(database_suffixes); i++) {
        AUTO_BUFFER(beside);
        buffer_printf(&beside, "%s%s", to.data, database_suffixes[i]);
        TRY(buffer_check(&beside, &lab->error));
        if (unlink(beside.data) != 0 && errno != ENOENT)
            return lab_fail(lab, SYSTEM_ERROR, "cannot remove %s: %s", beside.data,
                            strerror(errno));
    }
    return file_move_into_place(from.data, to.data, member->mode, &lab->error);
}

/* Opening makes the files beside the databases, which an auditor needs and cannot make. */
static spark_status open_installed(spark_lab *lab)
{
    settings_free(TAKE(lab->settings));
    TRY(lab_open(lab));
    TRY(events_attach(lab, true));
    TRY(events_detach(lab, SPARK_OK));
    if (*lab_setting(lab, "audit.group") && auditors_admit(lab) != SPARK_OK)
        lab_warn(lab, "%s, and then run `sparklab init`", lab->error.message);
    return SPARK_OK;
}

spark_status stage_install(struct stage *stage)
{
    spark_lab *staged = stage->staged;
    spark_lab *lab = stage->lab;
    AUTO_FREE char *target = realpath(lab->config_path, NULL);
    AUTO_BUFFER(config);
    AUTO_BUFFER(mark);

    /* The staged log is left behind, so all of it must be in the file. */
    TRY(stage_pass(stage, backup_empty_log(staged)));
    store_close(staged);
    store_close(stage->lab);
    TRY(unpacker_place_site_files(&stage->backup, staged->settings));
    TRY(lab_state_path(lab, STATE_HALF_RESTORED, &mark));
    TRY(file_replace(mark.data, &(struct buffer){0}, 0600, &lab->error));
    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        TRY(install_member(stage, &members[i]));
    TRY(file_read(staged->config_path, CONFIG_LIMIT, &config, &lab->error));
    TRY(file_put_back(target ? target : lab->config_path, &config, 0644, &lab->error));
    if (unlink(mark.data) != 0)
        return lab_fail(lab, SYSTEM_ERROR, "cannot remove %s: %s", mark.data, strerror(errno));
    return open_installed(lab);
}
