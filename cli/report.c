#include "report.h"

#include "output.h"

enum {
    /* Up to this many changes of one kind are listed; of more, the first few and a count. */
    CHANGES_LISTED = 12,
    CHANGES_SAMPLED = 3,
    WIDEST_PADDING = 32,
};

static void push(json_t *array, json_t *value)
{
    (void)must_have(json_array_append(array, value) == 0 ? array : NULL);
}

static char *key_of(const json_t *host, const char *const *fields)
{
    json_auto_t *values = must_have(json_array());

    for (; *fields; fields++)
        push(values, json_object_get(host, *fields) ? json_object_get(host, *fields) : json_null());
    return must_have(json_dumps(values, JSON_COMPACT));
}

json_t *fold_hosts(const json_t *hosts, const char *const *fields)
{
    json_auto_t *groups = must_have(json_object());
    json_t *folded = must_have(json_array());
    const char *name;
    json_t *group;

    EACH_JSON (item, hosts) {
        char *key = key_of(item, fields);
        if (!json_object_get(groups, key)) {
            set_field(groups, key, json_copy(item));
            set_field(json_object_get(groups, key), "host", json_array());
        }
        push(json_object_get(json_object_get(groups, key), "host"), json_object_get(item, "host"));
        free(key);
    }
    json_object_foreach (groups, name, group) {
        char *list = readable_value(json_object_get(group, "host"), SPARK_HOSTS);
        set_field(group, "host", json_string(list));
        push(folded, group);
        free(list);
    }
    return folded;
}

int widest_host(const json_t *folded)
{
    size_t width = 0;

    EACH_JSON (item, folded) {
        size_t length = strlen(field_text(item, "host"));
        width = length > width && length <= WIDEST_PADDING ? length : width;
    }
    return (int)width;
}

static enum colour colour_of(const char *result)
{
    if (is(result, "unchanged"))
        return PLAIN;
    if (is(result, "changed") || is(result, "ok"))
        return GREEN;
    return is(result, "pending") || is(result, "would-change") ? YELLOW : RED;
}

void print_outcome(const json_t *folded, int width)
{
    const char *result = field_text(folded, "result");
    const char *detail = field_text(folded, "detail");

    put(stdout, "%-*s  %s%s%s%s", width, field_text(folded, "host"),
        paint(stdout, colour_of(result)), result, paint(stdout, PLAIN), *detail ? ": " : "");
    put_text(stdout, detail);
    put(stdout, "\n");
}

static void print_change(const json_t *change)
{
    put(stdout, "%-20s ", field_text(change, "action"));
    put_text(stdout, field_text(change, "subject"));
    put(stdout, *field_text(change, "detail") ? "  " : "");
    put_text(stdout, field_text(change, "detail"));
    put(stdout, "\n");
}

static json_int_t count_in(json_t *counts, const char *action)
{
    json_int_t count = field_integer(counts, action) + 1;

    set_field(counts, action, json_integer(count));
    return count;
}

static void print_changes(const json_t *changes, bool verbose)
{
    json_auto_t *totals = must_have(json_object());
    json_auto_t *seen = must_have(json_object());
    const char *action;
    json_t *count;

    EACH_JSON (item, changes)
        (void)count_in(totals, field_text(item, "action"));
    EACH_JSON (item, changes) {
        action = field_text(item, "action");
        if (verbose || field_integer(totals, action) <= CHANGES_LISTED ||
            count_in(seen, action) <= CHANGES_SAMPLED)
            print_change(item);
    }
    json_object_foreach (seen, action, count)
        put(stdout, "%-20s and %" JSON_INTEGER_FORMAT " more (--verbose lists them)\n", action,
            json_integer_value(count) - CHANGES_SAMPLED);
}

static void print_host_details(const json_t *folded, bool all)
{
    const json_t *changes = json_object_get(folded, "changes");
    size_t count = json_array_size(changes);
    size_t shown = all || count <= CHANGES_LISTED ? count : CHANGES_LISTED;

    for (size_t i = 0; i < shown; i++) {
        put(stdout, "    ");
        put_text(stdout, json_string_value(json_array_get(changes, i)));
        put(stdout, "\n");
    }
    if (shown < count)
        put(stdout, "    and %zu more (--verbose lists them)\n", count - shown);
    if (all) {
        EACH_JSON (step, json_object_get(folded, "steps")) {
            put(stdout, "      step: ");
            put_text(stdout, json_string_value(step));
            put(stdout, "\n");
        }
    }
    /* The library has escaped each of its lines. */
    put(stdout, "%s", field_text(folded, "diff"));
}

static void print_notes(const json_t *hosts)
{
    json_auto_t *notes = must_have(json_array());

    EACH_JSON (item, hosts) {
        EACH_JSON (text, json_object_get(item, "notes")) {
            json_auto_t *note =
                json_pack("{sO sO}", "host", json_object_get(item, "host"), "text", text);
            push(notes, note);
        }
    }

    json_auto_t *folded = fold_hosts(notes, (const char *const[]){"text", NULL});
    (void)fflush(stdout);
    EACH_JSON (item, folded) {
        put(stderr, "%snote:%s %s: ", paint(stderr, BOLD), paint(stderr, PLAIN),
            field_text(item, "host"));
        put_text(stderr, field_text(item, "text"));
        put(stderr, "\n");
    }
}

void print_report(const struct call *call, const json_t *report)
{
    bool is_dry = json_is_true(json_object_get(report, "dry_run"));
    bool detailed = call->verbose || is_dry;
    const json_t *hosts = json_object_get(report, "hosts");
    const json_t *pending = json_object_get(report, "pending");
    json_auto_t *folded = fold_hosts(
        hosts, (const char *const[]){"kind", "result", "detail", detailed ? "changes" : NULL,
                                     "diff", call->verbose ? "steps" : NULL, NULL});

    print_changes(json_object_get(report, "changes"), call->verbose);
    EACH_JSON (item, folded) {
        print_outcome(item, widest_host(folded));
        if (detailed)
            print_host_details(item, call->verbose);
    }
    if (!json_array_size(json_object_get(report, "changes")) && !json_array_size(hosts))
        put(stdout, "nothing to change\n");
    else if (is_dry && command_is_change(call->command))
        put(stdout, "dry run: nothing was changed\n");
    if (json_array_size(pending) && !is_dry) {
        char *list = readable_value(pending, SPARK_HOSTS);
        put(stdout, "still pending: %s\n", list);
        free(list);
    }
    print_notes(hosts);
}
