/* Opens and locks the databases of the state folder. */
#pragma once

#include "store/lab.h"

spark_status store_open(spark_lab *lab, bool create);
void store_close(spark_lab *lab);
/* SPARK_REFUSED if the state is on NFS, or would be once its folder is made. */
spark_status store_check_local(spark_lab *lab);
/*
 * Whoever may write holds a shared lock from store_open() until the handle is freed. A restore
 * takes it `alone`, and is SPARK_REFUSED if the others do not end soon.
 */
spark_status store_lock(spark_lab *lab, bool alone);
void store_unlock(spark_lab *lab);

/* For a connection beside the lab's own, with nothing uncommitted. */
void database_close(struct sqlite3 **database);
#define AUTO_DATABASE CLEANUP(database_close) struct sqlite3 *

#define STATE_EVENTS "events.db"

/*
 * Attaches the collected events as `trail`. Only auditing does, so that a collection and a change
 * never wait for each other. With `create`, a missing file is made.
 */
spark_status events_attach(spark_lab *lab, bool create);
/* Ends any transaction, and passes its status on. */
spark_status events_detach(spark_lab *lab, spark_status status);
