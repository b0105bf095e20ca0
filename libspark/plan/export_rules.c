#include "plan/export_rules.h"

#include "plan/accounts.h"
#include "plan/rule_record.h"
#include "steps/programs.h"

#define TOPIC "exports"

static struct rule_texts want_texts(struct wanted *wanted, const struct nfs_server *nfs,
                                    const shares *list)
{
    AUTO_BUFFER(file);
    AUTO_BUFFER(record);

    WANTED_TRY(wanted, nfs->backend->render(nfs, list, &file, wanted->error));
    WANTED_TRY(wanted, rule_record_write(list, RECORD_CONFIRMED, &record, wanted->error));
    return (struct rule_texts){wanted_buffer(wanted, &file), wanted_buffer(wanted, &record)};
}

struct wanted_rules want_rules(struct wanted *wanted, const struct model *model,
                               const struct server *server, shares *list)
{
    struct wanted_rules rules = {.nfs = want_nfs_server(wanted, model, server), .list = *list};

    *list = (shares){0};
    rules.has_volumes = wanted_number(wanted, filesystem_of_server(server)->volumes != NULL);
    rules.texts = want_texts(wanted, &rules.nfs, &rules.list);
    return rules;
}

spark_status recall_rules(struct wanted *wanted, struct wanted_rules *rules, const shares *former)
{
    rules->former = want_texts(wanted, &rules->nfs, former);
    /* The template may have changed since, and have no place for them. */
    if (wanted->status == SPARK_INVALID) {
        rules->former = (struct rule_texts){0};
        wanted->status = SPARK_OK;
    }
    return wanted->status;
}

static const char *file_text(struct plan *plan, const struct nfs_server *nfs, const shares *list)
{
    AUTO_BUFFER(text);

    PLAN_TRY(plan, nfs->backend->render(nfs, list, &text, plan->error));
    return plan_keep(plan, &text);
}

/* The same rules, spelled for the volumes that the server has. */
static const struct wanted_rules *with_volumes(struct plan *plan, const struct wanted_rules *rules)
{
    struct wanted_rules *spelled =
        rules->has_volumes ? plan_allocate(plan, 1, sizeof(*spelled)) : NULL;

    if (!spelled)
        return rules;
    *spelled = *rules;
    spelled->nfs.volumes = noted_volumes(plan);
    spelled->texts.file = file_text(plan, &spelled->nfs, &rules->list);
    return spelled;
}

static const char *record_text(struct plan *plan, const shares *list, enum record_state state)
{
    AUTO_BUFFER(text);

    PLAN_TRY(plan, rule_record_write(list, state, &text, plan->error));
    return plan_keep(plan, &text);
}

/* After a power cut, a later rename on another filesystem must not count without this one. */
static void plan_sync(struct plan *plan, const char *path)
{
    const char *folder = plan_text(plan, "%.*s/", (int)(strrchr(path, '/') - path), path);

    (void)plan_run(plan, plan_text(plan, "write %s to disk", path), 0, WORDS("sync", "--", folder));
}

static void plan_record(struct plan *plan, const shares *list, enum record_state state)
{
    plan_remember(plan, RULE_RECORD, 0600, record_text(plan, list, state));
    plan_sync(plan, RULE_RECORD);
}

/*
 * Gives `kept` the wanted rules as far as `before` allows them too, and none for a folder that the
 * findings, if any, call wrong. Returns whether `before` allows more.
 */
static bool keep_common(struct plan *plan, const struct wanted_rules *rules, const shares *before,
                        const struct findings *findings, shares *kept)
{
    EACH (share, &rules->list)
        if (!findings || folder_state(findings, share->path) != FOLDER_WRONG)
            PLAN_TRY(plan, shares_add_copy(kept, share, plan->error));
    return plan->status == SPARK_OK && shares_keep_common(kept, before);
}

/* sparklab never leaves a rule in the file that is not safe with the groups and folders. */
static void read_exports_file(struct plan *plan, const struct wanted_rules *rules, const char *text,
                              shares *list)
{
    if (streq(text, rules->texts.file))
        (void)rule_record_read(plan, rules->texts.record, list);
    else if (rules->nfs.backend->read_rules)
        rules->nfs.backend->read_rules(plan, text, list);
    else if (rules->former.file && streq(text, rules->former.file))
        (void)rule_record_read(plan, rules->former.record, list);
    shares_sort(list);
}

