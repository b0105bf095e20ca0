#include "plan/backup.h"

#include <inttypes.h>

#include "base/size.h"
#include "base/text.h"
#include "steps/files.h"
#include "steps/programs.h"

#define PROGRAMS "backup"
#define TIMERS "backup-timers"
#define UNITS "/etc/systemd/system/"
/* A controller on the same machine has sparklab-backup. */
#define RUN "sparklab-files-backup"
#define CHECK "sparklab-files-check"

static void list_settings(struct wanted *wanted, struct buffer *list)
{
    const struct settings *settings = wanted->settings;
    int64_t bytes = 0;

    WANTED_TRY(wanted,
               size_parse(setting_text(settings, "backup.check_size"), &bytes, wanted->error));
    buffer_printf(list, "keep_daily\t%s\nkeep_monthly\t%s\nparallel\t%s\nprune\t%d\n",
                  setting_text(settings, "backup.days"), setting_text(settings, "backup.months"),
                  setting_text(settings, "backup.parallel"),
                  setting_flag(settings, "backup.prune"));
    buffer_printf(list, "check_kib\t%" PRId64 "\n", bytes / 1024 + 1);
}

static void list_folders(const struct model *model, const struct server *server,
                         struct buffer *list)
{
    if (!streq(after_prefix(server->homes, server->root), "/home"))
        buffer_printf(list, "adopted\t%s\n", server->homes);
    EACH (user, &model->users)
        if (user->server == server && !is_one_of(user->state, "archived|purged"))
            buffer_printf(list, "home\t%s\t%" PRId64 "\t%s/%s\t%" PRId64 "\t%" PRId64 "\n",
                          user->login, user->project_id, server->homes, user->login, user->uid,
                          user->gid);
    EACH (export, &model->exports) {
        if (export->server != server)
            continue;
        buffer_printf(list, "export\t%s\t%" PRId64 "\t%s\n", export->name, export->project_id,
                      export->path);
        if (export->adopted)
            buffer_printf(list, "adopted\t%s\n", export->path);
    }
}

/* A purged user's backups go wherever they were made, since homes move. */
static void list_former_folders(const struct plan_input *input, const struct server *server,
                                struct buffer *list)
{
    EACH (export, &input->backup.former_exports)
        if (export->server_id == server->host.id)
            buffer_printf(list, "former\t%s\t%" PRId64 "\t%s\n", export->name, export->project_id,
                          export->path);
    EACH (purge, &input->backup.purges)
        buffer_printf(list, "purged\t%" PRId64 "\t%" PRId64 "\n", purge->project_id,
                      purge->before / 1000);
    EACH (archive, &input->backup.archives)
        if (archive->server_id == server->host.id)
            buffer_printf(list, "archive\t%s\t%" PRId64 "\t%s\n", archive->login,
                          archive->project_id, archive->path);
    EACH (project, &input->held_projects)
        buffer_printf(list, "held\t%" PRId64 "\n", *project);
}

