/* What other work needs of the snapshots. Call these outside any transaction. */
#pragma once

#include "store/model.h"

/* Before owners or modes are rewritten in the folders with these project ids. */
spark_status snapshots_take_first(spark_lab *lab, const struct model *model,
                                  const struct server *server, const integers *projects);
/* On every server, since the home may have been on any. */
spark_status snapshots_purge(spark_lab *lab, const struct model *model, const struct user *user);
