/* Takes, lists and removes snapshots. */
#include "jobs/homes/snapshots.h"

#include <inttypes.h>

#include "apply/commit.h"
#include "apply/job_results.h"
#include "apply/model.h"
#include "base/date.h"
#include "jobs/commands.h"
#include "jobs/homes/snapshot_call.h"
#include "steps/plan.h"
#include "store/snapshots.sql.h"
#include "store/stale.h"

/* Of the lines of an answer, which start with a project id and come grouped by it. */
struct reading {
    struct project_holder_row holder;
    struct subject subject;
    strings columns;
    int64_t time;
};

static void reading_free(struct reading *reading)
{
    project_holder_row_free(&reading->holder);
    strings_free(&reading->columns);
}

static spark_status read_line(spark_lab *lab, const struct server *server, const char *line,
                              struct reading *reading)
{
    TRY(snapshot_columns(lab, line, 4, &reading->columns));

    int64_t project = reported_number(reading->columns.items[0]);
    reading->time = reported_number(reading->columns.items[1]);
    if (project == reading->subject.project && reading->subject.server == server)
        return SPARK_OK;
    TRY(db_project_holder(lab, project, &reading->holder));

    const struct project_holder_row *holder = &reading->holder;
    reading->subject = (struct subject){holder->found ? holder->kind : "unknown",
                                        holder->found ? holder->name : "", project, server};
    return SPARK_OK;
}

/* Adds a row for each folder that has its snapshot, and a problem for each other. */
static spark_status take_on(spark_lab *lab, struct snapshot_call *call, const integers *projects,
                            json_t *rows, strings *problems)
{
    AUTO(reading, reading);

    call->what = "take the snapshots";
    TRY(strings_add(&call->words, "take", &lab->error));
    EACH (project, projects)
        TRY(strings_addf(&call->words, &lab->error, "%" PRId64, *project));
    TRY(snapshot_call_run(lab, call, NULL));
    EACH (line, &call->lines) {
        TRY(read_line(lab, call->server, *line, &reading));
        if (*reading.columns.items[3]) {
            TRY(strings_addf(problems, &lab->error, "%s: %s", reading.subject.name,
                             reading.columns.items[3]));
        } else if (reading.time > 0) {
            json_t *row = snapshot_json(&reading.subject, reading.time);
            TRY(json_push(rows, row, &lab->error));
            TRY(json_put(row, "new", json_boolean(streq(reading.columns.items[2], "1")),
                         &lab->error));
        }
    }
    return SPARK_OK;
}

static spark_status fail_for(spark_lab *lab, const strings *problems, const char *before,
                             const char *after)
{
    AUTO_BUFFER(list);

    strings_abridge(problems, "; ", 3, &list);
    return problems->count ? lab_fail(lab, HOST_FAILED, "%s%s%s", before, buffer_text(&list), after)
                           : SPARK_OK;
}

/* One server that fails hides no other's answer. */
static spark_status note_failure(spark_lab *lab, spark_status status, strings *problems)
{
    if (status == SPARK_OK || lab->error.reason != HOST_FAILED)
        return status;

    struct error failure = lab->error;
    lab->error = (struct error){0};
    return strings_add(problems, failure.message, &lab->error);
}

spark_status cmd_snapshot_take(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    AUTO(model, model);
    AUTO_INTEGERS(projects);
    AUTO_STRINGS(problems);
    json_auto_t *rows = json_array();
    struct subject subject;

    TRY(stale_check(lab));
    TRY(model_load_now(lab, &model));
    TRY(subject_from_options(lab, &model, options,
                             option_text(options, "home") || option_text(options, "export"),
                             &subject));
    TRY(subject.project ? integers_add(&projects, subject.project, &lab->error) : SPARK_OK);
    if (!model.servers.count)
        return lab_fail(lab, NOT_APPLICABLE, "there is no server yet");
    EACH (server, &model.servers) {
        CLEANUP(snapshot_call_free) struct snapshot_call call = {&model, .server = server};
        if (subject.project && subject.server != server)
            continue;

        spark_status status = take_on(lab, &call, &projects, rows, &problems);
        if (status == SPARK_OK && !subject.project)
            refresh_job_results(lab, server);
        TRY(note_failure(lab, status, &problems));
    }
    if (subject.project && !json_array_size(rows) && !problems.count)
        return lab_fail(lab, NOT_APPLICABLE, "%s has no folder on %s yet", subject.name,
                        subject.server->host.name);
    TRY(json_give(rows, &request->answer, &lab->error));
    return fail_for(lab, &problems, "not every snapshot was taken whole: ", "");
}

spark_status snapshots_take_first(spark_lab *lab, const struct model *model,
                                  const struct server *server, const integers *projects)
{
    CLEANUP(snapshot_call_free)
    struct snapshot_call call = {model, server, .changes_owners = true};
    AUTO_STRINGS(problems);
    json_auto_t *rows = json_array();

    if (projects->count)
        TRY(take_on(lab, &call, projects, rows, &problems));
    return fail_for(lab, &problems, "a snapshot comes first, and there is no whole one of ",
                    "; mend that, or leave its kind out of snapshot.kinds");
}

