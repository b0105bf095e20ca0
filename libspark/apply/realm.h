/* The lab's own realm, beyond what an apply does: preparing hosts, proving it, and new keys. */
#pragma once

#include "store/lab.h"
#include "store/model.h"

struct host_facts;
struct lab_facts;

/* "lab" or "campus", for a server that is told to ask for tickets, but not whose. */
const char *usual_realm(spark_lab *lab);

struct realm_change {
    int64_t server_id;
    const char *security; /* of that server, or NULL if it stays */
    const char *realm;
};

/*
 * Before servers refuse the mounts that they take now: installs the KDC for the lab's own realm,
 * and for the campus's, fails if a host would have no keys.
 */
spark_status realm_prepare(spark_lab *lab, const struct model *model,
                           const struct realm_change *change);

struct realm_fault {
    const char *fix; /* a constant; NULL if there is no fault */
    struct buffer cause;
    const char *target; /* of a fault on the way to a server, or NULL */
};

void realm_fault_free(struct realm_fault *fault);
/* Why the realm does not work on a host that has answered. */
void realm_fault_find(const struct lab_facts *all, const struct host_facts *facts,
                      struct realm_fault *fault);
/* Has each node of `effects->mounts_to_prove` mount with a ticket. A fault goes into the effects.
 */
spark_status realm_prove(spark_lab *lab, struct effects *effects, const struct model *model);

bool host_is_in_realm(const struct model *model, const struct host *host);
/* Those of the hosts that can take new keys now. The others are named in the effects. */
spark_status realm_choose_for_rotation(spark_lab *lab, struct effects *effects,
                                       const struct model *model, const integers *host_ids,
                                       bool drops_old, integers *chosen);
/* In the open change. Every server has all servers' keys, so they get theirs together. */
spark_status realm_rotate(spark_lab *lab, const struct model *model, const integers *host_ids,
                          bool drops_old);
