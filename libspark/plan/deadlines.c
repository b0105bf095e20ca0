#include "plan/deadlines.h"

#include <inttypes.h>

#include "base/date.h"
#include "base/quote.h"
#include "base/text.h"
#include "steps/files.h"
#include "steps/programs.h"

#define TOPIC "deadlines"
#define UNIT "sparklab-deadlines.service"
#define UNIT_FILE "/etc/systemd/system/" UNIT
#define FOLDER HOST_STATE "/deadlines"
#define PROGRAM FOLDER "/timer.pl"
#define LIST FOLDER "/list"

enum {
    /* It compares every hand-in with its copy. */
    SHOW_SECONDS = 600,
    KEY_SIZE = 48,
};

static const struct resident timer = {"the timer for deadlines", UNIT, PROGRAM, FOLDER};

/* See read_courses in deadlines/list.pl. */
static void add_course(struct buffer *list, const struct model *model, const struct export *export,
                       const struct deadline_rows *deadlines)
{
    size_t before = list->length;

    EACH (deadline, deadlines) {
        const struct user *user = model_find(&model->users, deadline->user_id);
        bool is_student = user && bitset_has(&export->students, position_in(&model->users, user));
        if (deadline->export_id != export->id || (deadline->user_id && !is_student))
            continue;
        if (list->length == before)
            buffer_printf(list, "course\t%s\t%" PRId64 "\t%" PRId64 "\t%d\n", export->path,
                          export->project_id, export->writer_gid, export->server->separates_roles);
        buffer_printf(list, "due\t%s\t%" PRId64 "\t%s\t%" PRId64 "\n", export->path,
                      deadline->due_at / 1000, deadline->name, deadline->user_id);
    }
    if (list->length == before)
        return;
    EACH_MEMBER (position, &export->students) {
        const struct user *user = &model->users.items[position];
        buffer_printf(list, "student\t%s\t%" PRId64 "\t%" PRId64 "\t%s\n", export->path, user->id,
                      user->uid, user->login);
    }
}

void want_deadlines(struct wanted *wanted, const struct model *model, const struct server *server,
                    const struct deadline_rows *deadlines)
{
    static const char *const programs[][2] = {
        {FOLDER "/tree.pl", "executor/tree.pl"},
        {FOLDER "/list.pl", "deadlines/list.pl"},
        {FOLDER "/collect.pl", "deadlines/collect.pl"},
        {FOLDER "/publish.pl", "deadlines/publish.pl"},
        {FOLDER "/report.pl", "deadlines/report.pl"},
        {PROGRAM, "deadlines/timer.pl"},
        {UNIT_FILE, "deadlines/" UNIT},
    };
    AUTO_BUFFER(list);

    buffer_printf(&list, GENERATED_MARK "zone\t%s\n",
                  setting_text(wanted->settings, "lab.timezone"));

    size_t empty = list.length;
    EACH (export, &model->exports)
        if (export->server == server && export->has_hand_in)
            add_course(&list, model, export, deadlines);

    bool has_any = list.failed || list.length > empty;
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        want_template(wanted, HOST_FILE(TOPIC, programs[i][0]), has_any ? programs[i][1] : NULL,
                      NULL);
    want_file(wanted, HOST_FILE(TOPIC, LIST), has_any ? &list : NULL);
}

static const char *wanted_list(const struct wanted *wanted)
{
    const struct wanted_file *list = wanted ? wanted_file_at(wanted, LIST) : NULL;

    return list ? list->text : NULL;
}

void plan_no_deadlines(struct plan *plan, const struct wanted *wanted)
{
    if (!plan_group(plan, TOPIC, NULL) || !fact_exists(plan, FOLDER))
        return;
    if (fact_exists(plan, UNIT_FILE) && fact_has_systemd(plan))
        (void)plan_systemctl(plan, "stop " UNIT, WORDS("disable", "--quiet", "--now", UNIT));
    (void)plan_no_topic(plan, wanted, TOPIC, NULL);
    plan_await_end(plan, &timer);
    (void)plan_run(plan, "remove " FOLDER, 0,
                   WORDS("rm", "-rf", "--", (FOLDER), (HOST_STATE "/results/deadline")));
}

