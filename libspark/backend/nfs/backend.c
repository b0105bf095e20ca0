#include "backend/nfs/backend.h"

const struct backend *backend_named(const char *name)
{
    static const struct backend *const known[] = {&knfsd_backend, &ganesha_backend,
                                                  &custom_backend};

    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (streq(name, known[i]->name))
            return known[i];
    return known[0];
}

const struct backend *backend_of(const struct server *server)
{
    const struct backend *backend = backend_named(server->backend);

    return backend->variant_for ? backend->variant_for(server) : backend;
}
