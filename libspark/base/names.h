/* What may be a login, a name or a path. Whatever passes is safe as one word in a host's files. */
#pragma once

#include "base/buffer.h"

enum {
    LOGIN_LIMIT = 32,
    LOGIN_SIZE = LOGIN_LIMIT + 1,
    LOWEST_UID = 1000,
};

/* Writes the login in lower case, the only form that is stored. System accounts are refused. */
spark_status login_parse(const char *text, char login[LOGIN_SIZE], struct error *error);
/* The name of an account on a host, where system accounts and capitals are fine. */
spark_status check_account_name(const char *text, struct error *error);
spark_status check_uid(int64_t uid, struct error *error);
/* The name of a group, pool, export or term. `what` says which, for the error. */
spark_status check_name(const char *what, const char *text, struct error *error);
spark_status check_host_name(const char *text, struct error *error);
/* Free text on one line, such as a person's name or a reason. */
spark_status check_text(const char *what, const char *text, struct error *error);
/* Writes an absolute path without repeated or final slashes. System folders are refused. */
spark_status data_path_parse(const char *text, struct buffer *path, struct error *error);
/* One line of authorized_keys(5) without options: type, key, and perhaps a comment. */
spark_status check_public_key(const char *line, struct error *error);
