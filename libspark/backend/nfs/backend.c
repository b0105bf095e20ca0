#include "backend/nfs/backend.h"

#include "store/counters.h"
#include "store/db.h"

const struct backend *backend_of(const struct server *server)
{
    if (streq(server->backend, "custom"))
        return custom_backend_of(server);
    return streq(server->backend, ganesha_backend.name) ? &ganesha_backend : &knfsd_backend;
}

spark_status share_number(spark_lab *lab, const struct server *server, const struct share *share,
                          int64_t *id)
{
    TRY(db_integer(lab, id,
                   "SELECT number FROM ganesha_ids WHERE server_id = ?"
                   " AND pseudo_path = '" LABEL_ROOT "/' || ? AND path = ?",
                   server->host.id, share->label, share->path));
    if (*id)
        return SPARK_OK;
    /* A plan may show an export that the records do not have yet. */
    if (!change_is_open(lab))
        return lab->asked.dry_run ? SPARK_OK
                                  : lab_fail(lab, SPARK_FAILED,
                                             "the records have no export id for %s", share->path);
    TRY(allocate_ganesha_id(lab, id));
    return db_run(lab, "INSERT INTO ganesha_ids VALUES (?, '" LABEL_ROOT "/' || ?, ?, ?)",
                  server->host.id, share->label, share->path, *id);
}
