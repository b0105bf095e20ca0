#include "store/exports.h"

#include "base/file.h"
#include "store/counters.h"
#include "store/facts.h"
#include "store/hosts.sql.h"

static bool overlap(const char *a, const char *b)
{
    return b && (path_is_within(a, b) || path_is_within(b, a));
}

/* Whoever may enter a folder reaches all that lies under it, so no two may lie in each other. */
static spark_status refuse_nesting(spark_lab *lab, int64_t server_id,
                                   const struct server_setup_row *server, const char *path)
{
    AUTO(export_place_rows, others);

    TRY(db_exports_on_server(lab, server_id, &others));
    EACH (other, &others)
        if (overlap(path, other->path))
            return lab_fail(lab, ALREADY_TAKEN, "bad folder '%s': it overlaps the export %s at %s",
                            path, other->name, other->path);
    if (overlap(path, server->homes))
        return lab_fail(lab, ALREADY_TAKEN, "bad folder '%s': it overlaps the homes at %s", path,
                        server->homes);
    if (streq(path, server->share))
        return lab_fail(lab, ALREADY_TAKEN,
                        "bad folder '%s': it overlaps the lab's own exports at %s", path, path);
    return SPARK_OK;
}

spark_status export_create(spark_lab *lab, const char *name, const char *kind, int64_t server_id,
                           const char *path, bool adopted, int64_t *id)
{
    AUTO(server_setup_row, server);
    AUTO_BUFFER(own_path);
    int64_t reader_gid;
    int64_t writer_gid;
    int64_t project;

    TRY(db_server_setup(lab, server_id, &server));
    if (server.found)
        buffer_printf(&own_path, "%s/%s", server.share, name);
    TRY(buffer_check(&own_path, &lab->error));
    path = is_blank(path) ? buffer_text(&own_path) : path;
    if (*path)
        TRY(refuse_nesting(lab, server_id, &server, path));
    /* The files in a folder that was exported before carry that export's groups and project. */
    TRY(db_export_revive(lab, name, kind, server_id, path, id));
    if (!*id) {
        TRY(allocate_unix_id(lab, &reader_gid));
        TRY(allocate_unix_id(lab, &writer_gid));
        TRY(allocate_project_id(lab, &project));
        TRY(db_export_insert(lab, name, kind, server_id, path, adopted, reader_gid, writer_gid,
                             project, id));
    }
    return journal_add(lab, "export.add", name, "%s%s%s", kind, *path ? " at " : "", path);
}

spark_status export_retire(spark_lab *lab, int64_t id)
{
    TRY(db_grants_close(lab, id, 0, 0));
    return db_export_mark_removed(lab, id);
}

spark_status record_set_security(spark_lab *lab, const struct record *record, const char *security)
{
    TRY(db_security_keep(lab, record->table, record->id, security));
    return record_set(lab, record, "security", security);
}
