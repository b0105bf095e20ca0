#include "store/verify.h"

#include "store/journal.h"
#include "store/sql.h"

spark_status facts_view_create(spark_lab *lab)
{
    AUTO_BUFFER(statement);

    buffer_add(&statement, "CREATE TEMP VIEW IF NOT EXISTS present_facts AS ");
    TRY(journal_present_facts(lab, &statement));
    return sql_script(lab, buffer_text(&statement));
}
