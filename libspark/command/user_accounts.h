/* Users whose login is already an account on some hosts, as that of a Spark's owner is. */
#pragma once

#include "store/host_accounts.sql.h"
#include "store/users.sql.h"

/* The hosts' own accounts with one login, and what `user add` is to make of them. */
struct namesakes {
    struct namesake_rows accounts;
    struct keyless_server_rows keyless; /* while there are any, uids must agree everywhere */
    bool are_confirmed, may_be_assumed;
    int64_t uid; /* for a new user; 0 for a fresh one */
};

void namesakes_free(struct namesakes *namesakes);
spark_status namesakes_load(spark_lab *lab, const char *login, const spark_option *options,
                            struct namesakes *namesakes);
/* Makes them the user's where that is safe or confirmed, and says so. Refuses if one is in the way.
 */
spark_status namesakes_take(spark_lab *lab, const struct namesakes *namesakes,
                            const struct user_row *user, bool is_new);
/* For a user who has just got another login. */
spark_status refuse_local_accounts(spark_lab *lab, const struct user_row *user);
/* Names the accounts that are not shut with the user. */
spark_status warn_of_open_accounts(spark_lab *lab, const struct user_row *user);
