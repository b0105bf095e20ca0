/* Has restic, and the servers' backup program, run where they are. */
#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/model.h"
#include "apply/state_copy.h"
#include "base/date.h"
#include "base/text.h"
#include "jobs/backup/backup.h"
#include "jobs/homes/home_steps.h"
#include "plan/backup.h"
#include "store/lookup.h"
#include "store/repository.sql.h"
#include "store/stale.h"

enum column {
    COLUMN_ID,
    COLUMN_LAB,
    COLUMN_SERVER,
    COLUMN_KIND,
    COLUMN_NAME,
    COLUMN_NUMBER,
    COLUMN_TIME,
    COLUMN_STAMP,
    COLUMN_INCOMPLETE,
};

void call_free(struct call *call)
{
    strings_free(&call->answer);
}

static const char *keep_answer(struct plan *plan, const struct step *step, void *data)
{
    struct call *call = data;

    if (step->outcome != STEP_DONE)
        return plan_text(plan, "cannot %s: %s", call->what, field_at(&step->answer, 0));
    EACH (field, &step->answer)
        PLAN_TRY(plan, strings_add(&call->answer, field->text, plan->error));
    return NULL;
}

static void plan_call(struct plan *plan, void *data)
{
    struct call *call = data;

    if (!plan_group(plan, "restic", NULL) || (call->host && !plan_restic(plan)))
        return;

    struct step *step = plan_step(plan, call->what, call->type, NULL);
    for (const char *const *secret = call->secrets; secret && *secret; secret++)
        step_add_content(plan, step, *secret, strlen(*secret));
    step_add_words(plan, step, call->words);
    step->seconds = HOME_SECONDS;
    step->judge = keep_answer;
    step->data = call;
}

static spark_status add_call(spark_lab *lab, executions *runs, struct call *call)
{
    static const struct host controller = {.name = "this machine"};
    struct execution *run;

    TRY(executions_add(lab, runs, call->host ? call->host : &controller, plan_call, call, &run));
    run->runs_as_caller = !call->host;
    run->may_take_hours = true;
    return SPARK_OK;
}

spark_status call_run(spark_lab *lab, struct call *call)
{
    AUTO_EXECUTIONS(runs);
    AUTO_FLEET(fleet);

    TRY(add_call(lab, &runs, call));
    /* A new controller has no SSH key yet. */
    fleet.lab = lab;
    if (!call->host) {
        TRY(remote_pool_new(1, setting_number(lab->settings, "ssh.timeout") * 1000, &fleet.pool,
                            &lab->error));
        remote_pool_stop_on(fleet.pool, &lab->interrupted);
    }
    TRY(fleet_open(lab, &fleet));
    TRY(executions_run_in(&fleet, NULL, &runs));

    const struct execution *run = runs.items[0];
    return run->failure
               ? lab_fail(lab, HOST_FAILED, "%s: %s", run->host->name, buffer_text(&run->detail))
               : SPARK_OK;
}

void backups_free(struct backups *list)
{
    free(list->items);
    strings_free(&list->texts);
}

/* Any server can write into the repository, so a line that makes no sense is passed over. */
static spark_status add_backup(spark_lab *lab, const char *line, struct backups *list)
{
    const char *columns[COLUMN_INCOMPLETE + 1];

    TRY(strings_add(&list->texts, line, &lab->error));

    char *rest = list->texts.items[list->texts.count - 1];
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        if (!(columns[i] = strsep(&rest, "\t")))
            return SPARK_OK;

    int64_t seconds = reported_number(columns[COLUMN_TIME]);
    struct backup backup = {columns[COLUMN_ID],
                            columns[COLUMN_LAB],
                            columns[COLUMN_SERVER],
                            columns[COLUMN_KIND],
                            columns[COLUMN_NAME],
                            reported_number(columns[COLUMN_NUMBER]),
                            .is_incomplete = *columns[COLUMN_INCOMPLETE]};
    if (seconds < 0 || seconds > UINT32_MAX || backup.number < 0 ||
        backup.id[strspn(backup.id, "0123456789abcdef")])
        return SPARK_OK;
    backup.time = seconds * 1000;
    rest = (char *)columns[COLUMN_STAMP];
    for (size_t i = 0; i < STAMP_SIZE && rest; i++)
        backup.stamp.numbers[i] = reported_number(strsep(&rest, "."));
    return vector_add(list, &lab->error, backup);
}

spark_status backups_list(spark_lab *lab, const struct host *host,
                          const struct repository *repository, const char *lab_id, bool locks,
                          struct backups *list)
{
    CLEANUP(call_free)
    struct call call = {host, "restic_list", locks ? "use the repository" : "read the repository",
                        WORDS(buffer_text(&repository->access)),
                        .words = WORDS(lab_id, locks ? "1" : "")};

