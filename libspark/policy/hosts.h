/* The rules for a host's own accounts, and for what stays on a node that changes hands. */
#pragma once

#include "store/enrollment.sql.h"
#include "store/host_accounts.sql.h"
#include "store/model.h"
#include "store/wanted.sql.h"

#define OWN_ACCOUNT "sparklab"

/* The account that sparklab logs in to; NULL on this machine. */
const char *host_login(const struct host *host);

/* The user who has the account's login and uid, or is confirmed as its holder; or NULL. */
const struct user *user_of_account(const struct model *model, const struct local_account *account);
/* Whether the account is a user who is not active. The management account never is shut out. */
bool account_is_shut_out(const struct model *model, const struct node *node,
                         const struct local_account *account);
/* Whether an account that is there at enrolment may always log in. Its uid is -1 if unknown. */
bool account_may_be_admitted(const char *login, int64_t uid);

/*
 * Appends the logins of a node's accounts that could reach other people's files, and that the
 * administrator has not accepted. While there are any, the node is not shared.
 */
spark_status accounts_that_shut(const struct notable_account_rows *accounts, int64_t node_id,
                                strings *logins, struct error *error);

/*
 * Whether a machine that is being enrolled still has the system on which a user had root. A node
 * that is merely enrolled again stays as it is on record.
 */
bool machine_is_untrusted(const struct machine_row *machine, bool claims_reinstall);
/* Whether a hand-over that changed these assignments leaves the node's scratch alone. */
bool scratch_may_stay(const struct handover_rows *assignments, bool has_owners);
