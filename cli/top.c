#include <unistd.h>

#include "brief.h"
#include "views.h"

enum {
    PAUSE_SECONDS = 2,
    CELL_WIDTH = 26,
    SCREEN_WIDTH = 110,
};

#define CLEAR_SCREEN "\033[H\033[2J"

static json_t *people_of(const json_t *row)
{
    json_t *people = must_have(json_array());

    EACH_JSON (user, json_object_get(row, "users")) {
        char *gpu = readable_value(json_object_get(user, "gpu_bytes"), SPARK_SIZE);
        char *rss = readable_value(json_object_get(user, "rss_bytes"), SPARK_SIZE);
        append(people, json_sprintf("%s(%s+%s)", field_text(user, "login"), gpu, rss));
        free(gpu);
        free(rss);
    }
    return people;
}

static json_t *idle_text(const json_t *row)
{
    json_int_t minutes = field_integer(row, "idle_seconds") / 60;

    if (!minutes)
        return json_null();
    return json_sprintf("%" JSON_INTEGER_FORMAT "%s", minutes < 120 ? minutes : minutes / 60,
                        minutes < 120 ? "min" : "h");
}

static json_t *shown_row(const json_t *row)
{
    json_t *shown = must_have(json_copy((json_t *)row));
    json_t *people = people_of(row);

    if (*field_text(row, "detail"))
        append(people, json_string(field_text(row, "detail")));
    set_field(shown, "users", people);
    set_field(shown, "idle_seconds", idle_text(row));
    return shown;
}

/* Several to a line, each with the person who holds the most. */
static void print_busy_briefly(const json_t *rows)
{
    EACH_JSON (row, rows) {
        const json_t *users = json_object_get(row, "users");
        char *login = shown_text(stdout, field_text(json_array_get(users, 0), "login"));
        bool ends_line = (row_index + 1) % (SCREEN_WIDTH / CELL_WIDTH) == 0 ||
                         row_index + 1 == json_array_size(rows);
        put(stdout, "%-9s %3" JSON_INTEGER_FORMAT "%% %-9.9s%s%s", field_text(row, "node"),
            field_integer(row, "gpu_percent"), login, json_array_size(users) > 1 ? "+" : " ",
            ends_line ? "\n" : "  ");
        free(login);
    }
}

static void print_names(const json_t *rows)
{
    json_auto_t *names = must_have(json_array());

    EACH_JSON (row, rows)
        append(names, json_incref(json_object_get(row, "node")));

    char *list = brief_list(names, SCREEN_WIDTH);
    put(stdout, "%3zu %-7s%s\n", json_array_size(rows),
        field_text(json_array_get(rows, 0), "state"), list);
    free(list);
}

/* On one screen: first the nodes without people are only named, and then the rest is shortened. */
void print_top(const struct call *call, const json_t *answer)
{
    json_auto_t *groups = group_rows(answer, NAMES("state"));
    json_auto_t *busy = must_have(json_array());
    json_auto_t *rows = must_have(json_array());
    bool folds = needs_folding(answer);

    EACH_JSON (row, answer) {
        if (folds && !is(field_text(row, "state"), "busy"))
            continue;
        append(busy, json_incref(row));
        append(rows, shown_row(row));
    }
    if (folds && json_array_size(rows) + json_array_size(groups) > screen_rows())
        print_busy_briefly(busy);
    else if (json_array_size(rows))
        print_table(call->command->columns, rows);
    EACH_JSON (group, folds ? groups : NULL)
        print_names(group);
}

spark_status run_top(struct call *call, char **answer)
{
    spark_status status = run_command(call, answer);

    while (status == SPARK_OK && has_option(call->options, "watch")) {
        json_auto_t *rows = must_have(json_loads(*answer, 0, NULL));
        put(stdout, "%s", isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "");
        if (call->format == FORMAT_JSON)
            put(stdout, "%s\n", *answer);
        else if (call->format == FORMAT_CSV)
            print_csv(call->command->columns, rows);
        else
            print_top(call, rows);
        free(*answer);
        *answer = NULL;
        if (fflush(stdout) != 0)
            return SPARK_FAILED;
        (void)sleep(PAUSE_SECONDS);
        status = run_command(call, answer);
    }
    return status;
}
