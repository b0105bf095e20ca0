/* Keeps how the servers' timed jobs have ended, for status, doctor, the metrics and notifications.
 */
#pragma once

#include "plan/results.h"
#include "store/lab.h"
#include "store/model.h"

/* Inside a transaction. Results that are not known leave the last ones. */
spark_status record_job_results(spark_lab *lab, int64_t server_id, const struct results *results);
/* Outside one, after a command has run such a job. A failure is only a warning. */
void refresh_job_results(spark_lab *lab, const struct server *server);
/* What people call one run of it. */
const char *job_title(const char *job);