    TRY(call_run(lab, &call));
    EACH (line, &call.answer)
        TRY(add_backup(lab, *line, list));
    return SPARK_OK;
}

/* The answer is the status and both streams. */
static spark_status take_lines(spark_lab *lab, const struct call *call, strings *problems,
                               strings *notes, const char **summary)
{
    char *rest = call->answer.count == 3 ? call->answer.items[1] : NULL;

    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (after_prefix(line, "problem\t"))
            TRY(strings_add(problems, after_prefix(line, "problem\t"), &lab->error));
        if (after_prefix(line, "note\t"))
            TRY(strings_add(notes, after_prefix(line, "note\t"), &lab->error));
        if (after_prefix(line, "done\t"))
            *summary = after_prefix(line, "done\t");
    }
    if (problems->count || call->answer.count != 3 || streq(call->answer.items[0], "0"))
        return SPARK_OK;
    return strings_addf(problems, &lab->error, "its backup program ended with status %.10s: %.500s",
                        call->answer.items[0], text_trim(call->answer.items[2]));
}

static spark_status take_result(spark_lab *lab, const struct execution *run, enum reason reason,
                                struct effects *effects, json_t *results)
{
    const char *name = run->host->name, *summary = NULL;
    AUTO_STRINGS(problems);
    AUTO_STRINGS(notes);
    AUTO_BUFFER(first);

    if (run->failure)
        TRY(strings_add(&problems, buffer_text(&run->detail), &lab->error));
    TRY(take_lines(lab, run->talk.plan.data, &problems, &notes, &summary));
    EACH (note, &notes)
        lab_note(lab, "%s: %s", name, *note);
    strings_abridge(&problems, "; ", 3, &first);
    if (problems.count)
        effects_fail(effects, run->failure ? HOST_FAILED : reason, "%s: %s", name,
                     buffer_text(&first));
    return json_push(results,
                     json_pack("{ss ss so so so}", "server", name, "result",
                               problems.count ? "failed" : "ok", "detail", json_text(summary),
                               "problems", json_strings(&problems), "notes", json_strings(&notes)),
                     &lab->error);
}

typedef VECTOR(struct call) calls;

static void calls_free(calls *list)
{
    EACH (call, list)
        call_free(call);
    free(list->items);
}

spark_status program_run(spark_lab *lab, const struct model *model, const integers *server_ids,
                         const char *const *words, enum reason reason, struct effects *effects,
                         json_t *results)
{
    CLEANUP(calls_free) calls list = {0};
    AUTO_EXECUTIONS(runs);
    /* With no input. */
    const char *const *start = WORDS("", "perl", (BACKUP_PROGRAM));

    EACH (server, &model->servers)
        if (integers_contain(server_ids, server->host.id))
            TRY(vector_add(&list, &lab->error,
                           (struct call){&server->host, "run_ask", "run " BACKUP_PROGRAM, start,
                                         .words = words}));
    EACH (call, &list)
        TRY(add_call(lab, &runs, call));
    TRY(executions_run(lab, "restic", &runs));
    EACH (run, &runs)
        TRY(take_result(lab, *run, reason, effects, results));
    return SPARK_OK;
}

static spark_status apply_to(spark_lab *lab, const integers *server_ids)
{
    CLEANUP(effects_free) struct effects effects = {0};
    AUTO(desired, desired);

    TRY(change_start(lab));
    TRY(stale_check(lab));
    TRY(commit_step(lab, &desired));
    TRY(converge(lab, &effects, &desired, server_ids));
    state_copy_send(lab, &desired.model);
    return SPARK_OK;
}

spark_status servers_apply(spark_lab *lab, const integers *server_ids, struct model *model)
{
    spark_status status = apply_to(lab, server_ids);

    if (status != SPARK_OK)
        change_discard(lab);
    TRY(status);
    model_free(model);
    *model = (struct model){0};
    return model_load_now(lab, model);
}

spark_status servers_chosen(spark_lab *lab, const spark_option *options, integers *ids)
{
    int64_t id;

    if (!option_text(options, "server"))
        return db_enrolled_servers(lab, ids);
    TRY(find_server(lab, option_text(options, "server"), &id));
    return integers_add(ids, id, &lab->error);
}

spark_status option_moment(spark_lab *lab, const spark_option *options, int64_t *seconds)
{
    int64_t time = 0;

    if (option_text(options, "at"))
        TRY(date_parse(option_text(options, "at"), DAY_END, lab_setting(lab, "lab.timezone"),
                       date_now(), &time, &lab->error));
    *seconds = time / 1000;
    return SPARK_OK;
}

spark_status answer_with_failure(spark_lab *lab, struct spark_request *request,
                                 const json_t *answer)
{
    const struct error *failure = &request->effects.failure;

    TRY(json_give(answer, &request->answer, &lab->error));
    return failure->reason ? lab_fail(lab, failure->reason, "%s", failure->message) : SPARK_OK;
}
