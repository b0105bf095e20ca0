#include "apply/exports.h"

#include "apply/model.h"
#include "backend/nfs/backend.h"
#include "remote/rpc.h"
#include "store/counters.h"
#include "store/wanted.sql.h"

enum {
    PROBE_TIMEOUT_MS = 5000
};

static spark_status find_id(spark_lab *lab, int64_t server_id, struct share *share)
{
    AUTO_BUFFER(pseudo);

    buffer_printf(&pseudo, LABEL_ROOT "/%s", share->label);
    TRY(buffer_check(&pseudo, &lab->error));
    return db_share_id(lab, server_id, pseudo.data, share->path, &share->id);
}

static spark_status provide_id(spark_lab *lab, int64_t server_id, struct share *share)
{
    AUTO_BUFFER(pseudo);

    TRY(find_id(lab, server_id, share));
    /* A plan may show an export that the records do not have yet. */
    if (share->id || (lab->asked.dry_run && !change_is_open(lab)))
        return SPARK_OK;
    if (!change_is_open(lab))
        return lab_fail(lab, DATABASE_ERROR, "the records have no export id for %s", share->path);
    buffer_printf(&pseudo, LABEL_ROOT "/%s", share->label);
    TRY(buffer_check(&pseudo, &lab->error));
    TRY(allocate_ganesha_id(lab, &share->id));
    return db_share_id_add(lab, server_id, pseudo.data, share->path, share->id);
}

spark_status shares_with_ids(spark_lab *lab, const struct model *model, const struct server *server,
                             shares *list)
{
    TRY(shares_of_server(model, server, list, &lab->error));
    if (backend_of(server)->needs_ids)
        EACH (share, list)
            TRY(provide_id(lab, server->host.id, share));
    return SPARK_OK;
}

spark_status recall_former_rules(spark_lab *lab, const struct server *server,
                                 struct wanted_server *wanted)
{
    AUTO(model, past);
    AUTO_SHARES(list);
    int64_t clock = 0;

    if (!backend_of(server)->read_rules && host_is_pending(&server->host))
        TRY(db_server_applied_clock(lab, server->host.id, &clock));
    if (clock)
        TRY(model_load(lab, clock, &past));

    const struct server *then = model_find(&past.servers, server->host.id);
    if (!then)
        return SPARK_OK;
    TRY(shares_of_server(&past, then, &list, &lab->error));
    EACH (share, &list)
        TRY(find_id(lab, server->host.id, share));
    return recall_rules(&wanted->state, &wanted->rules, &list);
}

spark_status record_wrong_folders(spark_lab *lab, int64_t server_id,
                                  const struct findings *findings)
{
    if (!findings->has_checked_folders)
        return SPARK_OK;
    TRY(db_wrong_folders_clear(lab, server_id));
    EACH (path, &findings->wrong_folders)
        TRY(db_wrong_folder_add(lab, server_id, *path));
    return SPARK_OK;
}

static bool lists_client(const struct rpc_export *listed, const char *address)
{
    EACH (client, &listed->clients) {
        /* A single address may come with the longest prefix. */
        const char *rest = after_prefix(*client, address);
        if (rest && (!*rest || streq(rest, "/32") || streq(rest, "/128")))
            return true;
        /* mountd leaves out a host that a wider rule of someone else's covers too. */
        if (strpbrk(*client, "*@") ||
            (strchr(*client, '/') && !strstr(*client, "/32") && !strstr(*client, "/128")))
            return true;
    }
    return !listed->clients.count;
}

static bool share_differs(const struct share *share, const rpc_exports *listing,
                          struct buffer *detail)
{
    const struct rpc_export *listed = NULL;

    EACH (candidate, listing)
        if (streq(candidate->path, share->path))
            listed = candidate;
    EACH (client, &share->clients) {
        if (!listed || !lists_client(listed, client->address)) {
            buffer_printf(detail, "it does not export %s to %s", share->path, client->address);
            return true;
        }
    }
    return false;
}

/* The list has the site's own rules too, so it is the planner that looks for extras. */
spark_status server_read_back(spark_lab *lab, const struct model *model,
                              const struct server *server, const char *address,
                              enum server_answer *answer, struct buffer *detail)
{
    CLEANUP(rpc_exports_free) rpc_exports listing = {0};
    AUTO_SHARES(wanted);
    struct error error;
    bool has_list = backend_of(server)->lists_exports;

    if (rpc_nfs_null(address, PROBE_TIMEOUT_MS, &error) != SPARK_OK ||
        (has_list && rpc_mount_exports(address, PROBE_TIMEOUT_MS, &listing, &error) != SPARK_OK)) {
        buffer_add(detail, error.message);
        *answer = SERVER_SILENT;
        return SPARK_OK;
    }
    if (has_list)
        TRY(shares_of_server(model, server, &wanted, &lab->error));
    *answer = SERVER_AGREES;
    EACH (share, &wanted)
        if (*answer == SERVER_AGREES && share_differs(share, &listing, detail))
            *answer = SERVER_DIFFERS;
    return SPARK_OK;
}
