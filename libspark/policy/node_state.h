/* A node's state, and what keeps people or exports from it. */
#pragma once

#include "store/hosts.sql.h"
#include "store/model.h"
#include "store/states.sql.h"

/* What is recorded: new, ready, reimaging, needs-reimage, quarantined or retired. */
const char *node_state(const struct node_facts_row *node);
/* Whether it must confirm that its last users are gone, before it gets exports again. */
bool node_changes_hands(const struct node_facts_row *node);
/* Whether a reimage may go on draining or testing it with its exports in place. */
bool node_may_stay_in_maintenance(const struct node_facts_row *node);
/* Exports go by address, so one that has passed to this node gives none until the last lets go. */
bool node_awaits_address(const struct address_facts_row *node);

enum owner_refusal {
    MAY_OWN,
    OTHER_USER_HAD_ROOT, /* and could have left anything behind */
    HAS_UNKNOWN_ADMINS,  /* who could become root, and so act as the owner */
    IS_ALSO_SERVER,      /* so root there would reach everyone's files */
};

enum owner_refusal node_refuses_owner(const struct owner_facts_row *facts, bool sudo);

/* Why the node takes nobody at present, or NULL. */
const char *node_closed_because(const struct node *node);
/* Whether servers export to it. A node can have users before that, while it is prepared. */
bool node_is_served(const struct node *node);
/* For a scheduler. Not an assigned node, where anybody's job would reach the files as its owner. */
bool node_takes_jobs(const struct node *node);
bool node_is_in_pool(const struct model *model, const struct node *node, const struct pool *pool);

#define NO_ACTIVE_OWNER "none of its owners is active"
/* Why nobody can work on a node that is recorded as ready, or NULL. */
const char *node_unusable_because(const struct model *model, const struct node *node);
/* What listings say: the recorded state, or in place of ready, unreachable, closed or pending. */
const char *node_listed_state(const struct model *model, const struct node *node);
