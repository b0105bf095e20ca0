#include "apply/usage.h"

#include "apply/host_task.h"
#include "base/text.h"
#include "store/quotas.h"
#include "store/wanted.sql.h"

#define USE_MARK "sparklab:use "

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

static bool read_space(const struct reply *reply, struct capacity *capacity)
{
    int64_t numbers[2];

    if (!parse_reported_numbers(reply_fact(reply, "space"), numbers, ARRAY_SIZE(numbers)) ||
        !numbers[0] || numbers[1] > numbers[0])
        return false;
    capacity->size_bytes = numbers[0];
    capacity->free_bytes = numbers[1];
    return true;
}

spark_status record_space(spark_lab *lab, int64_t server_id, const struct reply *reply)
{
    struct capacity space;

    if (!read_space(reply, &space))
        return SPARK_OK;
    return db_server_set_space(lab, server_id, space.size_bytes, space.free_bytes);
}

static int64_t project_of(const struct usage *folder)
{
    return folder->user ? folder->user->project_id : folder->export->project_id;
}

static int compare_folders(const void *a, const void *b)
{
    return (project_of(a) > project_of(b)) - (project_of(a) < project_of(b));
}

/* These lines bypass the reply, whose lists are shorter than a large lab's. */
static void take_use(const struct host_task *task, struct usage_report *report)
{
    for (const char *at = buffer_text(&task->job.out); (at = strstr(at, USE_MARK));) {
        char line[80] = "";
        int64_t numbers[3];
        at += strlen(USE_MARK);
        memcpy(line, at, strnlen(at, sizeof(line) - 1));
        line[strcspn(line, "\n")] = '\0';
        if (!parse_reported_numbers(line, numbers, ARRAY_SIZE(numbers)) ||
            numbers[1] > INT64_MAX / 1024)
            continue;

        const struct usage key = {.user = &(struct user){.project_id = numbers[0]}};
        struct usage *folder = bsearch(&key, report->folders.items, report->folders.count,
                                       sizeof(key), compare_folders);
        if (folder && &folder->server->host == task->host) {
            folder->measured = true;
            folder->used_bytes = numbers[1] * 1024;
            folder->used_files = numbers[2];
        }
    }
}

static spark_status take_answer(spark_lab *lab, const struct host_task *task,
                                struct usage_report *report)
{
    struct capacity capacity = {.server = (const struct server *)task->host};

    capacity.measured = read_space(&task->reply, &capacity);
    EACH (folder, &report->folders) {
        if (folder->server != capacity.server)
            continue;
        capacity.unlimited += !folder->limit_bytes;
        if (__builtin_add_overflow(capacity.promised_bytes, folder->limit_bytes,
                                   &capacity.promised_bytes))
            capacity.promised_bytes = INT64_MAX;
    }
    if (report->folders.count)
        take_use(task, report);
    EACH (note, &task->reply.notes)
        lab_warn(lab, "%s: %s", task->host->name, *note);
    if (task->failure)
        lab_warn(lab, "%s: %s", task->host->name, buffer_text(&task->detail));
    return vector_add(&report->servers, &lab->error, capacity);
}

spark_status usage_measure(spark_lab *lab, const struct model *model, struct usage_report *report)
{
    AUTO_HOST_TASKS(list);

    TRY(limits_load(lab, model, &report->folders));
    EACH (server, &model->servers) {
        struct script *script;
        TRY(host_tasks_add(lab, &list, &server->host, "host/common.sh", &script));
        limits_describe(script, server, &report->folders);
        buffer_add(&script->text, "report_use\n");
    }
    if (report->folders.count)
        qsort(report->folders.items, report->folders.count, sizeof(struct usage), compare_folders);
    TRY(host_tasks_run(lab, NULL, &list));
    EACH (task, &list)
        TRY(take_answer(lab, task, report));
    return SPARK_OK;
}
