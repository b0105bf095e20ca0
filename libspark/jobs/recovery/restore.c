/* db restore: finds out what a backup lacks, and keeps that from doing harm. */
#include "apply/commit.h"
#include "apply/derive.h"
#include "apply/desired.h"
#include "base/hostlist.h"
#include "jobs/commands.h"
#include "jobs/recovery/recovery.h"
#include "store/change.sql.h"
#include "store/open.h"
#include "store/realm.sql.h"
#include "store/recovery.sql.h"
#include "store/stale.h"

enum {
    /* For the uids that were given out since a lost server's last backup, and own scratch. */
    UNSEEN_IDS = 1000
};

struct restore {
    struct stage stage;
    struct hosts_seen seen;

    /* Of the records that are there now. */
    struct buffer loss; /* what replacing them costs; empty if nothing */
    json_t *lost;       /* their journal's entries since the backup */
    bool is_other_lab;
    struct buffer kept;
};

static void restore_free(struct restore *restore)
{
    stage_free(&restore->stage);
    strings_free(&restore->seen.ahead);
    strings_free(&restore->seen.silent);
    differences_free(&restore->seen.differences);
    integers_free(&restore->seen.keys.void_nodes);
    free(restore->seen.keys.newer.items);
    buffer_free(&restore->loss);
    buffer_free(&restore->kept);
    json_decref(restore->lost);
}

static spark_status read_present(struct restore *restore)
{
    const json_t *manifest = restore->stage.backup.manifest;
    spark_lab *lab = restore->stage.lab;
    int64_t clock = json_integer_value(json_object_get(manifest, "clock"));
    AUTO(lab_row, present);
    bool is_used;

    TRY(store_open(lab, false));
    TRY(db_lab(lab, &present));
    restore->is_other_lab = !streq(present.lab_id, json_field(manifest, "lab_id"));
    if (restore->is_other_lab) {
        TRY(db_lab_is_used(lab, &is_used));
        if (is_used && present.found)
            buffer_printf(&restore->loss, "are those of another lab (%s)", present.lab_id);
        return SPARK_OK;
    }
    TRY(stamp_of_records(lab, &restore->seen.highest));
    TRY(db_restore_lost_entries(lab, clock, &restore->lost));
    TRY(db_restore_unfit_nodes(lab, clock, &restore->seen.differences.rooted));
    if (json_array_size(restore->lost))
        buffer_printf(&restore->loss, "have changes that the backup lacks (journal entries: %zu)",
                      json_array_size(restore->lost));
    return SPARK_OK;
}

static spark_status confirm(const struct restore *restore, const spark_option *options)
{
    spark_lab *lab = restore->stage.lab;
    const char *folder = lab_setting(lab, "lab.state_dir");
    const char *loss = buffer_text(&restore->loss);

    if (!*loss || option_flag(options, "yes") ||
        lab_confirm(lab, "The records in %s %s. Replace them?", folder, loss))
        return SPARK_OK;
    return lab_fail(lab, NEEDS_YES,
                    "nothing is restored: the records in %s %s; --dry-run shows more, and --yes"
                    " replaces them and keeps a copy",
                    folder, loss);
}

static void describe_cause(const struct restore *restore, struct buffer *cause)
{
    const struct hosts_seen *seen = &restore->seen;

    if (seen->ahead.count) {
        buffer_add(cause, "newer ones have reached ");
        hostlist_fold(&seen->ahead, cause);
    } else if (json_array_size(restore->lost)) {
        buffer_add(cause, "they have replaced newer ones");
    } else if (seen->silent.count) {
        hostlist_fold(&seen->silent, cause);
        buffer_add(cause, " could not confirm them");
    }
}

/* What people have done on a node since must not reach those whom the old records put there. */
static spark_status record_stale(spark_lab *lab, const struct hosts_seen *seen, const char *cause)
{
    AUTO_BUFFER(error);

    TRY(db_stale_mark(lab, cause, !seen->ids_unknown));
    EACH (name, &seen->differences.rooted)
        TRY(db_restore_quarantine(lab, *name));
    EACH (id, &seen->differences.taken)
        TRY(db_restore_hand_over(lab, *id));
    EACH (id, &seen->keys.void_nodes)
        TRY(db_node_void_keys(lab, *id));
    EACH (keys, &seen->keys.newer)
        TRY(db_node_raise_keys(lab, keys->node_id, keys->version));
    TRY(db_servers_raise_keys(lab, seen->keys.version, seen->keys.keeps_previous));
    TRY(derive_states(lab));
    TRY(stale_describe(lab, &error));
    return db_restore_fail_hosts(lab, buffer_text(&error));
}

/* All of this is in the staged records before they count. */
static spark_status record_restore(const struct restore *restore, const char *reason)
{
    const struct unpacker *backup = &restore->stage.backup;
    spark_lab *lab = restore->stage.staged;
    AUTO_BUFFER(cause);

    describe_cause(restore, &cause);
    TRY(buffer_check(&cause, &lab->error));
    TRY(spark_begin(lab, (const spark_option[]){{"reason", reason}, {0}}));
    /* No wanted state is worked out here, since the templates of the site are not in place yet. */
    TRY(change_start_note(lab));
    if (cause.length)
        TRY(change_expire(lab));
    TRY(journal_add(lab, "db.restore", backup->path, "made at %s%s",
                    json_field(backup->manifest, "made_at"),
                    unpacker_has(backup, STATE_EVENTS) ? "" : ", without the collected events"));
    TRY(stamp_raise_records(lab, &restore->seen.highest));
    if (cause.length)
        TRY(record_stale(lab, &restore->seen, buffer_text(&cause)));
    return SPARK_OK;
}

