/* Whether the lab's own realm works on a host. */
#include "policy/realm.h"
#include "plan/health/facts.h"
#include "plan/node.h"
#include "policy/access.h"

/* The mount ends with the namespace, whatever becomes of the commands. */
#define MOUNT_AND_USE                                                                              \
    "mount -t nfs4 -o \"$1,retry=0\" -- \"$2\" /tmp && "                                           \
    "setpriv --reuid \"$3\" --regid \"$4\" --clear-groups stat -f -c '' /tmp"

static void observe_services(struct plan *plan, const char *const *units, struct host_facts *facts)
{
    for (; *units; units++)
        if (fact_service_is_dead(plan, *units) && !facts->dead_service)
            facts->dead_service = *units;
}

static const struct user *first_with_home_on(const struct model *model, const struct bitset *users,
                                             const struct server *server)
{
    EACH_MEMBER (position, users)
        if (model->users.items[position].server == server)
            return &model->users.items[position];
    return NULL;
}

/* As a user where there is one, which takes that user's keys too. */
static void try_mount(struct plan *plan, int64_t seconds, const struct model *model,
                      const struct node *node, const struct user *user, struct route *route)
{
    AUTO_BUFFER(options);
    AUTO_BUFFER(source);

    if (!node_is_served(node) || node_closed_because(node) || (!user && node->owners.count) ||
        streq(route->server->security, "sys") ||
        !node_mount_of_home(model, node, route->server, user, &options, &source))
        return;
    route->principal = user ? user->login : "root";
    route->mount = fact_probe(plan, 3 * seconds,
                              WORDS("unshare", "--mount", "sh", "-c", (MOUNT_AND_USE), "sh",
                                    plan_keep(plan, &options), plan_keep(plan, &source),
                                    plan_number(plan, user ? user_uid_on(user, &node->host) : 0),
                                    plan_number(plan, user ? user->gid : 0)));
}

static void observe_ways(struct plan *plan, int64_t seconds, const char *port,
                         const struct model *model, const struct bitset *users,
                         struct host_facts *facts)
{
    if (!fact_has_systemd(plan) || facts->dead_service || plan_is_waiting(plan))
        return;
    /* A new mount would share their connection, and tell nothing more. */
    EACH (mount, &facts->mounts)
        if (mount->hangs)
            return;
    EACH (route, &facts->routes) {
        if (!route->server->has_own_realm)
            continue;
        route->kdc =
            fact_probe(plan, seconds,
                       WORDS("bash", "-c", ": <\"/dev/tcp/$1/$2\"", "bash", route->target, port))
                .status;
        if (!route->kdc)
            try_mount(plan, seconds, model, facts->node,
                      first_with_home_on(model, users, route->server), route);
    }
}

void observe_realm(struct plan *plan, int64_t seconds, const struct settings *settings,
                   const struct model *model, const struct plan_input *input,
                   struct host_facts *facts)
{
    const struct server *server = facts->server;
    const struct node *node = facts->node;
    CLEANUP(wanted_free) struct wanted wanted = {.settings = settings, .error = plan->error};
    AUTO(host_people, people);

    facts->is_in_realm =
        lab_needs_own_realm(model) && (server ? server->has_own_realm : node_holds_keys(node));
    if (!facts->is_in_realm)
        return;
    PLAN_TRY(plan, host_people_find(model, server ? server : node->also_server, node, &people,
                                    plan->error));
    if (plan->status != SPARK_OK)
        return;
    if (server) {
        struct wanted_realm realm = want_server_realm(&wanted, model, input, server, &people);
        facts->has_stale_keys = fact_server_keys_are_stale(plan, &realm);
        observe_services(
            plan, WORDS(KDC_UNIT, backend_of(server)->is_in_kernel ? "rpc-svcgssd" : NULL), facts);
    } else {
        struct wanted_realm realm = want_node_realm(&wanted, model, input, node);
        facts->has_stale_keys = fact_node_keys_are_stale(
            plan, &realm, want_key_holders(&wanted, model, node, &people.admitted));
        observe_services(plan, WORDS("rpc-gssd"), facts);
        observe_ways(plan, seconds, setting_text(settings, "kerberos.port"), model,
                     &people.admitted, facts);
    }
    PLAN_TRY(plan, wanted.status);
}
