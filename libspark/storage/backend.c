#include "storage/backend.h"

const struct backend *backend_of(const struct server *server)
{
    return streq(server->backend, ganesha_backend.name) ? &ganesha_backend : &knfsd_backend;
}
