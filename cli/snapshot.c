#include "brief.h"
#include "views.h"

static json_t *summary_of(const json_t *group)
{
    json_auto_t *names = must_have(json_array());
    json_auto_t *folders = group_rows(group, NAMES("subject"));
    const json_t *first = json_array_get(group, 0);
    const char *oldest = field_text(first, "time");
    const char *newest = oldest;

    EACH_JSON (folder, folders)
        append(names, json_string(field_text(json_array_get(folder, 0), "subject")));
    EACH_JSON (row, group) {
        const char *time = field_text(row, "time");
        oldest = strcmp(time, oldest) < 0 ? time : oldest;
        newest = strcmp(time, newest) > 0 ? time : newest;
    }
    return json_pack("{ss ss sI sI ss ss sO}", "server", field_text(first, "server"), "kind",
                     field_text(first, "kind"), "folders", (json_int_t)json_array_size(folders),
                     "snapshots", (json_int_t)json_array_size(group), "oldest", oldest, "newest",
                     newest, "names", names);
}

/* Those of one folder are what was asked for, however many. */
void print_snapshots(const struct call *call, const json_t *answer)
{
    static const spark_column columns[] = {
        {"server", "SERVER", SPARK_TEXT},     {"kind", "KIND", SPARK_TEXT},
        {"folders", "FOLDERS", SPARK_NUMBER}, {"snapshots", "SNAPSHOTS", SPARK_NUMBER},
        {"oldest", "OLDEST", SPARK_TEXT},     {"newest", "NEWEST", SPARK_TEXT},
        {"names", "NAMES", SPARK_TEXT},       {0},
    };
    json_auto_t *groups = group_rows(answer, NAMES("server", "kind"));
    json_auto_t *rows = must_have(json_array());

    if (!needs_folding(answer) || has_option(call->options, "home") ||
        has_option(call->options, "export")) {
        print_listing(call->command->columns, answer, NULL);
        return;
    }
    EACH_JSON (group, groups)
        append(rows, summary_of(group));
    print_table(columns, rows);
    put(stdout, "(--home and --export show one folder's, and " VERBOSE_HINT " all)\n");
}

void print_restored(const struct call *call, const json_t *answer)
{
    const json_t *place = json_object_get(answer, "restored_to");

    (void)call;
    put(stdout, json_is_string(place) ? "restored " : "would restore ");
    put_verbatim(stdout, field_text(answer, "path"));
    put(stdout, " from the snapshot of ");
    put_text(stdout, field_text(answer, "time"));
    if (json_is_string(place) && !json_equal(place, json_object_get(answer, "path"))) {
        put(stdout, ", as ");
        put_verbatim(stdout, json_string_value(place));
    }
    put(stdout, "\n");
}
