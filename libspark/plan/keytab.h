/* The two runs that give a host its keys. Each planner's data is a `struct keytab_task`. */
#pragma once

#include "steps/plan.h"

struct keytab_task {
    const char *realm;
    const char *name;       /* the FQDN in its principals */
    const char *controller; /* of Active Directory; NULL in an MIT realm */
    bool may_renew;         /* a host in a domain first tries to change its own password */

    /* From the survey. */
    struct buffer present; /* its keytab, of which the other keys are carried over */
    bool is_renewed;

    struct buffer secret; /* for the delivery: a keytab, or a one-time password */
};

void keytab_task_free(struct keytab_task *task);
/* It goes first, so that no key changes for a host that cannot take the new one. */
void plan_keytab_survey(struct plan *plan, void *data);
void plan_keytab_delivery(struct plan *plan, void *data);
