#include "jobs/homes/snapshot_call.h"

#include <inttypes.h>

#include "apply/execution.h"
#include "base/date.h"
#include "jobs/homes/home_steps.h"
#include "plan/snapshots.h"
#include "store/lookup.h"
#include "store/snapshots.sql.h"

struct run {
    struct snapshot_call *call;
    struct buffer list;
};

void snapshot_call_free(struct snapshot_call *call)
{
    strings_free(&call->words);
    strings_free(&call->lines);
}

static void run_free(struct run *run)
{
    buffer_free(&run->list);
}

static const char *keep_answer(struct plan *plan, const struct step *step, void *data)
{
    struct snapshot_call *call = data;

    if (step->outcome != STEP_DONE)
        return plan_text(plan, "cannot %s: %s", call->what, step_output(step).err);
    PLAN_TRY(plan, strings_split(&call->lines, step_output(step).out, "\n", plan->error));
    return NULL;
}

static void plan_call(struct plan *plan, void *data)
{
    const struct run *run = data;
    bool has_program = fact_exists(plan, SNAPSHOT_PROGRAM);

    if (!check_filesystems(plan, run->call->server))
        return;
    if (!has_program) {
        if (!run->call->is_fine_without)
            (void)plan_refuse(plan, "it has no snapshots yet; run `sparklab apply` first");
        return;
    }

    struct step *step = plan_run_on(plan, run->call->what, HOME_SECONDS, run->list.data,
                                    run->list.length, WORDS("perl", (SNAPSHOT_PROGRAM)));
    EACH (word, &run->call->words)
        step_add_words(plan, step, WORDS(*word));
    step->judge = keep_answer;
    step->data = run->call;
}

spark_status snapshot_call_run(spark_lab *lab, struct snapshot_call *call, const char *const *words)
{
    CLEANUP(run_free) struct run run = {.call = call};
    AUTO_INTEGERS(held);
    AUTO_EXECUTIONS(runs);
    struct execution *execution;

    for (; words && *words; words++)
        TRY(strings_add(&call->words, *words, &lab->error));
    TRY(db_held_projects(lab, &held));
    snapshot_list(lab->settings, call->model, &held, call->server, !call->changes_owners,
                  &run.list);
    TRY(buffer_check(&run.list, &lab->error));
    /* The program has locks of its own, so that one restore waits for no other. */
    TRY(executions_add(lab, &runs, &call->server->host, plan_call, &run, &execution));
    execution->may_take_hours = true;
    TRY(executions_run(lab, NULL, &runs));
    return execution->failure ? lab_fail(lab, HOST_FAILED, "%s: %s", call->server->host.name,
                                         buffer_text(&execution->detail))
                              : SPARK_OK;
}

spark_status snapshot_columns(spark_lab *lab, const char *line, size_t count, strings *columns)
{
    strings_free(columns);
    while (line || columns->count < count) {
        const char *end = line ? strchrnul(line, '\t') : NULL;
        AUTO_BUFFER(text);
        for (; line < end; line++) {
            bool is_escape = *line == '\\' && strspn(line + 1, "01234567") >= 3;
            buffer_add_char(&text, (char)(is_escape ? (line[1] - '0') << 6 | (line[2] - '0') << 3 |
                                                          (line[3] - '0')
                                                    : *line));
            line += is_escape ? 3 : 0;
        }
        TRY(buffer_check(&text, &lab->error));
        TRY(strings_add(columns, buffer_text(&text), &lab->error));
        line = end && *end ? end + 1 : NULL;
    }
    return SPARK_OK;
}

spark_status subject_from_options(spark_lab *lab, const struct model *model,
                                  const spark_option *options, bool is_needed,
                                  struct subject *subject)
{
    const char *login = option_text(options, "home");
    const char *name = option_text(options, "export");
    int64_t id = 0;

    if ((login && name) || (is_needed && !login && !name))
        return lab_fail(lab, BAD_USAGE, "give one of --home LOGIN and --export NAME");
    TRY(login ? find_user(lab, login, &id) : name ? find_export(lab, name, &id) : SPARK_OK);

    const struct user *user = login ? model_find(&model->users, id) : NULL;
    const struct export *export = name ? model_find(&model->exports, id) : NULL;
    *subject = user ? (struct subject){"home", user->login, user->project_id, user->server}
               : export
                   ? (struct subject){"export", export->name, export->project_id, export->server}
                   : (struct subject){0};
    if (id && !subject->server && (is_needed || !subject->project))
        return lab_fail(lab, NOT_APPLICABLE, "%s has no folder on any server",
                        login ? login : name);
    return SPARK_OK;
}

const char *snapshot_id(int64_t project, int64_t time, char out[SNAPSHOT_ID_SIZE])
{
    (void)snprintf(out, SNAPSHOT_ID_SIZE, "%" PRId64 "-%" PRId64, project, time);
    return out;
}

bool snapshot_id_parse(const char *text, int64_t *project, int64_t *time)
{
    char again[SNAPSHOT_ID_SIZE];
    char *rest;

    *project = strtoll(text, &rest, 10);
    *time = *rest == '-' ? reported_number(rest + 1) : -1;
    return *project > 0 && *time > 0 && streq(snapshot_id(*project, *time, again), text);
}

json_t *snapshot_json(const struct subject *subject, int64_t time)
{
    char id[SNAPSHOT_ID_SIZE];
    char date[DATE_TEXT_SIZE];

    return json_pack("{ss ss ss ss ss}", "id", snapshot_id(subject->project, time, id), "time",
                     date_format(time > 0 && time <= UINT32_MAX ? time * 1000 : 1, date), "server",
                     subject->server->host.name, "subject", subject->name, "kind", subject->kind);
}
