/* db restore: finds out what a backup lacks, and keeps that from doing harm. */
#include "apply/commit.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "jobs/commands.h"
#include "jobs/recovery/compare.h"
#include "jobs/recovery/stage.h"
#include "store/change.h"
#include "store/counters.h"
#include "apply/derive.h"
#include "store/open.h"
#include "store/stale.h"

struct restore {
    struct stage stage;
    struct inquiry inquiry;

    /* Of the records that are there now. */
    struct buffer loss; /* what replacing them costs; empty if nothing */
    json_t *lost;       /* their journal's entries since the backup */
    bool may_be_newer;
    bool is_other_lab;
    strings unfit_nodes; /* quarantined, or a user has got root on them since the backup */
    struct buffer kept;
};

static void restore_free(struct restore *restore)
{
    stage_free(&restore->stage);
    inquiry_free(&restore->inquiry);
    buffer_free(&restore->loss);
    buffer_free(&restore->kept);
    json_decref(restore->lost);
    strings_free(&restore->unfit_nodes);
}

static spark_status read_present(struct restore *restore)
{
    const json_t *manifest = restore->stage.backup.manifest;
    spark_lab *lab = restore->stage.lab;
    int64_t clock = json_integer_value(json_object_get(manifest, "clock"));
    int64_t is_same_lab;

    TRY(store_open(lab, false));
    TRY(db_integer(lab, &is_same_lab, "SELECT lab_id = ? FROM lab",
                   json_field(manifest, "lab_id")));
    restore->is_other_lab = !is_same_lab;
    if (!is_same_lab)
        return db_text(
            lab, &restore->loss,
            "SELECT format('are those of another lab (%s)', lab_id) FROM lab WHERE EXISTS"
            " (SELECT 1 FROM users UNION ALL SELECT 1 FROM hosts UNION ALL"
            " SELECT 1 FROM exports UNION ALL SELECT 1 FROM groups WHERE id > 1)");
    TRY(stamp_raise_to_records(lab, restore->inquiry.highest));
    TRY(db_json(lab, &restore->lost,
                "SELECT seq, time AS 'time@', actor, action, subject, detail, reason FROM journal"
                " WHERE time > ? AND action NOT IN ('db.migrate', 'db.restore') ORDER BY seq",
                clock));
    TRY(db_strings(lab, &restore->unfit_nodes,
                   "SELECT name FROM current_nodes n WHERE quarantined OR EXISTS (SELECT 1"
                   " FROM root_holders JOIN assignments a USING (node_id, user_id)"
                   " WHERE node_id = n.id AND a.sudo AND a.valid_from > ?)",
                   clock));
    restore->may_be_newer = json_array_size(restore->lost);
    if (restore->may_be_newer)
        buffer_printf(&restore->loss, "have changes that the backup lacks (journal entries: %zu)",
                      json_array_size(restore->lost));
    return SPARK_OK;
}

/* Records that cannot be read are the usual reason for a restore. */
static spark_status look_at_present(struct restore *restore)
{
    spark_lab *lab = restore->stage.lab;
    AUTO_BUFFER(path);

    TRY(lab_state_path(lab, STATE_RECORDS, &path));
    if (access(path.data, F_OK) == 0 && read_present(restore) != SPARK_OK)
        buffer_printf(&restore->loss, "cannot be read (%s)", lab->error.message);
    return buffer_check(&restore->loss, &lab->error);
}

static spark_status confirm(const struct restore *restore, const spark_option *options)
{
    spark_lab *lab = restore->stage.lab;
    const char *folder = lab_setting(lab, "lab.state_dir");
    const char *loss = buffer_text(&restore->loss);

    if (!*loss || option_flag(options, "yes") ||
        lab_confirm(lab, "The records in %s %s. Replace them?", folder, loss))
        return SPARK_OK;
    return lab_fail(lab, SPARK_REFUSED,
                    "nothing is restored: the records in %s %s; --dry-run shows more, and --yes"
                    " replaces them and keeps a copy",
                    folder, loss);
}

static void describe_doubt(const struct restore *restore, struct buffer *cause)
{
    const struct inquiry *inquiry = &restore->inquiry;

    if (inquiry->ahead.count) {
        buffer_add(cause, "newer ones have reached ");
        hostlist_fold(&inquiry->ahead, cause);
    } else if (restore->may_be_newer) {
        buffer_add(cause, "they have replaced newer ones");
    } else if (inquiry->silent.count) {
        hostlist_fold(&inquiry->silent, cause);
        buffer_add(cause, " could not confirm them");
    }
}

/* What people have done on a node since must not reach those whom the old records put there. */
static spark_status guard_nodes(spark_lab *lab, const struct restore *restore)
{
    const struct inquiry *inquiry = &restore->inquiry;
    AUTO_INTEGERS(unfit);

    EACH (name, &restore->unfit_nodes)
        TRY(db_integers(lab, &unfit, "SELECT id FROM current_nodes WHERE name = ?", *name));
    EACH (id, &inquiry->rooted)
        TRY(integers_add(&unfit, *id, &lab->error));
    EACH (id, &unfit)
        TRY(db_record(lab, "node.quarantine",
                      "UPDATE nodes SET quarantined = 1 WHERE id = ?1 AND NOT quarantined RETURNING"
                      " (SELECT name FROM hosts WHERE id = ?1),"
                      " 'it was quarantined, or a user got root on it, after the backup'",
                      *id));
    EACH (id, &inquiry->taken)
        TRY(db_record(lab, "node.handover",
                      "INSERT INTO node_holds (node_id, kind, valid_from)"
                      " VALUES (?, 'handover', now()) ON CONFLICT DO NOTHING RETURNING " NODE_NAME
                      ", 'no exports until it is clear of its last users'",
                      *id));
    return derive_states(lab);
}