static bool is_live(struct plan *plan, const struct nfs_server *nfs, const char *text,
                    bool may_lack)
{
    const char *difference =
        nfs->backend->difference(plan, &(struct rules_file){nfs, text, may_lack});

    if (difference)
        plan_change(plan, "the running server differs from %s: %s", nfs->exports_file, difference);
    return !difference;
}

/* Rules that the record does not know: written into the file by hand, or loaded past it. */
static bool has_strays(struct plan *plan, const struct wanted_rules *rules, struct file file)
{
    AUTO_SHARES(written);
    AUTO_SHARES(common);

    if (!streq(file.text, rules->texts.file)) {
        read_exports_file(plan, rules, file.text, &written);
        if (keep_common(plan, rules, &written, NULL, &common))
            return true;
    }
    return file.exists && !is_live(plan, &rules->nfs, file.text, true);
}

/* Rules outlive their file, but a server that was installed anew has none. */
static bool is_installed_anew(struct plan *plan, const struct nfs_server *nfs)
{
    return !planned_file(plan, nfs->exports_file).exists && !fact_exists(plan, STARTED_MARK) &&
           is_live(plan, nfs, "", true);
}

/* A site's template may spell the rules in a way that the backend does not know. */
static bool can_read_files(struct plan *plan, const struct wanted_rules *rules)
{
    AUTO_SHARES(written);
    AUTO_SHARES(common);

    if (!rules->nfs.backend->read_rules)
        return false;
    rules->nfs.backend->read_rules(plan, rules->texts.file, &written);
    shares_sort(&written);
    return !keep_common(plan, rules, &written, NULL, &common);
}

/* A record that was restored from a backup has rules that were taken away since. */
static void keep_written(struct plan *plan, const struct wanted_rules *rules, const char *text,
                         shares *kept)
{
    AUTO_SHARES(written);

    if (!after_prefix(text, GENERATED_MARK) || !can_read_files(plan, rules))
        return;
    read_exports_file(plan, rules, text, &written);
    (void)shares_keep_common(kept, &written);
}

static bool withdraw_to(struct plan *plan, const struct wanted_rules *rules, const shares *kept)
{
    const struct nfs_server *nfs = &rules->nfs;
    const char *text = file_text(plan, nfs, kept);
    bool shows_diffs = plan->shows_diffs;

    /* The file can be right while the server still has the old rules. */
    plan_mark_pending(plan, TOPIC, "");
    /* A diff shows where the file ends up, and not the way there. */
    plan->shows_diffs &= streq(text, rules->texts.file);
    (void)plan_load_rules(plan, nfs, text, LOAD_WITHDRAWAL);
    plan->shows_diffs = shows_diffs;
    plan_sync(plan, nfs->exports_file);
    plan_record(plan, kept, RECORD_CONFIRMED);
    return plan_is_sound(plan);
}

bool plan_withdrawal(struct plan *plan, const struct wanted_rules *rules,
                     const struct wanted_folders *folders)
{
    enum record_state state = RECORD_CONFIRMED;
    bool withdraws = false;
    AUTO_SHARES(before);
    AUTO_SHARES(kept);

    (void)plan_group(plan, TOPIC, "withdrawal");
    rules = with_volumes(plan, rules);

    struct file file = fact_file(plan, rules->nfs.exports_file);
    struct file record = fact_file(plan, RULE_RECORD);
    if (!file.is_known || !record.is_known || !plan_is_sound(plan))
        return plan_is_sound(plan);
    if (!streq(record.text, rules->texts.record) || has_strays(plan, rules, file)) {
        state = rule_record_read(plan, record.text, &before);
        if (state == RECORD_NONE)
            read_exports_file(plan, rules, file.text, &before);
        withdraws = keep_common(plan, rules, &before, NULL, &kept) || state == RECORD_OPEN ||
                    (state == RECORD_NONE ? !is_installed_anew(plan, &rules->nfs)
                                          : has_strays(plan, rules, file));
    }
    if (!withdraws)
        return plan_is_sound(plan);
    keep_written(plan, rules, file.text, &kept);
    /* NFS servers follow links, so a lost file is not refilled with a rule for one. */
    if (!file.length && kept.count && !exports_are_real(plan, folders))
        shares_free(&kept);
    (void)plan_group(plan, TOPIC, "withdrawal");
    if (state == RECORD_NONE)
        plan_record(plan, &kept, RECORD_OPEN);
    return withdraw_to(plan, rules, &kept);
}

