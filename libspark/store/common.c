#include "store/common.h"

spark_status fail_if_statement(spark_lab *lab, spark_status status,
                               const struct sql_value *statement)
{
    AUTO(rows, rows);

    TRY(sql_query(lab, &rows, statement));
    while (rows_next(&rows))
        if (rows_text(&rows, 0))
            return lab_fail(lab, status, "%s", rows_text(&rows, 0));
    return rows.status;
}

