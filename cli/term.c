#include "output.h"
#include "terminal.h"

// clang-format off
static const struct column course_columns[] = {
    {"name", "COURSE", COLUMN_TEXT}, {"students", "STUDENTS", COLUMN_NUMBER}, {"staff", "STAFF", COLUMN_NUMBER},
    {"pools", "POOLS", COLUMN_TEXT}, {"datasets", "DATASETS", COLUMN_TEXT}, {"quota_bytes", "QUOTA", COLUMN_SIZE},
    {"nodes", "SPARKS", COLUMN_HOSTS}, {"without_spark", "WITHOUT A SPARK", COLUMN_TEXT}, {"path", "FOLDER", COLUMN_TEXT},
    {0},
};
// clang-format on

static void print_term(const struct call *call, const json_t *term)
{
    json_auto_t *fields = must_have(json_deep_copy(term));

    (void)call;
    (void)json_object_del(fields, "courses");
    print_fields(fields);
    put(stdout, "\n");
    print_table(course_columns, json_object_get(term, "courses"));
}

// clang-format off
const struct noun term_noun = {"term", "Terms and their courses", COMMANDS(
    {
        .verb = "onboard",
        .operands = "FILE",
        .summary = "Set up a term and its courses from one file",
        .details = "Run it again whenever a roster changes: it changes only the difference, and members added by hand stay. If a course would lose more members than sync.max_removals allows, nothing changes and the exit status is 4.",
        .example = "term onboard fall26.ini --dry-run",
        .options = OPTIONS({"max-removals", "N|PCT%", "how many may leave a course this time"},
                           {"reopen", NULL, "open a term that was closed"}),
        .change_one = spark_term_onboard,
    }, {
        .verb = "close",
        .operands = "NAME",
        .summary = "End a term's courses and release their Sparks",
        .details = "Homes and course folders are kept. People who are left in no group enter their grace period. Before the term's end, it asks first.",
        .example = "term close fall26",
        .change_one = spark_term_close,
    }, {
        .verb = "list",
        .summary = "List the terms",
        .example = "term list",
        .query = spark_term_list,
        .columns = COLUMNS(
            {"name", "NAME", COLUMN_TEXT}, {"state", "STATE", COLUMN_TEXT}, {"start", "START", COLUMN_TEXT},
            {"end", "END", COLUMN_TEXT}, {"students", "STUDENTS", COLUMN_NUMBER}, {"courses", "COURSES", COLUMN_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one term and its courses",
        .example = "term show fall26",
        .query_one = spark_term_show,
        .print = print_term,
    })};
// clang-format on
