#include "remote/rpc_call.h"

#include <errno.h>
#include <limits.h>

#include "base/date.h"
#include "remote/dial.h"

enum {
    REPLY_LIMIT = 64 * 1024 * 1024,
    STREAM_BUFFER_SIZE = 64 * 1024,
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
    struct rpc_err verdict;

    reply.acpted_rply.ar_verf.oa_base = verifier;
    reply.acpted_rply.ar_results.proc = leave_results;
    stream->x_op = XDR_DECODE;
    if (!xdrrec_skiprecord(stream) || !xdr_replymsg(stream, &reply) || reply.rm_xid != id)
        return "the answer is not RPC";
    _seterr_reply(&reply, &verdict);
    if (verdict.re_status != RPC_SUCCESS)
        return clnt_sperrno(verdict.re_status);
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

spark_status rpc_perform(struct rpc_call *call, struct error *error)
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
