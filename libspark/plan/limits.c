#include "plan/limits.h"

#include <inttypes.h>

#include "store/db.h"
#include "store/quotas.h"

spark_status limits_load(spark_lab *lab, const struct model *model, const struct server *server,
                         struct usage_report *report)
{
    AUTO(rows, rows);
    int64_t fallback;

    TRY(quota_default(lab, &fallback));
    TRY(db_query(
        lab, &rows,
        "SELECT id, 0, " HOME_LIMIT("bytes", "?2") ", " HOME_LIMIT(
            "files",
            "?3") " FROM users JOIN home_quotas ON user_id = id WHERE server_id = ?1"
                  " UNION ALL SELECT 0, id, bytes, files FROM exports JOIN export_quotas ON export_id = id WHERE server_id = ?1",
        server->host.id, fallback, setting_number(lab->settings, "quota.default_files")));
    while (rows_next(&rows)) {
        struct usage folder = {
            .user = model_find(&model->users, rows_integer(&rows, 0)),
            .export = model_find(&model->exports, rows_integer(&rows, 1)),
            .server = server,
            .limit_bytes = rows_integer(&rows, 2),
            .limit_files = rows_integer(&rows, 3),
        };
        if (!folder.export && (!folder.user || streq(folder.user->state, "archived") ||
                               streq(folder.user->state, "purged")))
            continue;
        struct usage *slot = vector_push(&report->folders);
        if (!slot)
            return fail_memory(&lab->error);
        *slot = folder;
    }
    return rows.status;
}

void limits_describe(struct script *script, const struct server *server,
                     const struct usage_report *report)
{
    AUTO_BUFFER(lines);

    EACH (folder, &report->folders) {
        if (folder->server != server || !streq(server->quota_backend, "xfs"))
            continue;
        if (folder->user)
            buffer_printf(&lines, "home\t%s/%s\t%" PRId64, server->homes, folder->user->login,
                          folder->user->project_id);
        else
            buffer_printf(&lines, "export\t%s\t%" PRId64, folder->export->path,
                          folder->export->project_id);
        buffer_printf(&lines, "\t%" PRId64 "\t%" PRId64 "\n",
                      folder->limit_bytes / 1024 + (folder->limit_bytes % 1024 != 0),
                      folder->limit_files);
    }
    script_include(script, "server/space.sh");
    script_set_template(script, "watchdog_program", "server/watchdog.pl", NULL);
    script_set(script, "homes", server->homes);
    script_set_buffer(script, "quotas", &lines);
    if (lines.length) {
        script_set_template(script, "tagging_program", "server/tagging.pl", NULL);
        script_set_template(script, "quotas_program", "server/quotas.pl", NULL);
    }
}

bool reply_space(const struct reply *reply, int64_t *size_bytes, int64_t *free_bytes)
{
    int64_t numbers[2];

    if (!parse_reported_numbers(reply_fact(reply, "space"), numbers, ARRAY_SIZE(numbers)) ||
        !numbers[0] || numbers[1] > numbers[0])
        return false;
    *size_bytes = numbers[0];
    *free_bytes = numbers[1];
    return true;
}

spark_status record_space(spark_lab *lab, int64_t server_id, const struct reply *reply)
{
    int64_t size_bytes;
    int64_t free_bytes;

    if (!reply_space(reply, &size_bytes, &free_bytes))
        return SPARK_OK;
    return db_run(lab, "UPDATE servers SET size_bytes = ?, free_bytes = ? WHERE id = ?", size_bytes,
                  free_bytes, server_id);
}
