/* Whether someone with a user's login is another person, who must not get that user's files. */
#pragma once

#include "directory/directory.h"
#include "store/users.sql.h"

/* Without a directory, only the login tells people apart, and a registrar may reuse one. */
bool roster_names_another(const struct user_row *user, const char *name, const char *email);
/* A local user's name shares no word with the person's, and no mail address says otherwise. */
spark_status directory_names_another(const struct user_row *user, const struct person *person,
                                     bool *is_other, struct error *error);
