#include "backend/nfs/backend.h"

#include "policy/realm.h"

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

bool server_checks_subtree(const struct model *model, const struct server *server)
{
    return backend_of(server)->checks_subtree &&
           (server->has_own_realm || !server_asks_for_tickets(model, server));
}

struct nfs_server want_nfs_server(struct wanted *wanted, const struct model *model,
                                  const struct server *server)
{
    const struct backend *backend = backend_of(server);
    struct nfs_server nfs = {backend, .exports_file = wanted_text(wanted, backend->exports_file)};
    AUTO_BUFFER(text);

    backend->want(wanted, &nfs, model, server);
    WANTED_TRY(wanted, backend->render(&nfs, &(shares){0}, &text, wanted->error));
    nfs.no_exports = wanted_buffer(wanted, &text);
    return nfs;
}

spark_status render_exports(const struct settings *settings, const struct model *model,
                            const struct server *server, struct volumes volumes, const shares *list,
                            struct buffer *out, struct error *error)
{
    CLEANUP(wanted_free) struct wanted wanted = {.settings = settings, .error = error};
    struct nfs_server nfs = want_nfs_server(&wanted, model, server);

    TRY(wanted.status);
    nfs.volumes = volumes;
    return nfs.backend->render(&nfs, list, out, error);
}

struct load {
    struct rules_file new, old;
};

static void vet(struct plan *plan, const char *staged, const void *data)
{
    const struct nfs_server *nfs = ((const struct load *)data)->new.nfs;

    if (nfs->backend->vet)
        nfs->backend->vet(plan, nfs, staged);
}

static void activate(struct plan *plan, const void *data)
{
    const struct load *load = data;

    load->new.nfs->backend->reload(plan, plan->is_in_fallback ? &load->old : &load->new);
}

bool plan_load_rules(struct plan *plan, const struct nfs_server *nfs, const char *text,
                     enum loading loading)
{
    bool withdraws = loading == LOAD_WITHDRAWAL;
    /* The judges of its steps outlive this call. */
    struct load *load = plan_allocate(plan, 1, sizeof(*load));
    const struct activation activation = {
        vet, activate, load, withdraws ? nfs->backend->keeps_withdrawal : loading == LOAD_REMOVAL};

    if (!load)
        return false;
    load->new = (struct rules_file){nfs, text ? text : "", withdraws};
    load->old = (struct rules_file){nfs, planned_file(plan, nfs->exports_file).text, withdraws};
    return plan_file(plan, (struct wanted_file){.path = nfs->exports_file, .text = text},
                     &activation);
}
