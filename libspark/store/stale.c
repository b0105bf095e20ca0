#include "store/stale.h"

spark_status stale_describe(spark_lab *lab, struct buffer *text)
{
    AUTO_BUFFER(cause);

    TRY(db_stale_cause(lab, &cause));
    if (cause.length)
        buffer_printf(text,
                      "the records may be out of date, since %s; withdraw again what must stay"
                      " withdrawn, and `sparklab apply --force` makes them count",
                      buffer_text(&cause));
    return buffer_check(text, &lab->error);
}

spark_status stale_check(spark_lab *lab)
{
    AUTO_BUFFER(text);

    TRY(stale_describe(lab, &text));
    return text.length ? lab_fail(lab, STALE_RECORDS, "%s", buffer_text(&text)) : SPARK_OK;
}
