/* What the auditor's commands share. */
#pragma once

#include "report/commands.h"
#include "store/events.h"

/* Reads the filters that are given. */
spark_status filter_read(spark_lab *lab, const spark_option *options, struct audit_filter *filter);
void audit_filter_free(struct audit_filter *filter);
/* Leaves `time` alone when the option is absent. */
spark_status option_time(spark_lab *lab, const spark_option *options, const char *name, bool is_end,
                         int64_t *time);
/* Finds the gaps that could hide something which the filter asks for. See db_gaps_find(). */
spark_status gaps_find(spark_lab *lab, const struct audit_filter *filter);

struct folder_period {
    int64_t export_id, home_of; /* one of these two is 0 */
    int64_t since, until;       /* until is not included */
};

/* Appends a row for each person and each period with one mode. Call it inside a snapshot. */
spark_status who_could(spark_lab *lab, struct folder_period asked, json_t *rows);
