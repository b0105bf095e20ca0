/* What several commands do to the record of a user. */
#pragma once

#include "store/users.sql.h"

/* `directory_id` is NULL with local identity. */
spark_status user_create(spark_lab *lab, const char *login, int64_t uid, int64_t gid,
                         const char *directory_id, int64_t *id);
/* A `uid` of 0 allocates one, and any other must never have been used. */
spark_status user_create_local(spark_lab *lab, const char *login, int64_t uid, int64_t *id);
spark_status user_rename(spark_lab *lab, int64_t id, const char *login);
spark_status user_set_keys(spark_lab *lab, int64_t id, const char *source, const strings *keys);
/* For a change that gives this user something, which their state may keep from them. */
spark_status warn_if_shut_out(spark_lab *lab, int64_t user_id);
