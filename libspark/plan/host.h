/* What the planners of servers and of nodes have in common. */
#pragma once

#include "plan/findings.h"
#include "steps/plan.h"

/* What belongs to one run, and not to the wanted state. */
struct order {
    bool is_server;
    bool is_removal;     /* sparklab's files are taken off the host */
    const char *machine; /* what enrolment left there to know it by, or NULL */
    const char *lab_id;
    struct stamp stamp;
    const char *peer_address; /* at which the host was reached; "" for this machine */
    bool is_first;            /* no apply has been completed there yet */
    bool checks_everything;   /* also what is too slow for every change */
    bool must_reload;         /* the running NFS server was found to differ from its files */
    bool is_awaited;          /* a node waits for this server's milestone WITHDRAWN */
    int64_t handover;         /* that waits for this node's confirmation, or 0 */
};

/* Milestones. */
#define WITHDRAWN "withdrawn"     /* no rule of the server is left to be taken away */
#define LOCKED "locked"           /* the server has had its turn at locking homes */
#define EXPORTED "exported"       /* the server has the rules of the wanted state, or fewer */
#define HANDED_OVER "handed-over" /* the last users' processes, mounts and scratch are gone */

/*
 * The first group of every run. A host's stamp holds the lab's id, the generation of its records
 * and the highest ids given out. It keeps another lab, an old backup and a slower command from
 * overwriting newer state. False if nothing more may be done.
 */
bool plan_stamp(struct plan *plan, const struct order *order, struct findings *findings);
const char *stamp_path(bool is_server);
/* Whether the machine is both a server and a node. */
bool fact_has_both_roles(struct plan *plan);
