#include "import/lines.h"

#include "base/text.h"

spark_status at_line(spark_status status, const char *origin, size_t line, struct error *error)
{
    if (status == SPARK_OK)
        return SPARK_OK;
    return fail(error, status, "%s:%zu: %s", origin, line, error->message);
}

spark_status lines_visit(const char *origin, const char *text, line_visitor visitor, void *data,
                         struct error *error)
{
    AUTO_FREE char *copy = strdup(text);
    char *rest = copy;

    if (!copy)
        return fail_memory(error);
    for (size_t line = 1; rest; line++) {
        char *content = text_trim(strsep(&rest, "\n"));
        if (*content)
            TRY(at_line(visitor(content, line, data, error), origin, line, error));
    }
    return SPARK_OK;
}
