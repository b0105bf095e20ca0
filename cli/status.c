#include "output.h"
#include "report.h"
#include "terminal.h"

static void print_counts(const json_t *status, const char *key)
{
    const char *separator = "";
    const char *state;
    json_t *count;

    put(stdout, "%-10s", key);
    json_object_foreach (json_object_get(status, key), state, count) {
        put(stdout, "%s%" JSON_INTEGER_FORMAT " %s", separator, json_integer_value(count), state);
        separator = ", ";
    }
    if (!*separator)
        put(stdout, "%" JSON_INTEGER_FORMAT, json_integer_value(json_object_get(status, key)));
    put(stdout, "\n");
}

static void print_status(const struct call *call, const json_t *status)
{
    static const char *const counted[] = {"servers", "nodes", "users", "groups", "exports"};
    json_auto_t *pending = fold_hosts(json_object_get(status, "pending"),
                                      (const char *const[]){"kind", "detail", NULL});
    const char *synced_at = field_text(status, "synced_at");
    size_t index;
    json_t *item;

    (void)call;
    put(stdout, "%-10s%s%s%s\n", "identity", field_text(status, "identity"),
        *synced_at ? ", last read " : "", synced_at);
    for (size_t i = 0; i < sizeof(counted) / sizeof(counted[0]); i++)
        print_counts(status, counted[i]);
    put(stdout, json_array_size(pending) ? "\n" : "\nno host is pending\n");
    json_array_foreach (pending, index, item)
        print_outcome(item, widest_host(pending));
    print_labelled("warning: ", json_object_get(status, "warnings"));
}

// clang-format off
const struct noun status_noun = {"status", NULL, COMMANDS({
    .summary = "Show the lab, and the hosts that are pending",
    .details = "It reads the records alone; `plan --check` asks the hosts.",
    .example = "status",
    .query = spark_lab_status,
    .print = print_status,
})};
// clang-format on
