/*
 * What lets sparklab in to a host: its key in an account that has sudo without a password. That is
 * the administrator's if it is so already, and else one of sparklab's own.
 */
#pragma once

#include "steps/plan.h"
#include "steps/wanted.h"
#include "store/model.h"

/* It outlasts the run that opens the way, so that another can take that back. */
struct management {
    /* The caller sets these. */
    const char *account, *public_key;
    struct buffer rules, own_rules;      /* for sudoers: for that account, and for its own */
    bool needs_terminal, needs_password; /* sudo, at the first contact */
    bool came_by_own_account;

    bool uses_own_account, has_made_account;
    bool has_added_key, has_changed_sudoers;
    struct buffer former_rules, former_sudoers;
};

void management_free(struct management *management);
/* The account that has got the key. */
const char *management_login(const struct management *management);
void plan_management(struct plan *plan, struct management *management);
/* Takes back what that has changed. */
void plan_management_undone(struct plan *plan, const struct management *management);
/* Gives a problem for each setting or file that makes sshd refuse the key. */
void explain_refused_key(struct plan *plan, const struct management *management);
/* The accounts that sparklab logs in to on one machine. `other` is its second role, or NULL. */
const char *want_logins(struct wanted *wanted, const struct host *host, const struct host *other);
/* Takes the key and the sudo rule from an account that the host was enrolled with before. */
void plan_no_former_login(struct plan *plan, const char *logins, const char *lab_id);
/* For a host that leaves the lab. `account` may be NULL. */
void plan_no_management(struct plan *plan, const char *account, const char *lab_id);