static void want_programs(struct wanted *wanted)
{
    static const char *const programs[][2] = {
        {BACKUP_PROGRAM, "backup/main.pl"},
        {BACKUP_FOLDER "/restic.pl", "executor/restic.pl"},
        {BACKUP_FOLDER "/save.pl", "backup/save.pl"},
        {BACKUP_FOLDER "/retention.pl", "backup/retention.pl"},
        {BACKUP_FOLDER "/check.pl", "backup/check.pl"},
        {BACKUP_FOLDER "/restore.pl", "backup/restore.pl"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        want_template(wanted, HOST_FILE(PROGRAMS, programs[i][0]), programs[i][1], NULL);
}

static void want_timers(struct wanted *wanted)
{
    AUTO_BUFFER(daily);
    AUTO_BUFFER(weekly);

    buffer_printf(&daily, "%s %s", setting_text(wanted->settings, "backup.time"),
                  setting_text(wanted->settings, "lab.timezone"));
    buffer_printf(&weekly, "Sun 12:00 %s", setting_text(wanted->settings, "lab.timezone"));

    const struct template_value *run =
        VALUES({"description", "back up homes and exports"}, {"verb", "run"},
               {"when", wanted_buffer(wanted, &daily)});
    const struct template_value *check =
        VALUES({"description", "check the backup"}, {"verb", "check"},
               {"when", wanted_buffer(wanted, &weekly)});
    want_template(wanted, HOST_FILE(TIMERS, UNITS RUN ".service"), "backup/job.service", run);
    want_template(wanted, HOST_FILE(TIMERS, UNITS RUN ".timer"), "backup/job.timer", run);
    want_template(wanted, HOST_FILE(TIMERS, UNITS CHECK ".service"), "backup/job.service", check);
    want_template(wanted, HOST_FILE(TIMERS, UNITS CHECK ".timer"), "backup/job.timer", check);
}

static const char *want_in_root(struct wanted *wanted, const struct server *server,
                                const char *name)
{
    AUTO_BUFFER(path);

    buffer_printf(&path, "%s%s", server->root, name);
    return wanted_buffer(wanted, &path);
}

struct wanted_backup want_backup(struct wanted *wanted, const struct model *model,
                                 const struct plan_input *input, const struct server *server)
{
    AUTO_BUFFER(list);

    if (!input->backup.access.length)
        return (struct wanted_backup){0};

    struct wanted_backup backup = {.server = wanted_text(wanted, server->host.name),
                                   .mark = want_in_root(wanted, server, FILES_MARK),
                                   .restoring =
                                       want_in_root(wanted, server, "/.sparklab-restoring")};
    if (wanted->status != SPARK_OK)
        return (struct wanted_backup){0};
    buffer_printf(&list, GENERATED_MARK "lab\t%s\nserver\t%s\nroot\t%s\nmark\t%s\nrestoring\t%s\n",
                  model->lab_id, backup.server, server->root, backup.mark, backup.restoring);
    list_settings(wanted, &list);
    list_folders(model, server, &list);
    list_former_folders(input, server, &list);
    backup.list = wanted_buffer(wanted, &list);
    want_programs(wanted);
    want_file(wanted, (struct wanted_file){PROGRAMS, BACKUP_FOLDER "/list", .mode = 0600}, &list);
    want_file(wanted, (struct wanted_file){PROGRAMS, BACKUP_FOLDER "/access", .mode = 0600},
              &input->backup.access);
    want_timers(wanted);
    return backup;
}

enum server_files plan_files_mark(struct plan *plan, const struct wanted_backup *backup,
                                  const struct wanted_folders *folders, const struct order *order)
{
    if (!backup->mark || !plan_group(plan, "files mark", NULL))
        return FILES_PRESENT;

    bool is_marked = fact_exists(plan, backup->mark);
    bool is_restoring = fact_exists(plan, backup->restoring);
    const char *away =
        fact_missing_mount(plan, folders->root, folders->mount_point, folders->homes_mount_point);
    if (is_marked || away || plan_is_waiting(plan) || !plan_is_sound(plan))
        return FILES_PRESENT;
    if (order->is_first) {
        plan_remember(plan, backup->mark, 0600, "");
        return FILES_PRESENT;
    }
    plan_problem(
        plan,
        is_restoring
            ? "it exports nothing until `sparklab backup restore --server %s` has finished; to go on with what is there, create %s"
            : "its files seem lost, so it exports nothing: run `sparklab backup restore --server %s`; if they are all there, create %s",
        backup->server, backup->mark);
    return is_restoring ? FILES_RESTORING : FILES_LOST;
}

struct wanted_folders folders_to_restore(struct plan *plan, const struct wanted_backup *backup,
                                         const struct wanted_folders *folders)
{
    struct wanted_folders all = *folders;
    struct holder *people = plan_allocate(plan, all.people.count, sizeof(*people));
    struct folder_quota *quotas = plan_allocate(plan, all.quotas.count, sizeof(*quotas));

    if (!people || !quotas)
        return all;
    for (size_t i = 0; i < all.people.count; i++) {
        people[i] = all.people.items[i];
        people[i].is_locked =
            !strstr(backup->list, plan_text(plan, "\nhome\t%s\t", people[i].login));
    }
    for (size_t i = 0; i < all.quotas.count; i++) {
        quotas[i] = all.quotas.items[i];
        quotas[i].kib = quotas[i].files = 0;
    }
    all.people.items = people;
    all.quotas.items = quotas;
    return all;
}

bool plan_restic(struct plan *plan)
{
    bool has_restic =
        fact_has_program(plan, "restic") || fact_exists(plan, "/usr/local/bin/restic");
    bool has_acl = fact_has_program(plan, "setfacl");

    return (has_restic && has_acl) || plan_is_waiting(plan) ||
           plan_packages(plan, WORDS("acl", "restic")) ||
           plan_refuse(plan, "the backup needs the packages acl and restic");
}

static void start_timers(struct plan *plan, const void *data)
{
    (void)data;
    if (!fact_has_systemd(plan)) {
        plan_note(plan,
                  "no service manager runs, so backups are only made by `sparklab backup run`");
        return;
    }
    (void)plan_systemctl(plan, "start the timers of the backup",
                         WORDS("enable", "--quiet", "--now", (RUN ".timer"), (CHECK ".timer")));
}

static void take_away(struct plan *plan)
{
    if (!plan_group(plan, PROGRAMS, NULL) || !fact_exists(plan, BACKUP_FOLDER))
        return;
    plan_change(plan, "it is switched off");
    if (fact_exists(plan, UNITS CHECK ".timer") && fact_has_systemd(plan))
        (void)plan_systemctl(plan, "stop the backup",
                             WORDS("disable", "--quiet", "--now", (RUN ".timer"), (CHECK ".timer"),
                                   (RUN ".service"), (CHECK ".service")));
    (void)plan_run(plan, "remove " BACKUP_FOLDER, 0,
                   WORDS("rm", "-rf", "--", (UNITS RUN ".timer"), (UNITS CHECK ".timer"),
                         (UNITS RUN ".service"), (UNITS CHECK ".service"),
                         (HOST_STATE "/results/backup"), (HOST_STATE "/results/check"),
                         (BACKUP_FOLDER)));
}

void plan_backup(struct plan *plan, const struct wanted *wanted, const struct wanted_backup *backup)
{
    static const struct activation timers = {.activate = start_timers};

    if (!backup->list) {
        take_away(plan);
        return;
    }
    if (plan_topic(plan, wanted, PROGRAMS, NULL))
        (void)plan_topic(plan, wanted, TIMERS, &timers);
    if (plan_group(plan, "restic", NULL))
        (void)plan_restic(plan);
}
