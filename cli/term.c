#include "views.h"

// clang-format off
static const spark_column course_columns[] = {
    {"name", "COURSE", SPARK_TEXT}, {"students", "STUDENTS", SPARK_NUMBER}, {"staff", "STAFF", SPARK_NUMBER},
    {"pools", "POOLS", SPARK_TEXT}, {"datasets", "DATASETS", SPARK_TEXT}, {"quota_bytes", "QUOTA", SPARK_SIZE},
    {"nodes", "SPARKS", SPARK_HOSTS}, {"without_spark", "WITHOUT A SPARK", SPARK_TEXT}, {"path", "FOLDER", SPARK_TEXT},
    {0},
};
// clang-format on

void print_term(const struct call *call, const json_t *term)
{
    json_auto_t *fields = must_have(json_deep_copy(term));

    (void)call;
    (void)json_object_del(fields, "courses");
    print_fields(fields);
    put(stdout, "\n");
    print_table(course_columns, json_object_get(term, "courses"));
}
