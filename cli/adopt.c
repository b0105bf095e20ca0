#include <stdlib.h>

#include "output.h"
#include "report.h"
#include "terminal.h"

/* With --take it is a change, whose report gains the findings. */
static spark_status add_report(struct call *call, char **json)
{
    char *text = NULL;
    spark_status status = spark_commit(call->lab, &text);

    if (text && call->format != FORMAT_CSV) {
        json_auto_t *report = must_have(json_loads(text, 0, NULL));
        set_field(report, "findings", json_loads(*json, 0, NULL));
        free(*json);
        *json = must_have(json_dumps(report, 0));
    }
    free(text);
    return status;
}

/* The parser takes this command for a query, so the options of a change are among its own. */
static spark_status begin(struct call *call)
{
    spark_option *own = call->options;
    spark_option *shared = call->change_options;

    for (const spark_option *option = call->options; option->name; option++) {
        if (is(option->name, "reason") || is(option->name, "dry-run") ||
            is(option->name, "no-apply") || is(option->name, "strict"))
            *shared++ = *option;
        else
            *own++ = *option;
    }
    *own = (spark_option){0};
    return spark_begin(call->lab, call->change_options);
}

static spark_status adopt(struct call *call, char **json)
{
    spark_status status = begin(call);

    if (status == SPARK_OK)
        status = spark_adopt(call->lab, call->options, json);
    return status == SPARK_OK && has_option(call->options, "take") ? add_report(call, json)
                                                                   : status;
}

static void print_adoption(const struct call *call, const json_t *answer)
{
    bool is_report = json_is_object(answer);

    print_table(call->command->columns, is_report ? json_object_get(answer, "findings") : answer);
    if (is_report) {
        put(stdout, "\n");
        print_report(call, answer);
    }
}

// clang-format off
const struct noun adopt_noun = {"adopt", "Take over the exports and homes that a server has already", COMMANDS(
    {
        .summary = "Show what can be taken over from a lab that exists already, and take it",
        .details = "Without --take, nothing changes. It flags orphans, uid clashes, world exports and no_root_squash. No data is moved, and the old exports file is never edited.",
        .example = "adopt --exports /etc/exports --homes /srv/home",
        .options = OPTIONS(
            {"exports", "FILE", "an exports file; by default, all of the server's own"},
            {"homes", "DIR", "the server's folder of homes"},
            {"server", "NAME", "which server, if there are several"},
            {"take", NULL, "record and apply what it shows as 'take'"},
            {"skip", "NAME", "a home or export to leave; may be repeated"},
            {"orphans", NULL, "make users for homes that have no account, with local identity"},
            {"chown", NULL, "change owners where they are in the way"},
            {"reason", "TEXT", "why, for the journal"},
            {"dry-run", NULL, "with --take, only show what would change"},
            {"no-apply", NULL, "with --take, only record it, and leave the hosts for the next apply or sync"},
            {"strict", NULL, "with --take, exit with 3 if a node is still pending"}),
        .query_call = adopt,
        .print = print_adoption,
        .columns = COLUMNS(
            {"kind", "KIND", COLUMN_TEXT}, {"name", "NAME", COLUMN_TEXT}, {"path", "PATH", COLUMN_TEXT},
            {"client", "CLIENT", COLUMN_TEXT}, {"uid", "UID", COLUMN_NUMBER}, {"flags", "FLAGS", COLUMN_TEXT},
            {"action", "ACTION", COLUMN_TEXT}, {"detail", "DETAIL", COLUMN_TEXT}),
    })};
// clang-format on
