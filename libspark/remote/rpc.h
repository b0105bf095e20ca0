/* Asks an NFS server itself, through libtirpc over TCP. Every call ends within its timeout. */
#pragma once

#include "base/vector.h"

/* The NULL procedure of NFS version 4, on port 2049. */
spark_status rpc_nfs_null(const char *address, int64_t timeout_ms, struct error *error);

struct rpc_export {
    char *path;
    strings clients; /* as the server spells them; none means everyone */
};

typedef VECTOR(struct rpc_export) rpc_exports;

/* The export list of the MOUNT service. What a server sends is bounded in size. */
spark_status rpc_mount_exports(const char *address, int64_t timeout_ms, rpc_exports *exports,
                               struct error *error);
void rpc_exports_free(rpc_exports *exports);
