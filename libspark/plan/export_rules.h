/* A server's export rules: the first and the last of its phases. */
#pragma once

#include "backend/nfs/backend.h"
#include "plan/folders.h"
#include "plan/host.h"

/* Later, a server that is down has been stopped by someone, and is only reported. */
#define STARTED_MARK HOST_STATE "/started"

/* A set of rules, in the exports file and in the server's record. */
struct rule_texts {
    const char *file, *record;
};

struct wanted_rules {
    struct nfs_server nfs;
    shares list; /* points into the model */
    bool has_volumes;
    struct rule_texts texts;
    struct rule_texts former; /* NULL, unless recall_rules() was called */
};

/* It takes the list over. */
struct wanted_rules want_rules(struct wanted *wanted, const struct model *model,
                               const struct server *server, shares *list);
/*
 * For a server without a record, whose backend cannot read the exports file: if that file is the
 * one for these rules, they need not all be taken away first.
 */
spark_status recall_rules(struct wanted *wanted, struct wanted_rules *rules, const shares *former);

/* Phase 1. False if a rule may be in force that is not wanted. */
bool plan_withdrawal(struct plan *plan, const struct wanted_rules *rules,
                     const struct wanted_folders *folders);
/* Whether the wanted rules are in force already, and no others. */
bool rules_are_final(struct plan *plan, const struct wanted_rules *rules);
/* False if a folder that is wrong may still have its rules. */
bool plan_withdrawal_from_wrong_folders(struct plan *plan, const struct wanted_rules *rules,
                                        const struct findings *findings);
/* Phase 4. Reaches EXPORTED. */
void plan_final_rules(struct plan *plan, const struct wanted_rules *rules,
                      const struct order *order, const struct findings *findings);
void plan_no_rules(struct plan *plan, const struct wanted_rules *rules);
