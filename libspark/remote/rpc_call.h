/*
 * One RPC call over a connection of its own. libtirpc encodes and frames it, but its clients are
 * not used: their timeout restarts with every byte received, and their writes can raise SIGPIPE.
 */
#pragma once

#include <rpc/rpc.h>

#include "base/address.h"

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

MUST_USE spark_status rpc_perform(struct rpc_call *call, struct error *error);