static spark_status list_on(spark_lab *lab, const struct model *model, const struct server *server,
                            int64_t project, json_t *rows)
{
    CLEANUP(snapshot_call_free)
    struct snapshot_call call = {model, server, "list the snapshots", .is_fine_without = true};
    AUTO(reading, reading);

    TRY(strings_add(&call.words, "list", &lab->error));
    TRY(project ? strings_addf(&call.words, &lab->error, "%" PRId64, project) : SPARK_OK);
    TRY(snapshot_call_run(lab, &call, NULL));
    EACH (line, &call.lines) {
        TRY(read_line(lab, server, *line, &reading));

        json_t *row = snapshot_json(&reading.subject, reading.time);
        TRY(json_push(rows, row, &lab->error));
        TRY(json_put(row, "held", json_boolean(reading.holder.is_held), &lab->error));
        TRY(json_put(row, "path", json_text(reading.columns.items[2]), &lab->error));
    }
    return SPARK_OK;
}

spark_status cmd_snapshot_list(spark_lab *lab, struct spark_request *request)
{
    AUTO(model, model);
    AUTO_STRINGS(problems);
    json_auto_t *rows = json_array();
    struct subject subject;

    TRY(model_load_now(lab, &model));
    TRY(subject_from_options(lab, &model, request->options, false, &subject));
    EACH (server, &model.servers)
        TRY(note_failure(lab, list_on(lab, &model, server, subject.project, rows), &problems));
    TRY(json_give(rows, &request->answer, &lab->error));
    return fail_for(lab, &problems, "the list is not complete: ", "");
}

static spark_status find_holding_server(spark_lab *lab, const struct model *model, const char *id,
                                        int64_t project, const struct server **found)
{
    AUTO_STRINGS(problems);

    EACH (server, &model->servers) {
        json_auto_t *rows = json_array();
        TRY(note_failure(lab, list_on(lab, model, server, project, rows), &problems));
        *found = server;
        EACH_JSON (row, rows)
            if (streq(json_field(row, "id"), id))
                return SPARK_OK;
    }
    TRY(fail_for(lab, &problems, "cannot look for the snapshot: ", ""));
    return lab_fail(lab, UNKNOWN_RECORD, "there is no snapshot %s; see `sparklab snapshot list`",
                    id);
}

/* The journal has it before any file goes. */
static spark_status record_removal(spark_lab *lab, const char *id, int64_t project, int64_t time)
{
    AUTO(project_holder_row, holder);
    char date[DATE_TEXT_SIZE];

    TRY(db_project_holder(lab, project, &holder));

    const char *name = holder.found ? holder.name : id;
    (void)date_format(time * 1000, date);
    if (holder.is_held)
        return lab_fail(
            lab, WRONG_STATE,
            "%s is under a hold, so no snapshot is removed; `sparklab user unhold %s` lifts it",
            name, name);
    if (!lab->asked.dry_run && !lab->asked.yes &&
        !lab_confirm(lab, "Destroy the snapshot of %s from %s for good?", name, date))
        return lab_fail(
            lab, NEEDS_YES,
            "nothing is removed: it would destroy the snapshot of %s from %s for good; --yes agrees to that",
            name, date);
    TRY(change_start(lab));
    return journal_add(lab, "snapshot.remove", name, "%s, of %s", id, date);
}

spark_status cmd_snapshot_remove(spark_lab *lab, struct spark_request *request)
{
    const char *id = request->operands[0];
    AUTO(model, model);
    CLEANUP(snapshot_call_free) struct snapshot_call call = {&model, .what = "remove the snapshot"};
    int64_t project;
    int64_t time;

    if (!snapshot_id_parse(id, &project, &time))
        return lab_fail(lab, BAD_VALUE,
                        "bad snapshot '%.100s': give an id of `sparklab snapshot list`", id);
    if (lab->asked.no_apply)
        return lab_fail(lab, BAD_USAGE, "--no-apply cannot be used: this is work on the server");
    /* Old records may lack a hold. */
    TRY(stale_check(lab));
    TRY(model_load_now(lab, &model));
    TRY(find_holding_server(lab, &model, id, project, &call.server));
    TRY(record_removal(lab, id, project, time));
    if (lab->asked.dry_run)
        return SPARK_OK;
    TRY(commit_step(lab, NULL));
    TRY(strings_add(&call.words, "remove", &lab->error));
    TRY(strings_split(&call.words, id, "-", &lab->error));
    if (snapshot_call_run(lab, &call, NULL) != SPARK_OK)
        effects_add_failure(&request->effects, &lab->error);
    return SPARK_OK;
}

spark_status snapshots_purge(spark_lab *lab, const struct model *model, const struct user *user)
{
    EACH (server, &model->servers) {
        CLEANUP(snapshot_call_free)
        struct snapshot_call call = {model, server, "remove the snapshots",
                                     .is_fine_without = true};
        TRY(strings_add(&call.words, "purge", &lab->error));
        TRY(strings_addf(&call.words, &lab->error, "%" PRId64, user->project_id));
        TRY(snapshot_call_run(lab, &call, NULL));
    }
    return SPARK_OK;
}