static spark_status give_answer(const struct restore *restore, bool is_stale, json_t **answer)
{
    const struct stage *stage = &restore->stage;
    const struct hosts_seen *seen = &restore->seen;

    *answer = json_pack("{so so so sb sb so so so sO so}", "file", json_text(stage->backup.path),
                        "lab_id", json_text(json_field(stage->backup.manifest, "lab_id")),
                        "made_at", json_text(json_field(stage->backup.manifest, "made_at")),
                        "dry_run", stage->is_dry_run, "in_doubt", is_stale, "ahead",
                        json_strings(&seen->ahead), "silent", json_strings(&seen->silent), "lost",
                        restore->lost ? json_incref(restore->lost) : json_array(), "differences",
                        seen->differences.list, "replaced",
                        json_text(restore->kept.length ? buffer_text(&restore->kept) : NULL));
    return *answer ? SPARK_OK : fail_memory(&stage->lab->error);
}

static spark_status prepare_staged(struct restore *restore)
{
    spark_lab *staged = restore->stage.staged;
    AUTO_FREE char *templates = strdup(lab_setting(staged, "lab.templates"));

    if (!templates)
        return fail_memory(&staged->error);
    /* Another lab's events must not stay beside a backup that has none. */
    if (restore->is_other_lab) {
        TRY(events_attach(staged, true));
        TRY(events_detach(staged, SPARK_OK));
    }
    /* Merely looking at a backup runs no script that it names. */
    TRY(settings_set(staged->settings, "lab.templates", "", &staged->error));
    TRY(compare_with_hosts(staged, &restore->seen));
    return settings_set(staged->settings, "lab.templates", templates, &staged->error);
}

static spark_status compare_with_backups(struct restore *restore, const struct stamp *backed_up)
{
    spark_lab *staged = restore->stage.staged;
    struct hosts_seen *seen = &restore->seen;
    struct stamp own;

    TRY(stamp_of_records(staged, &own));
    if (stamp_is_ahead(backed_up, &own))
        TRY(strings_add(&seen->ahead, "backups", &staged->error));
    stamp_raise(&own, backed_up);
    if (seen->ahead.count || seen->silent.count)
        own.numbers[STAMP_ID] += UNSEEN_IDS;
    stamp_raise(&seen->highest, &own);
    return SPARK_OK;
}

/* A restore that was cut off has asked already, and has kept what was there. */
static bool is_half_restored(spark_lab *lab)
{
    AUTO_BUFFER(mark);

    return lab_state_path(lab, STATE_HALF_RESTORED, &mark) == SPARK_OK &&
           access(buffer_text(&mark), F_OK) == 0;
}

spark_status restore_state(spark_lab *lab, const char *path, const spark_option *options,
                           const struct stamp *backed_up, json_t **answer)
{
    CLEANUP(restore_free)
    struct restore restore = {.stage = {.lab = lab, .is_dry_run = option_flag(options, "dry-run")}};
    struct stage *stage = &restore.stage;
    AUTO_BUFFER(records);
    AUTO_BUFFER(stale);

    TRY(stage_open(stage, path, option_text(options, "state-dir")));
    restore.seen.servers_may_be_lost = backed_up;
    if (backed_up)
        stage->backup.path = lab_setting(stage->staged, "backup.repository");
    TRY(lab_state_path(lab, STATE_RECORDS, &records));
    /* Records that cannot be read are the usual reason for a restore. */
    if (access(records.data, F_OK) == 0 && read_present(&restore) != SPARK_OK)
        buffer_printf(&restore.loss, "cannot be read (%s)", lab->error.message);
    TRY(buffer_check(&restore.loss, &lab->error));
    if (!stage->is_dry_run && !(backed_up && is_half_restored(lab)))
        TRY(confirm(&restore, options));
    TRY(stage_pass(stage, prepare_staged(&restore)));
    if (backed_up)
        TRY(stage_pass(stage, compare_with_backups(&restore, backed_up)));
    TRY(stage_pass(stage, record_restore(&restore, option_or(options, "reason", ""))));
    TRY(stage_pass(stage, stale_describe(stage->staged, &stale)));
    if (!stage->is_dry_run) {
        TRY(stage_keep_present(stage, &restore.kept));
        TRY(stage_pass(stage, commit_step(stage->staged, NULL)));
        TRY(stage_install(stage));
        /* Not done here, since a drill must not set two controllers to work on one lab. */
        if (!restore.kept.length)
            lab_note(lab, "once the old controller is off, `sparklab init` switches the timers on");
    }
    if (stale.length && !stage->is_dry_run && !backed_up)
        lab_warn(lab, "no host is changed for now: %s", buffer_text(&stale));
    return give_answer(&restore, stale.length, answer);
}

spark_status cmd_db_restore(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *answer = NULL;

    TRY(restore_state(lab, request->operands[0], request->options, NULL, &answer));
    return json_give(answer, &request->answer, &lab->error);
}
