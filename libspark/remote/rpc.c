/* NFS is RFC 7530, MOUNT is appendix I of RFC 1813, and rpcbind is RFC 1833. */
#include "remote/rpc.h"

#include "base/date.h"
#include "remote/rpc_call.h"

enum {
    NFS_PORT = 2049,
    NFS_PROGRAM = 100003,
    NFS_VERSION = 4,
    MOUNT_PROGRAM = 100005,
    MOUNT_VERSION = 3,
    MOUNT_EXPORT = 5,
    TEXT_LIMIT = 4096,
    /* Exports and clients together. Each costs more memory than the bytes that announce it. */
    ENTRY_LIMIT = 4 * 1000 * 1000,
};

spark_status rpc_nfs_null(const char *address, int64_t timeout_ms, struct error *error)
{
    struct rpc_call call = {
        .service = "NFS version 4",
        .address = address,
        .port = NFS_PORT,
        .deadline = monotonic_ms() + timeout_ms,
        .program = NFS_PROGRAM,
        .version = NFS_VERSION,
        .procedure = NULLPROC,
    };

    return rpc_perform(&call, error);
}

static bool decode_text(XDR *stream, char text[TEXT_LIMIT + 1])
{
    u_int length;

    if (!xdr_u_int(stream, &length) || length > TEXT_LIMIT || !xdr_opaque(stream, text, length))
        return false;
    text[length] = '\0';
    return strlen(text) == length;
}

static bool encode_mount_query(XDR *stream, struct rpc_call *call)
{
    struct rpcb query = {
        .r_prog = MOUNT_PROGRAM,
        .r_vers = MOUNT_VERSION,
        .r_netid = strchr(call->peer, ':') ? "tcp6" : "tcp",
        .r_addr = "",
        .r_owner = "",
    };

    return xdr_rpcb(stream, &query);
}

/* Cuts ".NUMBER" off the end. -1 when that is not a byte's value. */
static int cut_byte(char *text)
{
    char *dot = strrchr(text, '.');
    char *end = NULL;
    long value = dot ? strtol(dot + 1, &end, 10) : -1;

    if (value < 0 || value > UINT8_MAX || end == dot + 1 || *end)
        return -1;
    *dot = '\0';
    return (int)value;
}

/* The answer is "ADDRESS.HIGH.LOW", or empty. Only the port is taken from it. */
static bool decode_port(XDR *stream, struct rpc_call *call)
{
    char text[TEXT_LIMIT + 1];

    if (!decode_text(stream, text))
        return false;
    if (!*text)
        return true;

    int low = cut_byte(text);
    int high = cut_byte(text);
    *(int *)call->data = high * 256 + low;
    return low >= 0 && high >= 0;
}

/* In a linked list, a flag comes before each entry and at the end. */
static bool decode_flag(XDR *stream, size_t *entries, bool_t *more)
{
    return xdr_bool(stream, more) && (!*more || ++*entries <= ENTRY_LIMIT);
}

static bool decode_clients(XDR *stream, size_t *entries, strings *clients)
{
    char text[TEXT_LIMIT + 1];
    struct error ignored;
    bool_t more;

    while (decode_flag(stream, entries, &more)) {
        if (!more)
            return true;
        if (!decode_text(stream, text) || strings_add(clients, text, &ignored) != SPARK_OK)
            return false;
    }
    return false;
}

static bool decode_exports(XDR *stream, struct rpc_call *call)
{
    rpc_exports *exports = call->data;
    char text[TEXT_LIMIT + 1];
    size_t entries = 0;
    bool_t more;

    while (decode_flag(stream, &entries, &more)) {
        if (!more)
            return true;

        struct rpc_export *export = vector_push(exports);
        if (!export || !decode_text(stream, text))
            return false;
        export->path = strdup(text);
        if (!export->path || !decode_clients(stream, &entries, &export->clients))
            return false;
    }
    return false;
}

spark_status rpc_mount_exports(const char *address, int64_t timeout_ms, rpc_exports *exports,
                               struct error *error)
{
    int port = 0;
    struct rpc_call query = {
        .service = "rpcbind",
        .address = address,
        .port = PMAPPORT,
        .deadline = monotonic_ms() + timeout_ms,
        .program = RPCBPROG,
        .version = RPCBVERS,
        .procedure = RPCBPROC_GETADDR,
        .encode = encode_mount_query,
        .decode = decode_port,
        .data = &port,
    };

    TRY(rpc_perform(&query, error));
    if (!port)
        return fail(error, HOST_FAILED,
                    "%s has no MOUNT service: its NFS server is stopped or serves only version 4",
                    address);

    struct rpc_call list = {
        .service = "MOUNT",
        .address = query.peer,
        .port = port,
        .privileged = geteuid() == 0,
        .deadline = query.deadline,
        .program = MOUNT_PROGRAM,
        .version = MOUNT_VERSION,
        .procedure = MOUNT_EXPORT,
        .decode = decode_exports,
        .data = exports,
    };
    spark_status status = rpc_perform(&list, error);
    if (status != SPARK_OK)
        rpc_exports_free(exports);
    return status;
}

void rpc_exports_free(rpc_exports *exports)
{
    EACH (export, exports) {
        free(export->path);
        strings_free(&export->clients);
    }
    free(exports->items);
    *exports = (rpc_exports){0};
}
