#include "plan/snapshots.h"

#include <inttypes.h>

#include "base/text.h"
#include "steps/files.h"
#include "steps/programs.h"

#define PROGRAMS "snapshots"
#define TIMERS "snapshot-timers"
#define UNITS "/etc/systemd/system/"
#define HOURLY "sparklab-snapshot"
#define ROOM "sparklab-snapshot-room"

bool kind_has_snapshots(const struct settings *settings, const char *kind)
{
    /* No kind's name is part of another's. */
    return strstr(setting_text(settings, "snapshot.kinds"), kind) != NULL;
}

bool home_has_snapshots(const struct settings *settings, const struct user *user)
{
    return kind_has_snapshots(settings, "home") && !is_one_of(user->state, "archived|purged");
}

static void list_settings(const struct settings *settings, const struct server *server,
                          struct buffer *list)
{
    const char *method = filesystem_named(server->quota_backend)->snapshot_method;
    const char *const values[][2] = {
        {"root", server->root},
        {"homes", server->homes},
        {"method", method ? method : ""},
        {"hours", setting_text(settings, "snapshot.hours")},
        {"days", setting_text(settings, "snapshot.days")},
        {"months", setting_text(settings, "snapshot.months")},
        {"reserve", setting_text(settings, "snapshot.min_free")},
        {"zone", setting_text(settings, "lab.timezone")},
    };

    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        buffer_printf(list, "set\t%s\t%s\n", values[i][0], values[i][1]);
}

void snapshot_list(const struct settings *settings, const struct model *model,
                   const integers *held_projects, const struct server *server, bool names_owners,
                   struct buffer *list)
{
    buffer_add(list, GENERATED_MARK);
    list_settings(settings, server, list);
    EACH (project, held_projects)
        buffer_printf(list, "held\t%" PRId64 "\n", *project);
    EACH (user, &model->users)
        if (user->server == server)
            buffer_printf(list, "folder\t%" PRId64 "\thome\t%s\t%s/%s\t%" PRId64 "\t%d\n",
                          user->project_id, user->login, server->homes, user->login,
                          names_owners ? user->uid : 0, home_has_snapshots(settings, user));
    EACH (export, &model->exports)
        if (export->server == server)
            buffer_printf(list, "folder\t%" PRId64 "\t%s\t%s\t%s\t0\t%d\n", export->project_id,
                          export->kind, export->name, export->path,
                          kind_has_snapshots(settings, export->kind));
}

static void want_copy(struct wanted *wanted, const char *topic, const char *folder,
                      const char *template)
{
    AUTO_BUFFER(path);

    buffer_printf(&path, "%s%s", folder, strchr(template, '/') + 1);
    want_template(wanted, HOST_FILE(topic, wanted_buffer(wanted, &path)), template, NULL);
}

void want_snapshots(struct wanted *wanted, const struct model *model, const integers *held_projects,
                    const struct server *server)
{
    static const char *const programs[] = {
        "executor/look.pl",   "executor/homes.pl",     "snapshots/library.pl",
        "snapshots/copy.pl",  "snapshots/changes.pl",  "snapshots/copies.pl",
        "snapshots/prune.pl", "snapshots/versions.pl", "snapshots/restore.pl",
        "snapshots/main.pl",
    };
    static const char *const units[] = {
        "snapshots/" HOURLY ".service",
        "snapshots/" HOURLY ".timer",
        "snapshots/" ROOM ".service",
        "snapshots/" ROOM ".timer",
    };
    const char *method = filesystem_named(server->quota_backend)->snapshot_method;
    AUTO_BUFFER(template);
    AUTO_BUFFER(list);

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        want_copy(wanted, PROGRAMS, SNAPSHOT_FOLDER "/", programs[i]);
    if (method) {
        buffer_printf(&template, "snapshots/%s.pl", method);
        want_copy(wanted, PROGRAMS, SNAPSHOT_FOLDER "/", wanted_buffer(wanted, &template));
    }
    snapshot_list(wanted->settings, model, held_projects, server, true, &list);
    want_file(wanted, HOST_FILE(PROGRAMS, SNAPSHOT_FOLDER "/list"), &list);
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        want_copy(wanted, TIMERS, UNITS, units[i]);
}

static void start_timers(struct plan *plan, const void *data)
{
    (void)data;
    if (!fact_has_systemd(plan))
        return;
    (void)plan_systemctl(plan, "start the timers of the snapshots",
                         WORDS("enable", "--quiet", "--now", (HOURLY ".timer"), (ROOM ".timer")));
}

static const char *tell_price(struct plan *plan, const struct step *step, void *data)
{
    struct pieces sizes = plan_words(plan, step_output(step).out, "\t\n");

    (void)data;
    if (step->outcome != STEP_DONE)
        return plan_text(plan, "snapshots cannot be kept: %s", step_output(step).err);
    if (sizes.count == 2)
        plan_log_once(
            plan, &plan->log.notes,
            plan_text(
                plan,
                "snapshots here are real copies: they take as much room again as the homes, projects and courses hold (now at most %.10s, with %.10s free), and each changed file once more; on XFS and ZFS only changes take room",
                sizes.items[0], sizes.items[1]));
    return NULL;
}

void plan_snapshots(struct plan *plan, const struct wanted *wanted,
                    const struct wanted_folders *folders, const struct findings *findings)
{
    static const struct activation timers = {.activate = start_timers};

    (void)plan_group(plan, PROGRAMS, NULL);

    bool is_told = fact_exists(plan, SNAPSHOT_FOLDER "/priced");
    if (!plan_topic(plan, wanted, PROGRAMS, NULL))
        return;
    (void)plan_topic(plan, wanted, TIMERS, &timers);
    if (is_told || folder_state(findings, folders->homes) != FOLDER_RIGHT ||
        !plan_group(plan, PROGRAMS, "price"))
        return;
    plan_run(plan, "find what snapshots cost", 0,
             WORDS("perl", (SNAPSHOT_PROGRAM), "price", folders->homes))
        ->judge = tell_price;
    plan_remember(plan, SNAPSHOT_FOLDER "/priced", 0644, "");
}

void plan_no_snapshots(struct plan *plan, const struct wanted *wanted)
{
    if (!plan_group(plan, TIMERS, NULL))
        return;
    if (fact_exists(plan, UNITS HOURLY ".timer") && fact_has_systemd(plan))
        (void)plan_systemctl(
            plan, "stop the timers of the snapshots",
            WORDS("disable", "--quiet", "--now", (HOURLY ".timer"), (ROOM ".timer")));
    (void)plan_no_topic(plan, wanted, TIMERS, NULL);
    if (plan_group(plan, PROGRAMS, NULL) && fact_exists(plan, SNAPSHOT_FOLDER))
        (void)plan_run(plan, "remove " SNAPSHOT_FOLDER, 0,
                       WORDS("rm", "-rf", "--", (SNAPSHOT_FOLDER), (HOST_STATE "/results")));
}