static spark_status record_doubt(spark_lab *lab, const struct restore *restore, const char *cause)
{
    AUTO_BUFFER(trouble);

    TRY(stale_mark(lab, cause, !restore->inquiry.ids_unknown));
    TRY(guard_nodes(lab, restore));
    TRY(stale_describe(lab, &trouble));
    return db_run(lab,
                  "UPDATE hosts SET trouble = ?,"
                  " applied_generation = min(applied_generation, wanted_generation - 1)"
                  " WHERE enrolled_at AND removed_at IS NULL",
                  buffer_text(&trouble));
}

/* All of this is in the staged records before they count. */
static spark_status record_restore(const struct restore *restore, const char *reason)
{
    const struct unpacker *backup = &restore->stage.backup;
    const int64_t *highest = restore->inquiry.highest;
    spark_lab *lab = restore->stage.staged;
    AUTO_BUFFER(cause);

    describe_doubt(restore, &cause);
    TRY(buffer_check(&cause, &lab->error));
    TRY(spark_begin(lab, (const spark_option[]){{"reason", reason}, {0}}));
    /* No wanted state is worked out here, since the templates of the site are not in place yet. */
    TRY(change_start_note(lab));
    if (cause.length)
        TRY(change_expire(lab));
    TRY(journal_add(lab, "db.restore", backup->path, "made at %s%s",
                    json_field(backup->manifest, "made_at"),
                    unpacker_has(backup, STATE_EVENTS) ? "" : ", without the collected events"));
    TRY(db_run(lab, "UPDATE lab SET generation = max(generation, ?)", highest[STAMP_GENERATION]));
    TRY(counters_raise(lab, highest[STAMP_ID], highest[STAMP_PROJECT], highest[STAMP_GANESHA]));
    if (cause.length)
        TRY(record_doubt(lab, restore, buffer_text(&cause)));
    return SPARK_OK;
}

static spark_status give_answer(const struct restore *restore, bool in_doubt, char **json)
{
    const struct stage *stage = &restore->stage;
    const struct inquiry *inquiry = &restore->inquiry;
    json_auto_t *answer =
        json_pack("{so so so sb sb so so so sO so}", "file", json_text(stage->backup.path),
                  "lab_id", json_text(json_field(stage->backup.manifest, "lab_id")), "made_at",
                  json_text(json_field(stage->backup.manifest, "made_at")), "dry_run",
                  stage->is_rehearsal, "in_doubt", in_doubt, "ahead", json_strings(&inquiry->ahead),
                  "silent", json_strings(&inquiry->silent), "lost",
                  restore->lost ? json_incref(restore->lost) : json_array(), "differences",
                  inquiry->differences, "replaced",
                  json_text(restore->kept.length ? buffer_text(&restore->kept) : NULL));

    return json_give(answer, json, &stage->lab->error);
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
    TRY(inquire(staged, &restore->inquiry));
    return settings_set(staged->settings, "lab.templates", templates, &staged->error);
}

static spark_status run_restore(spark_lab *lab, const char *path, const spark_option *options,
                                char **json)
{
    CLEANUP(restore_free)
    struct restore restore = {
        .stage = {.lab = lab, .is_rehearsal = option_flag(options, "dry-run")}};
    struct stage *stage = &restore.stage;
    AUTO_BUFFER(doubt);

    TRY(stage_open(stage, path, option_text(options, "state-dir")));
    TRY(look_at_present(&restore));
    if (!stage->is_rehearsal)
        TRY(confirm(&restore, options));
    TRY(stage_pass(stage, prepare_staged(&restore)));
    TRY(stage_pass(stage, record_restore(&restore, option_or(options, "reason", ""))));
    TRY(stage_pass(stage, stale_describe(stage->staged, &doubt)));
    if (!stage->is_rehearsal) {
        TRY(stage_keep_present(stage, &restore.kept));
        TRY(stage_pass(stage, commit_step(stage->staged, NULL)));
        TRY(stage_install(stage));
        /* Not done here, since a drill must not set two controllers to work on one lab. */
        if (!restore.kept.length)
            lab_note(lab, "once the old controller is off, `sparklab init` switches the timers on");
    }
    if (doubt.length && !stage->is_rehearsal)
        lab_warn(lab, "no host is changed for now: %s", buffer_text(&doubt));
    return give_answer(&restore, doubt.length, json);
}

spark_status cmd_db_restore(spark_lab *lab, struct spark_request *request)
{
    spark_status status =
        run_restore(lab, request->operands[0], request->options, &request->answer);
    /* The next call reads whatever is there now. */
    store_close(lab);
    store_unlock(lab);
    settings_free(TAKE(lab->settings));
    return status;
}
