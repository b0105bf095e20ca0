#include "apply/usage.h"

#include "apply/execution.h"
#include "base/text.h"
#include "plan/folders.h"
#include "store/quotas.h"
#include "store/wanted.sql.h"

/* What one server is asked, and its answer. */
struct question {
    struct capacity capacity;
    struct quotas quotas;
    struct quota_use *uses;
};

void usage_report_free(struct usage_report *report)
{
    free(report->folders.items);
    free(report->servers.items);
}

spark_status limits_load(spark_lab *lab, const struct model *model, usages *folders)
{
    AUTO(rows, rows);
    struct folder_limit_row row;
    int64_t fallback;

    TRY(quota_default(lab, &fallback));
    TRY(db_folder_limits(lab, fallback, setting_number(lab->settings, "quota.default_files"),
                         &rows));
    while (folder_limit_row_next(&rows, &row)) {
        const struct user *user = model_find(&model->users, row.user_id);
        const struct export *export = model_find(&model->exports, row.export_id);
        const struct server *server = user ? user->server : export ? export->server : NULL;
        if (!server || (user && is_one_of(user->state, "archived|purged")))
            continue;
        TRY(vector_add(folders, &lab->error,
                       (struct usage){user, export, server, .limit_bytes = row.bytes,
                                      .limit_files = row.files}));
    }
    return rows.status;
}

static void ask_for_use(struct plan *plan, void *data)
{
    struct question *question = data;
    struct capacity *capacity = &question->capacity;

    (void)plan_group(plan, "quotas", NULL);
    memset(question->uses, 0, question->quotas.count * sizeof(*question->uses));
    fact_space(plan, filesystem_of_server(capacity->server), capacity->server->homes,
               &capacity->size_bytes, &capacity->free_bytes);
    if (question->quotas.count)
        filesystem_of_server(capacity->server)->measure(plan, question->quotas, question->uses);
}

static spark_status take_answer(spark_lab *lab, const struct execution *execution,
                                struct usage_report *report)
{
    const struct question *question = execution->talk.plan.data;
    struct capacity capacity = question->capacity;
    size_t position = 0;

    capacity.measured = capacity.size_bytes;
    EACH (folder, &report->folders) {
        if (folder->server != capacity.server)
            continue;
        capacity.unlimited += !folder->limit_bytes;
        if (__builtin_add_overflow(capacity.promised_bytes, folder->limit_bytes,
                                   &capacity.promised_bytes))
            capacity.promised_bytes = INT64_MAX;
        if (position == question->quotas.count)
            continue;

        const struct quota_use *use = &question->uses[position++];
        folder->measured = use->is_measured;
        folder->used_bytes = use->bytes;
        folder->used_files = use->files;
    }
    EACH (note, &execution->talk.plan.log.notes)
        lab_warn(lab, "%s: %s", execution->host->name, *note);
    if (execution->failure)
        lab_warn(lab, "%s: %s", execution->host->name, buffer_text(&execution->detail));
    return vector_add(&report->servers, &lab->error, capacity);
}

static int64_t project_of(const struct usage *folder)
{
    return folder->user ? folder->user->project_id : folder->export->project_id;
}

static int compare_folders(const void *a, const void *b)
{
    return (project_of(a) > project_of(b)) - (project_of(a) < project_of(b));
}

spark_status usage_measure(spark_lab *lab, const struct model *model, struct usage_report *report)
{
    CLEANUP(wanted_free) struct wanted memory = WANTED_FOR(lab);
    AUTO_EXECUTIONS(list);

    TRY(limits_load(lab, model, &report->folders));
    if (report->folders.count)
        qsort(report->folders.items, report->folders.count, sizeof(struct usage), compare_folders);
    EACH (server, &model->servers) {
        struct question *question = wanted_allocate(&memory, 1, sizeof(*question));
        struct quotas quotas = want_quotas(&memory, server, &report->folders);
        struct quota_use *uses = wanted_allocate(&memory, quotas.count, sizeof(*uses));
        TRY(memory.status);
        *question = (struct question){{.server = server}, quotas, uses};
        TRY(executions_add(lab, &list, &server->host, ask_for_use, question, NULL));
    }
    TRY(executions_run(lab, NULL, &list));
    EACH (execution, &list)
        TRY(take_answer(lab, *execution, report));
    return SPARK_OK;
}
