#include "plan/folders/guard.h"

#include <inttypes.h>

#include "plan/folders/holders.h"
#include "steps/files.h"
#include "steps/programs.h"

#define GUARD "guard"
#define UNIT "sparklab-guard.service"
#define UNIT_FILE "/etc/systemd/system/" UNIT
#define PROGRAM GUARD_FOLDER "/guard.pl"
#define LIST GUARD_FOLDER "/list"
#define LOCKED GUARD_FOLDER "/locked"

/* When a line counts: see server/guard.pl. */
#define ALWAYS "-1\t0"
#define IF_OPEN "-1\t77"
#define IF_OWNER "%" PRId64 "\t0"

static const struct resident guard = {"the guard", UNIT, PROGRAM, GUARD_FOLDER};

void want_guard(struct wanted *wanted)
{
    want_template(wanted, HOST_FILE(GUARD, PROGRAM), "server/guard.pl", NULL);
    want_template(wanted, HOST_FILE(GUARD, GUARD_FOLDER "/look.pl"), "executor/look.pl", NULL);
    want_template(wanted, HOST_FILE(GUARD, GUARD_FOLDER "/folder.pl"), "executor/folder.pl", NULL);
    want_template(wanted, HOST_FILE(GUARD, UNIT_FILE), "server/" UNIT, NULL);
}

bool fact_guard_is_outdated(struct plan *plan, const struct wanted_folders *wanted)
{
    (void)plan_group(plan, GUARD, "list");
    (void)fact_file(plan, LIST);
    (void)fact_has_systemd(plan);
    (void)fact_is_running(plan, &guard);
    return !files_are_right(plan, files_of_topic(plan, wanted->state, GUARD));
}

static void add_line(struct plan *plan, struct buffer *list, const char *path,
                     const char *condition, struct permissions permissions)
{
    if (!strpbrk(path, "\t\n"))
        buffer_printf(list, "keep\t%s\t%s\t%s\n", path, condition,
                      permissions_text(plan, permissions));
}

static bool put_list(struct plan *plan, const char *path, const char *text)
{
    return plan_file(plan, (struct wanted_file){.topic = GUARD, .path = path, .text = text}, NULL);
}

void fact_guard_locks(struct plan *plan)
{
    (void)plan_group(plan, GUARD, "locked");
    (void)fact_file(plan, LOCKED);
}

void plan_guard_locks(struct plan *plan, const struct wanted_folders *wanted, const char *homes)
{
    AUTO_BUFFER(list);

    EACH (person, &wanted->people)
        if (person->is_locked)
            add_line(plan, &list, plan_text(plan, "%s/%s", homes, person->login),
                     plan_text(plan, IF_OWNER, person->uid), LOCKED_FOR(person->uid));
    if (plan_group(plan, GUARD, "locked"))
        (void)put_list(plan, LOCKED,
                       list.length ? plan_text(plan, GENERATED_MARK "%s", plan_keep(plan, &list))
                                   : NULL);
}

/* The order in which a host lists a folder must not show in the file. */
static void add_hand_ins(struct plan *plan, struct buffer *list, const struct export_folder *course)
{
    const struct entry *place = &course->hand_ins.self;
    AUTO_STRINGS(lines);

    if (!streq(place->path, place->real))
        return;
    add_line(plan, list, plan_text(plan, "%s/*", place->path), ALWAYS,
             (struct permissions){AS_IT_IS, course->wanted->gid, 02770, NULL});
    EACH (item, &course->hand_ins) {
        const struct entry *entry = *item;
        int64_t student = student_of(entry);
        AUTO_BUFFER(line);
        if (!is_hand_in(entry) || streq(entry->name, "*") ||
            (entry->holder && entry->holder != student))
            continue;
        add_line(plan, &line, entry->path, ALWAYS, hand_in_permissions(plan, course, student));
        PLAN_TRY(plan, strings_add(&lines, plan_keep(plan, &line), plan->error));
    }
    strings_sort_unique(&lines);
    EACH (line, &lines)
        buffer_add(list, *line);
}

const char *guard_list(struct work *work, const struct wanted_folders *wanted, const char *homes,
                       struct export_folders exports)
{
    struct plan *plan = work->plan;
    struct pieces spared = fact_spared(work);
    AUTO_BUFFER(list);

    buffer_add(&list, GENERATED_MARK);
    EACH (path, &spared)
        buffer_printf(&list, "spare\t%s\n", *path);
    buffer_printf(&list, "watch\t%s\n", homes);
    add_line(plan, &list, homes, ALWAYS, (struct permissions){0, AS_IT_IS, 0711, NULL});
    /* A home never gets its owner from here: it may be locked for a reason that is newer. */
    EACH (person, &wanted->people)
        add_line(plan, &list, plan_text(plan, "%s/%s", homes, person->login), IF_OPEN,
                 (struct permissions){AS_IT_IS, AS_IT_IS, 0700, NULL});
    EACH (export, &exports) {
        for (const struct part *part = export->parts; part < export->parts + export->part_count;
             part++) {
            buffer_printf(&list, "watch\t%s\n", part->entry.path);
            add_line(plan, &list, part->entry.path, ALWAYS, part->wanted);
        }
        if (export->wanted->has_hand_in)
            add_hand_ins(plan, &list, export);
    }
    return plan_keep(plan, &list);
}

/* It ends with its list. */
static void stop(struct plan *plan)
{
    plan_remember(plan, LIST, 0, NULL);
    plan_await_end(plan, &guard);
}

bool plan_guard_files(struct plan *plan, const struct wanted_folders *wanted, const char *list)
{
    struct file_list files = files_of_topic(plan, wanted->state, GUARD);

    if (!plan_group(plan, GUARD, "list"))
        return false;
    if (!files_are_right(plan, files))
        stop(plan);
    return plan_files(plan, files, NULL) && put_list(plan, LIST, list);
}

void plan_guard_start(struct plan *plan, const char *list, bool is_replaced)
{
    if (plan_group(plan, GUARD, "list") && list)
        plan_remember(plan, LIST, 0644, list);
    if (!plan_group(plan, GUARD, "start") || !planned_file(plan, LIST).exists ||
        (fact_is_running(plan, &guard) && !is_replaced))
        return;
    plan_start(plan, &guard, "nothing keeps the folders closed between two runs");
}

void plan_no_guard(struct plan *plan, const struct wanted_folders *wanted)
{
    if (!plan_group(plan, GUARD, NULL))
        return;
    if (fact_exists(plan, UNIT_FILE) && fact_has_systemd(plan))
        (void)plan_systemctl(plan, "stop the guard", WORDS("disable", "--quiet", "--now", UNIT));
    (void)plan_no_topic(plan, wanted->state, GUARD, NULL);
    if (fact_exists(plan, GUARD_FOLDER))
        (void)plan_run(plan, "remove " GUARD_FOLDER, 0, WORDS("rm", "-rf", "--", (GUARD_FOLDER)));
}
