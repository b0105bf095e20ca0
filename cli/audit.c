#include "views.h"

/* A table is for reading, so it has an end. Scripts get everything. */
spark_status run_audit_access(struct call *call, char **answer)
{
    if (call->format == FORMAT_TEXT && !has_option(call->options, "limit"))
        add_option(call->options, (spark_option){"limit", "1000"});
    return run_command(call, answer);
}

/* To keep the table narrow, what a row lacks gives its column to what it has. */
void print_access(const struct call *call, const json_t *rows)
{
    EACH_JSON (row, rows) {
        if (*field_text(row, "until"))
            set_field(
                row, "detail",
                json_sprintf("until %s: %s", field_text(row, "until"), field_text(row, "detail")));
        if (*field_text(row, "until") && *field_text(row, "export"))
            set_field(row, "path", json_incref(json_object_get(row, "export")));
        if (!*field_text(row, "login"))
            set_field(row, "login", json_incref(json_object_get(row, "uid")));
    }
    print_table(call->command->columns, rows);
}

void print_anchor(const struct call *call, const json_t *answer)
{
    (void)call;
    put_text(stdout, field_text(answer, "anchor"));
    put(stdout, "\n");
}

void print_verification(const struct call *call, const json_t *answer)
{
    const json_t *findings = json_object_get(answer, "findings");

    (void)call;
    if (json_array_size(findings)) {
        print_table(COLUMNS({"check", "CHECK", SPARK_TEXT}, {"detail", "FINDING", SPARK_TEXT}),
                    findings);
        return;
    }
    put(stdout,
        "%sintact%s: %lld journal entries, %lld rows that decide access, %lld events, %lld pruned; ",
        paint(stdout, GREEN), paint(stdout, PLAIN), field_integer(answer, "entries"),
        field_integer(answer, "facts"), field_integer(answer, "events"),
        field_integer(answer, "pruned"));
    put(stdout, field_integer(answer, "anchors") ? "it agrees with every anchor\n"
                                                 : "only --anchor would show a complete rewrite\n");
}
