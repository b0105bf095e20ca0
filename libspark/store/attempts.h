/* Which records a server may be enforcing: those it last confirmed, or any sent to it since. */
#pragma once

#include "store/db.h"

/*
 * Notes that the records of this transaction are about to go to the pending servers. Since that is
 * committed with them, no later command can miss it.
 */
MUST_USE spark_status attempts_note(spark_lab *lab);
/* The server has the exports of that time, so nothing earlier is in force there. */
MUST_USE spark_status attempts_confirm(spark_lab *lab, int64_t server_id, int64_t clock);
/* The records of that time never reached the server. */
MUST_USE spark_status attempts_forget(spark_lab *lab, int64_t server_id, int64_t clock);
/*
 * Appends a time for each state that the server may be in, before the one of that generation.
 * 0 stands for having no rules yet.
 */
MUST_USE spark_status attempts_before(spark_lab *lab, int64_t server_id, int64_t generation,
                                      integers *clocks);