/* The timer reads a new list, and starts a new program, by itself. */
void plan_deadlines(struct plan *plan, const struct wanted *wanted, bool may_change)
{
    if (!wanted_list(wanted)) {
        plan_no_deadlines(plan, wanted);
        return;
    }
    (void)plan_group(plan, TOPIC, NULL);
    (void)fact_has_systemd(plan);

    bool is_running = fact_is_running(plan, &timer);
    bool has_unit = file_is_right(plan, wanted_file_at(wanted, UNIT_FILE));
    (void)files_are_right(plan, files_of_topic(plan, wanted, TOPIC));
    if (!may_change || !plan_topic(plan, wanted, TOPIC, NULL))
        return;
    if (!is_running || (!has_unit && fact_has_systemd(plan)))
        plan_start(plan, &timer, "no hand-ins are collected");
}

int64_t fact_next_deadline(struct plan *plan, const struct wanted *wanted, const char *course_path)
{
    const char *list = wanted_list(wanted);
    const char *start = plan_text(plan, "due\t%s\t", course_path);
    int64_t next = 0;

    if (!list || !strstr(list, start))
        return 0;

    /* The timer copies a line there once it is done with it. */
    const char *done = fact_file(plan, FOLDER "/done").text;
    struct pieces lines = plan_lines(plan, list);
    EACH (line, &lines) {
        const char *rest = after_prefix(*line, start);
        if (rest && !strstr(done, plan_text(plan, "%s\n", *line)))
            next = sooner_end(next, strtoll(rest, NULL, 10));
    }
    return next;
}

static const char *key_of(int64_t user_id, int64_t seconds, char key[KEY_SIZE])
{
    (void)snprintf(key, KEY_SIZE, "%" PRId64 " %" PRId64, user_id, seconds);
    return key;
}

static json_t *number_or_null(const char *text)
{
    return reported_number(text) < 0 ? json_null() : json_integer(reported_number(text));
}

static json_t *shown_text(const char *text)
{
    AUTO_BUFFER(safe);

    quote_terminal(&safe, text);
    return safe.failed ? NULL : json_string(buffer_text(&safe));
}

static json_t *student_row(struct pieces columns)
{
    const char *state = piece_at(columns, 3);
    int64_t seconds = reported_number(piece_at(columns, 4));
    char date[DATE_TEXT_SIZE];

    return json_pack(
        "{ss ss? so so so so so s[] s[]}", "state",
        is_one_of(state, "open|due|collected|nothing|nothing-new") ? state : "unknown",
        "collected_at",
        seconds > 0 && seconds < INT64_MAX / 1000 ? date_format(seconds * 1000, date) : NULL,
        "folder", *piece_at(columns, 5) ? shown_text(piece_at(columns, 5)) : json_null(), "files",
        number_or_null(piece_at(columns, 6)), "bytes", number_or_null(piece_at(columns, 7)),
        "changed_later", number_or_null(piece_at(columns, 8)), "uncertain",
        number_or_null(piece_at(columns, 9)), "changes", "notes");
}

/* See show in deadlines/report.pl. */
static spark_status read_collected(struct plan *plan, const char *text, json_t *all)
{
    struct pieces lines = plan_lines(plan, text);
    json_t *row = NULL;
    char key[KEY_SIZE];

    EACH (line, &lines) {
        struct pieces columns = plan_columns(plan, *line, '\t');
        const char *kind = piece_at(columns, 0);
        if (streq(kind, "student")) {
            row = student_row(columns);
            TRY(json_put(all,
                         key_of(reported_number(piece_at(columns, 1)),
                                reported_number(piece_at(columns, 2)), key),
                         row, plan->error));
        } else if (row && is_one_of(kind, "changes|notes")) {
            TRY(json_push(json_object_get(row, kind), shown_text(piece_at(columns, 1)),
                          plan->error));
        }
    }
    return SPARK_OK;
}

json_t *fact_collected(struct plan *plan, const char *course_path, const char *name)
{
    if (!plan_group(plan, TOPIC, NULL) || !fact_exists(plan, LIST))
        return NULL;
    if (!fact_is_running(plan, &timer) && !plan_is_waiting(plan))
        plan_problem(plan, "%s is not running; `sparklab apply` starts it", timer.name);

    struct output output =
        fact_run(plan, SHOW_SECONDS, NULL, WORDS("perl", (PROGRAM), (FOLDER), course_path, name));
    json_t *all = json_object();
    if (output.is_known && output.status)
        plan_problem(plan, "cannot read what was collected: %s", output.err);
    PLAN_TRY(plan, read_collected(plan, output.out, all));
    return all;
}

json_t *collected_from(const json_t *collected, int64_t user_id, int64_t due_at)
{
    char key[KEY_SIZE];

    return json_object_get(collected, key_of(user_id, due_at / 1000, key));
}
