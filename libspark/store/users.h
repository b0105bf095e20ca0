/* What several commands do to the record of a user. */
#pragma once

#include "store/users.sql.h"

/* For a change that gives this user something, which their state may keep from them. */
MUST_USE spark_status warn_if_shut_out(spark_lab *lab, int64_t user_id);
