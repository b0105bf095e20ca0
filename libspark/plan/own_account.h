/* The system account that sparklab makes for itself, so that no person's needs sudo without a
 * password. */
#pragma once

#include "steps/plan.h"

#define OWN_ACCOUNT_RULES "/etc/sudoers.d/sparklab-account"
#define OWN_ACCOUNT_SSHD "/etc/ssh/sshd_config.d/sparklab-account.conf"

/* Not one of the site's that has the same name. */
bool fact_has_own_account(struct plan *plan);
/* In the present group, which it refuses if the name is taken. */
bool plan_own_account(struct plan *plan);
/* Adds it to sshd's lists of who may log in, if the site has any. It begins a group. */
bool plan_own_account_allowed(struct plan *plan);
/* With all that lets it in, except lines in /etc/sudoers. In the present group. */
void plan_no_own_account(struct plan *plan);
