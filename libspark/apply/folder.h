/* Looks at a folder on a server before it is recorded. */
#pragma once

#include "store/lab.h"

/*
 * Replaces the path by its real one. A missing folder, or a system one, is SPARK_INVALID. One
 * without ACLs, or that would lock sparklab out, is SPARK_REFUSED; with --no-apply that is all that
 * is checked.
 */
MUST_USE spark_status server_resolve_folder(spark_lab *lab, int64_t server_id, struct buffer *path);
