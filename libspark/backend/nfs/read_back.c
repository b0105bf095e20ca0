/* Holds a server's own export list against the wanted one. */
#include "backend/nfs/backend.h"
#include "plan/server.h"
#include "remote/rpc.h"

enum {
    PROBE_TIMEOUT_MS = 5000
};

/* A single address may come with the longest prefix. */
static bool names_address(const char *listed, const char *address)
{
    const char *rest = after_prefix(listed, address);

    return rest && (!*rest || streq(rest, "/32") || streq(rest, "/128"));
}

static bool lists_client(const struct rpc_export *listed, const char *address)
{
    EACH (client, &listed->clients)
        /* mountd leaves out a host that a wider rule of someone else's covers too. */
        if (names_address(*client, address) || strpbrk(*client, "*@") ||
            (strchr(*client, '/') && !strstr(*client, "/32") && !strstr(*client, "/128")))
            return true;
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

/* The list has the site's own rules too, so it is the script that looks for extras. */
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
    *answer = SERVER_AGREES;
    if (!has_list)
        return SPARK_OK;
    TRY(shares_of_server(model, server, &wanted, &lab->error));
    EACH (share, &wanted) {
        if (share_differs(share, &listing, detail)) {
            *answer = SERVER_DIFFERS;
            break;
        }
    }
    return SPARK_OK;
}