bool rules_are_final(struct plan *plan, const struct wanted_rules *rules)
{
    rules = with_volumes(plan, rules);

    const struct nfs_server *nfs = &rules->nfs;
    return streq(fact_file(plan, RULE_RECORD).text, rules->texts.record) &&
           streq(fact_file(plan, nfs->exports_file).text, rules->texts.file) &&
           !pending_work(plan, TOPIC) &&
           !nfs->backend->difference(plan, &(struct rules_file){nfs, rules->texts.file, false});
}

static bool has_folder(const struct wanted_rules *rules, const struct findings *findings,
                       enum folder_state state)
{
    EACH (share, &rules->list)
        if (folder_state(findings, share->path) == state)
            return true;
    return false;
}

bool plan_withdrawal_from_wrong_folders(struct plan *plan, const struct wanted_rules *rules,
                                        const struct findings *findings)
{
    AUTO_SHARES(recorded);
    AUTO_SHARES(kept);

    if (plan_is_waiting(plan) || !has_folder(rules, findings, FOLDER_WRONG))
        return true;
    (void)plan_group(plan, TOPIC, "wrong folders");
    rules = with_volumes(plan, rules);
    (void)rule_record_read(plan, planned_file(plan, RULE_RECORD).text, &recorded);
    return keep_common(plan, rules, &recorded, findings, &kept) ? withdraw_to(plan, rules, &kept)
                                                                : plan_is_sound(plan);
}

static struct rule_texts choose_final(struct plan *plan, const struct wanted_rules *rules,
                                      const struct findings *findings)
{
    AUTO_SHARES(final);

    if (!has_folder(rules, findings, FOLDER_WRONG))
        return rules->texts;
    (void)keep_common(plan, rules, &rules->list, findings, &final);
    return (struct rule_texts){file_text(plan, &rules->nfs, &final),
                               record_text(plan, &final, RECORD_CONFIRMED)};
}

static void load_final(struct plan *plan, const struct wanted_rules *rules,
                       const struct order *order, struct rule_texts final)
{
    const struct nfs_server *nfs = &rules->nfs;
    const char *record = planned_file(plan, RULE_RECORD).text;
    AUTO_SHARES(recorded);

    if (!streq(record, final.record)) {
        (void)rule_record_read(plan, record, &recorded);
        plan_sync(plan, LAB_GROUP_FILE);
        plan_record(plan, &recorded, RECORD_OPEN);
        plan_mark_pending(plan, TOPIC, "");
    } else if (order->must_reload) {
        plan_change(plan, "the running server differs from %s", nfs->exports_file);
        plan_mark_pending(plan, TOPIC, "");
    } else if (streq(fact_file(plan, nfs->exports_file).text, final.file) &&
               !is_live(plan, nfs, final.file, false)) {
        plan_mark_pending(plan, TOPIC, "");
    }
    (void)plan_load_rules(plan, nfs, final.file, LOAD_FINAL);
    plan_remember(plan, RULE_RECORD, 0600, final.record);
}

void plan_final_rules(struct plan *plan, const struct wanted_rules *rules,
                      const struct order *order, const struct findings *findings)
{
    if (plan_is_waiting(plan) || !plan_group(plan, TOPIC, "final"))
        return;
    rules = with_volumes(plan, rules);
    /* While the folders are unknown, the rules stay as phase 1 has left them. */
    if (!has_folder(rules, findings, FOLDER_UNKNOWN))
        load_final(plan, rules, order, choose_final(plan, rules, findings));
    else if (!rules_are_final(plan, rules))
        plan_problem(plan,
                     "no new rules were loaded for a folder that may be open, and should not be");
    plan_milestone(plan, EXPORTED);
}

void plan_no_rules(struct plan *plan, const struct wanted_rules *rules)
{
    (void)plan_group(plan, TOPIC, "record");
    plan_remember(plan, RULE_RECORD, 0600, NULL);
    rules->nfs.backend->unhook(plan, &rules->nfs);
}
