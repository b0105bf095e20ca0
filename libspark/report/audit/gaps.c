#include "report/audit/gaps.h"

#include "jobs/audit/trail.h"

/* Those that a host reported, or a collection found. */
static spark_status add_recorded(spark_lab *lab, const struct filter *filter)
{
    return db_run(lab,
                  "INSERT INTO gaps SELECT id, time, until, source, host, node, NULL, detail"
                  " FROM events INDEXED BY gaps_by_end WHERE until IS NOT NULL AND until >= ?",
                  filter->since);
}

/* These close by themselves, if the host's logs still reach back once it is collected. */
static spark_status add_uncollected(spark_lab *lab)
{
    return db_run(
        lab,
        "INSERT INTO gaps SELECT NULL, coalesce(covered, enrolled_at), coalesce(removed_at, now()),"
        " kind || '-' || column1, name, iif(kind = 'node', name, NULL), NULL,"
        " CASE WHEN removed_at THEN 'removed without a last collection'"
        " WHEN trouble_text IS NOT NULL THEN 'not collected: ' || trouble_text"
        " WHEN covered THEN 'not collected since' ELSE 'never collected' END"
        " FROM (SELECT h.id, kind, name, enrolled_at, removed_at, column1, covered,"
        " c.trouble AS trouble_text FROM hosts h, (VALUES ('log'), ('trace'), ('ganesha'))"
        " LEFT JOIN cursors c ON host_id = h.id AND feed = column1) h"
        " WHERE enrolled_at AND (removed_at OR covered IS NULL OR trouble_text IS NOT NULL"
        " OR covered < now() - ? * 60000) AND (column1 = 'log' OR column1 = 'ganesha' AND trouble_text IS NOT NULL"
        " OR column1 = 'trace' AND EXISTS (SELECT 1 FROM exports e"
        " JOIN servers s ON s.id = server_id JOIN export_spans p ON export_id = e.id"
        " WHERE s.id = h.id AND backend = 'knfsd' AND p.audited AND ifnull(covered, 0) <"
        " min(ifnull(valid_to, now() + 1), ifnull(e.removed_at, now() + 1))))",
        setting_number(lab->settings, "audit.overdue_minutes"));
}

/* An export that was not audited is a gap only for someone who asks about it. */
static spark_status add_untraced(spark_lab *lab, const struct filter *filter)
{
    TRY(db_run(lab,
               "INSERT INTO gaps SELECT NULL, valid_from, coalesce(valid_to, e.removed_at, now()),"
               " 'server-trace', h.name, NULL, e.name, iif(p.audited,"
               " 'file access is not recorded: a ' || backend || ' server cannot be traced',"
               " 'file access is not recorded: the export is not audited')"
               " FROM exports e JOIN export_spans p ON export_id = e.id"
               " LEFT JOIN servers s ON s.id = server_id LEFT JOIN hosts h ON h.id = server_id"
               " WHERE iif(p.audited, backend != 'knfsd', e.id IN " EXPORTS_NAMED("?") ")",
               buffer_text(&filter->export)));
    /* The tracer starts only when the server takes the change. */
    TRY(db_run(
        lab,
        "INSERT INTO gaps SELECT NULL, valid_from, ifnull(began, now()), 'server-trace', host,"
        " NULL, name, 'the server had not started to trace it' FROM (SELECT valid_from, e.name,"
        " h.name AS host, (SELECT min(time) FROM enforcements n WHERE n.server_id = s.id"
        " AND clock >= valid_from) AS began FROM exports e JOIN export_spans p ON export_id = e.id"
        " JOIN servers s ON s.id = e.server_id JOIN hosts h ON h.id = s.id"
        " WHERE p.audited AND backend = 'knfsd')"));
    return db_run(
        lab,
        "INSERT INTO gaps SELECT NULL, min(valid_from), now(), 'server-trace', NULL, NULL,"
        " NULL, 'file access is not recorded: homes are not traced'"
        " FROM user_states WHERE user_id = ? GROUP BY user_id",
        filter->home_of);
}

static spark_status add_unlogged_mounts(spark_lab *lab, const struct filter *filter)
{
    if (!filter->action || !action_is_among(filter->action, MOUNT_ACTIONS))
        return SPARK_OK;
    return db_run(
        lab, "INSERT INTO gaps SELECT NULL, enrolled_at, ifnull(removed_at, now()), 'server-log',"
             " name, NULL, NULL, iif(backend = 'ganesha',"
             " 'Ganesha logs no mounts, and refusals only with EXPORT = INFO in its LOG block',"
             " 'the mounts of a custom server are not recorded')"
             " FROM hosts JOIN servers USING (id) WHERE backend != 'knfsd' AND enrolled_at");
}

/* Only the last pruning matters, since each takes everything before its day. */
static spark_status add_pruned(spark_lab *lab)
{
    return db_run(
        lab, "INSERT INTO gaps SELECT NULL, min(cutoff, (SELECT min(time) FROM journal)), cutoff,"
             " 'retention', NULL, NULL, NULL, 'earlier events were pruned, except under a hold'"
             " FROM (SELECT 1000 * max(" PRUNED_UNTIL ")"
             " AS cutoff FROM journal j WHERE seq IN (SELECT seq FROM pruned)) WHERE cutoff");
}

static bool could_be(const struct filter *filter, const char *actions)
{
    return !filter->action || streq(filter->action, "gap") ||
           action_is_among(filter->action, actions);
}

static spark_status drop_irrelevant(spark_lab *lab, const struct filter *filter)
{
    bool is_about_files = filter->has_path || filter->names_export;
    bool logins = could_be(filter, LOGIN_ACTIONS) && !is_about_files;
    bool mounts = could_be(filter, MOUNT_ACTIONS) && !filter->user;

    TRY(db_run(lab, "DELETE FROM gaps WHERE until < ? OR time >= ?", filter->since, filter->until));
    TRY(db_run(lab,
               "DELETE FROM gaps WHERE NOT CASE WHEN source = 'retention' THEN true"
               " WHEN source = 'server-trace' THEN ?1 WHEN source GLOB 'node-*'"
               " THEN ?2 AND node = ifnull(?4, node) COLLATE NOCASE"
               " ELSE ?3 OR ?2 AND host = ifnull(?4, host) COLLATE NOCASE END",
               could_be(filter, FILE_ACTIONS), logins, mounts, filter->host));
    return db_run(lab,
                  "DELETE FROM gaps WHERE ?1 != '' AND NOT EXISTS (SELECT 1 FROM exports e"
                  " LEFT JOIN hosts h ON h.id = server_id WHERE e.name = ifnull(export, e.name)"
                  " AND (host IS NULL OR h.name = host) AND e.id IN " EXPORTS_NAMED("?1") ")",
                  buffer_text(&filter->export));
}

spark_status gaps_find(spark_lab *lab, const struct filter *filter)
{
    TRY(sql_script(lab,
                   "CREATE TEMP TABLE IF NOT EXISTS gaps"
                   " (id, time, until, source, host, node, export, detail); DELETE FROM gaps"));
    TRY(add_recorded(lab, filter));
    TRY(add_uncollected(lab));
    TRY(add_untraced(lab, filter));
    TRY(add_unlogged_mounts(lab, filter));
    TRY(add_pruned(lab));
    return drop_irrelevant(lab, filter);
}
