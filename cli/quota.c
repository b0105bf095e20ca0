#include <stdlib.h>

#include "output.h"
#include "terminal.h"

enum {
    BAR_WIDTH = 20
};

static spark_status set(struct call *call)
{
    const char *login = call->operand_count == 2 ? call->operands[0] : NULL;

    return spark_quota_set(call->lab, login, call->operands[call->operand_count - 1],
                           call->options);
}

static json_t *bar_of(const json_t *row)
{
    const json_t *percent = json_object_get(row, "percent");
    char bar[BAR_WIDTH + 1] = "";

    if (!json_is_integer(percent))
        return json_null();
    for (json_int_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = json_integer_value(percent) * BAR_WIDTH >= (i + 1) * 100 ? '#' : '.';
    return json_sprintf("[%s] %3" JSON_INTEGER_FORMAT "%%", bar, json_integer_value(percent));
}

static void print_promise(const json_t *row)
{
    json_int_t size = field_integer(row, "quota_bytes");
    json_int_t unlimited = field_integer(row, "unlimited");
    const json_t *promised = json_object_get(row, "promised_bytes");
    char *text = readable_value(promised, COLUMN_SIZE);

    put(stdout, "%s: %s promised", field_text(row, "name"), text);
    if (size)
        put(stdout, ", %.0f%% of its size",
            100.0 * (double)json_integer_value(promised) / (double)size);
    if (unlimited)
        put(stdout, "; %" JSON_INTEGER_FORMAT " without a limit", unlimited);
    put(stdout, "\n");
    free(text);
}

static void print_use(const struct call *call, const json_t *answer)
{
    json_auto_t *rows = must_have(json_deep_copy(answer));
    const char *gap = "\n";
    size_t index;
    json_t *row;

    json_array_foreach (rows, index, row)
        set_field(row, "percent", bar_of(row));
    print_table(call->command->columns, rows);
    json_array_foreach (rows, index, row) {
        if (!is(field_text(row, "kind"), "server"))
            continue;
        put(stdout, "%s", gap);
        gap = "";
        print_promise(row);
    }
}

// clang-format off
const struct noun quota_noun = {"quota", "Limits on homes and exports", COMMANDS(
    {
        .verb = "set",
        .operands = "[LOGIN] SIZE",
        .summary = "Set the quota of a home, a group's homes or an export",
        .details = "A home has its user's quota, else the largest of the groups', else quota.default. SIZE may be 'none' for no limit, or 'default' to drop this one. With --until the quota is temporary. It can only raise another, and the lasting one returns at the first sync or apply after that date.",
        .example = "quota set ada 2T --until +14d",
        .options = OPTIONS(
            {"export", "NAME", "for this export"},
            {"group", "GROUP", "for the home of each member"},
            {"files", "N", "also limit the number of files; or 'none' or 'default'"},
            {"until", "DATE", "when it ends; 'never' also ends a temporary one"}),
        .change_call = set,
    }, {
        .verb = "report",
        .summary = "Show use against limits, fullest first",
        .example = "quota report --over 90",
        .options = OPTIONS({"over", "PCT", "only homes and exports at least this full"}),
        .query = spark_quota_report,
        .columns = COLUMNS(
            {"name", "NAME", COLUMN_TEXT}, {"kind", "KIND", COLUMN_TEXT}, {"server", "SERVER", COLUMN_TEXT},
            {"used_bytes", "USED", COLUMN_SIZE}, {"quota_bytes", "LIMIT", COLUMN_SIZE},
            {"used_files", "FILES", COLUMN_NUMBER}, {"quota_files", "MAX-FILES", COLUMN_NUMBER},
            {"percent", "FULL", COLUMN_TEXT}),
        .print = print_use,
    })};
// clang-format on
