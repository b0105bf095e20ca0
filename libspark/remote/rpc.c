/* NFS is RFC 7530, MOUNT is appendix I of RFC 1813, and rpcbind is RFC 1833. */
#include "remote/rpc.h"

#include <errno.h>
#include <limits.h>
#include <rpc/rpc.h>

#include "base/date.h"
#include "remote/dial.h"

enum {
    NFS_PORT = 2049,
    NFS_PROGRAM = 100003,
    NFS_VERSION = 4,
    MOUNT_PROGRAM = 100005,
    MOUNT_VERSION = 3,
    MOUNT_EXPORT = 5,
    REPLY_LIMIT = 64 * 1024 * 1024,
    STREAM_BUFFER_SIZE = 64 * 1024,
    TEXT_LIMIT = 4096,
    /* Exports and clients together. Each costs more memory than the bytes that announce it. */
    ENTRY_LIMIT = 4 * 1000 * 1000,
};

/*
 * One RPC call over a connection of its own. libtirpc encodes and frames it, but its clients are
 * not used: their timeout restarts with every byte received, and their writes can raise SIGPIPE.
 */
struct rpc_call {
    const char *service; /* its name, for errors */
    const char *address;
    int port;
    bool privileged;
    int64_t deadline; /* on monotonic_ms() */
    uint32_t program, version, procedure;
    /* Either may be NULL. `peer` is set before they run. */
    bool (*encode)(XDR *stream, struct rpc_call *call);
    bool (*decode)(XDR *stream, struct rpc_call *call);
    void *data;
    char peer[ADDRESS_TEXT_SIZE];
};

struct connection {
    struct dial dial;
    size_t received;
    const char *problem;
};

static void connection_close(struct connection *connection)
{
    dial_close(&connection->dial);
}

/* Whether the event came before the time. */
static bool await(struct pollfd watch, int64_t until)
{
    for (int64_t left; (left = until - monotonic_ms()) > 0;) {
        int ready = poll(&watch, 1, left < INT_MAX ? (int)left : INT_MAX);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready > 0;
    }
    return false;
}

static bool connect_in_time(struct connection *connection)
{
    struct dial *dial = &connection->dial;
    enum dial_state state = dial_step(dial, false, monotonic_ms());

    while (state == DIAL_WAITING && monotonic_ms() < dial->deadline) {
        bool ready =
            await(dial_watch(dial), dial->wake < dial->deadline ? dial->wake : dial->deadline);
        state = dial_step(dial, ready, monotonic_ms());
    }
    if (state != DIAL_CONNECTED)
        connection->problem = state == DIAL_FAILED ? dial->failure : dial_delay(dial);
    return state == DIAL_CONNECTED;
}

static int broken(struct connection *connection, const char *problem)
{
    connection->problem = problem;
    return -1;
}

static int transfer(struct connection *connection, short direction, void *bytes, size_t length)
{
    struct pollfd watch = {.fd = connection->dial.socket, .events = direction};

    while (await(watch, connection->dial.deadline)) {
        ssize_t count = direction == POLLIN ? recv(watch.fd, bytes, length, 0)
                                            : send(watch.fd, bytes, length, MSG_NOSIGNAL);
        if (count > 0)
            return (int)count;
        if (count == 0 || (errno != EAGAIN && errno != EINTR))
            return broken(connection, "the server closed the connection");
    }
    return broken(connection, "no answer in time");
}

static int on_read(void *data, void *bytes, int length)
{
    struct connection *connection = data;

    if (connection->received > REPLY_LIMIT)
        return broken(connection, "the answer is larger than the limit of 64M");

    int count = transfer(connection, POLLIN, bytes, (size_t)length);
    if (count > 0)
        connection->received += (size_t)count;
    return count;
}

static int on_write(void *data, void *bytes, int length)
{
    for (int done = 0, count; done < length; done += count) {
        count = transfer(data, POLLOUT, (char *)bytes + done, (size_t)(length - done));
        if (count < 0)
            return -1;
    }
    return length;
}

static bool send_request(XDR *stream, struct rpc_call *call, uint32_t id)
{
    struct rpc_msg request = {.rm_xid = id, .rm_direction = CALL};

    request.rm_call.cb_rpcvers = RPC_MSG_VERSION;
    request.rm_call.cb_prog = call->program;
    request.rm_call.cb_vers = call->version;
    request.rm_call.cb_proc = call->procedure;
    stream->x_op = XDR_ENCODE;
    return xdr_callmsg(stream, &request) && (!call->encode || call->encode(stream, call)) &&
           xdrrec_endofrecord(stream, TRUE);
}

static bool_t leave_results(XDR *stream, ...)
{
    (void)stream;
    return TRUE;
}

/* Gives what is wrong with the reply, or NULL. */
static const char *read_reply(XDR *stream, struct rpc_call *call, uint32_t id)
{
    char verifier[MAX_AUTH_BYTES];
    struct rpc_msg reply = {0};
    struct rpc_err outcome;

    reply.acpted_rply.ar_verf.oa_base = verifier;
    reply.acpted_rply.ar_results.proc = leave_results;
    stream->x_op = XDR_DECODE;
    if (!xdrrec_skiprecord(stream) || !xdr_replymsg(stream, &reply) || reply.rm_xid != id)
        return "the answer is not RPC";
    _seterr_reply(&reply, &outcome);
    if (outcome.re_status != RPC_SUCCESS)
        return clnt_sperrno(outcome.re_status);
    return !call->decode || call->decode(stream, call) ? NULL
                                                       : "the answer is malformed or too long";
}

static void exchange(struct connection *connection, struct rpc_call *call)
{
    uint32_t id = arc4random();
    XDR stream = {0};

    xdrrec_create(&stream, 0, STREAM_BUFFER_SIZE, connection, on_read, on_write);
    if (!stream.x_ops) {
        connection->problem = "out of memory";
        return;
    }

    const char *problem =
        send_request(&stream, call, id) ? read_reply(&stream, call, id) : "cannot send the request";
    if (!connection->problem)
        connection->problem = problem;
    XDR_DESTROY(&stream);
}

static spark_status rpc_perform(struct rpc_call *call, struct error *error)
{
    CLEANUP(connection_close) struct connection connection = {0};
    char local[ADDRESS_TEXT_SIZE];

    dial_init(&connection.dial, call->address, call->port, call->deadline);
    connection.dial.privileged = call->privileged;
    if (connect_in_time(&connection)) {
        if (dial_addresses(&connection.dial, local, call->peer))
            exchange(&connection, call);
        else
            connection.problem = "the server closed the connection";
    }
    if (connection.problem)
        return fail(error, HOST_FAILED, "%s on %s, port %d: %s", call->service, call->address,
                    call->port, connection.problem);
    return SPARK_OK;
}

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
        if (!export || !decode_text(stream, text) || !(export->path = strdup(text)) ||
            !decode_clients(stream, &entries, &export->clients))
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
