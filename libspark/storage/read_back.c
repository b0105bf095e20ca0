/* Holds a server's own export list against the wanted one. */
#include "base/file.h"
#include "remote/rpc.h"
#include "storage/backend.h"
#include "storage/desired.h"
#include "storage/seal.h"

enum {
    PROBE_TIMEOUT_MS = 5000
};

/* Ganesha lists real paths or pseudo paths, as it is configured. */
static bool is_listing_of(const struct rpc_export *listed, const struct share *share)
{
    return streq(listed->path, share->path) ||
           streq(after_prefix(listed->path, LABEL_ROOT "/"), share->label);
}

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

static bool is_wanted_client(const struct share *share, const char *listed, const char *witness)
{
    int64_t seal;

    EACH (client, &share->clients)
        if (names_address(listed, client->address))
            return true;
    return names_address(listed, witness) || seal_parse(listed, &seal);
}

static bool share_differs(const struct share *share, const rpc_exports *listing,
                          const char *witness, struct buffer *detail)
{
    const struct rpc_export *listed = NULL;

    EACH (candidate, listing)
        if (is_listing_of(candidate, share))
            listed = candidate;
    EACH (client, &share->clients) {
        if (!listed || !lists_client(listed, client->address)) {
            buffer_printf(detail, "it does not export %s to %s", share->path, client->address);
            return true;
        }
    }
    if (!witness || !listed)
        return false;
    EACH (client, &listed->clients) {
        if (!is_wanted_client(share, *client, witness)) {
            buffer_printf(detail, "it exports %s to %.64s as well", share->path, *client);
            return true;
        }
    }
    return false;
}

static bool is_managed(const struct model *model, const struct server *server, const char *path)
{
    const char *rest = after_prefix(path, server->root);

    EACH (export, &model->exports)
        if (export->server == server && streq(export->path, path))
            return true;
    return path_is_within(path, LABEL_ROOT) || path_is_within(path, server->homes) ||
           (rest && path_is_within(rest, "/share"));
}

static bool has_leftover(const struct model *model, const struct server *server,
                         const shares *wanted, const rpc_exports *listing, struct buffer *detail)
{
    EACH (listed, listing) {
        bool expected = !is_managed(model, server, listed->path);
        EACH (share, wanted)
            expected |= is_listing_of(listed, share);
        if (!expected) {
            buffer_printf(detail, "it still exports %.200s", listed->path);
            return true;
        }
    }
    return false;
}

static bool find_seal(const struct rpc_export *listed, int64_t *seal)
{
    EACH (client, &listed->clients)
        if (seal_parse(*client, seal))
            return true;
    return false;
}

static enum server_answer compare_seals(const rpc_exports *listing, const integers *seals,
                                        bool expects_some, struct buffer *detail)
{
    bool has_some = false;
    int64_t seal;

    EACH (listed, listing) {
        if (!find_seal(listed, &seal))
            continue;
        if (!integers_contain(seals, seal)) {
            buffer_printf(detail, "it still has its old rules for %.200s", listed->path);
            return SERVER_DIFFERS;
        }
        has_some = true;
    }
    if (has_some || !expects_some)
        return SERVER_AGREES;
    buffer_add(detail, "its export list shows none of the new rules");
    return SERVER_UNSEALED;
}

enum server_answer server_read_back_withdrawal(const char *address,
                                               const struct withdrawal *withdrawal,
                                               struct buffer *detail)
{
    CLEANUP(rpc_exports_free) rpc_exports listing = {0};
    struct error error;

    if (rpc_mount_exports(address, PROBE_TIMEOUT_MS, &listing, &error) != SPARK_OK) {
        buffer_add(detail, error.message);
        return SERVER_SILENT;
    }
    return compare_seals(&listing, &withdrawal->seals, withdrawal->keeps_exports, detail);
}

spark_status server_read_back(spark_lab *lab, const struct model *model,
                              const struct server *server, const char *address, const char *witness,
                              enum server_answer *answer, struct buffer *detail)
{
    CLEANUP(rpc_exports_free) rpc_exports listing = {0};
    AUTO_SHARES(wanted);
    AUTO_INTEGERS(seals);
    struct error error;
    /* The kernel's list has the site's own rules too; the script has looked for extras. */
    bool is_all_ours = backend_of(server)->mounts_by_label;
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
    *answer = SERVER_DIFFERS;
    EACH (share, &wanted)
        if (share_differs(share, &listing, is_all_ours ? witness : NULL, detail))
            return SPARK_OK;
    if (is_all_ours && has_leftover(model, server, &wanted, &listing, detail))
        return SPARK_OK;
    if (backend_of(server)->seals_exports) {
        TRY(seals_add(&seals, &wanted, &lab->error));
        if (compare_seals(&listing, &seals, wanted.count, detail) != SERVER_AGREES)
            return SPARK_OK;
    }
    *answer = SERVER_AGREES;
    return SPARK_OK;
}
