#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "output.h"
#include "terminal.h"

/* A table is for reading, so it has an end. Scripts get everything. */
static spark_status list_access(struct call *call, char **json)
{
    size_t count = 0;

    while (call->options[count].name)
        count++;

    spark_option *options = must_have(calloc(count + 2, sizeof(spark_option)));
    memcpy(options, call->options, count * sizeof(spark_option));
    if (call->format == FORMAT_TEXT && !has_option(options, "limit"))
        options[count] = (spark_option){"limit", "1000"};

    spark_status status = spark_audit_access(call->lab, options, json);
    free(options);
    return status;
}

/* To keep the table narrow, what a row lacks gives its column to what it has. */
static void print_access(const struct call *call, const json_t *rows)
{
    size_t index;
    json_t *row;

    json_array_foreach (rows, index, row) {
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

static void print_anchor(const struct call *call, const json_t *answer)
{
    (void)call;
    put_text(stdout, field_text(answer, "anchor"));
    put(stdout, "\n");
}

static void print_verdict(const struct call *call, const json_t *answer)
{
    const json_t *findings = json_object_get(answer, "findings");

    (void)call;
    if (json_array_size(findings)) {
        print_table(COLUMNS({"check", "CHECK", COLUMN_TEXT}, {"detail", "FINDING", COLUMN_TEXT}),
                    findings);
        return;
    }
    put(stdout, "%swhole%s: %lld journal entries, %lld facts, %lld events, %lld pruned; ",
        paint(stdout, GREEN), paint(stdout, PLAIN), field_integer(answer, "entries"),
        field_integer(answer, "facts"), field_integer(answer, "events"),
        field_integer(answer, "pruned"));
    put(stdout, field_integer(answer, "anchors") ? "it agrees with every anchor\n"
                                                 : "only --anchor would show a rebuilt chain\n");
}

static const struct option_spec filter_options[] = {
    {"user", "LOGIN", "about this person, under any login that they have had"},
    {"node", "NAME", "about this node"},
    {"export", "NAME", "about this export"},
    {"path", "PATH", "about this file or folder, as a node or the server has it"},
    {"since", "DATE", "from this time on, such as 2027-01-04 or -7d"},
    {"until", "DATE", "up to this time"},
    {0},
};

// clang-format off
const struct noun audit_noun = {"audit", "Who could, who did, who allowed it, and is the record whole", COMMANDS({
    .verb = "who",
    .summary = "List who could reach an export or a home, and why",
    .details = "This is what the records allowed, not what anyone did. Someone whose access was withdrawn\n"
               "stays in the list until the server has enforced that.",
    .example = "audit who --export imagenet --at 2027-03-03",
    .options = OPTIONS(
        {"export", "NAME", "this export"},
        {"home", "LOGIN", "this person's home"},
        {"path", "PATH", "the export or home that holds this path"},
        {"at", "TIME", "at this time, or at any time on this day (now)"},
        {"since", "DATE", "at any time from this one on"},
        {"until", "DATE", "at any time up to this one"}),
    .query = spark_audit_who,
    .columns = COLUMNS(
        {"login", "LOGIN", COLUMN_TEXT}, {"uid", "UID", COLUMN_NUMBER}, {"mode", "MODE", COLUMN_TEXT},
        {"status", "STATUS", COLUMN_TEXT}, {"since", "SINCE", COLUMN_TEXT},
        {"withdrawn", "WITHDRAWN", COLUMN_TEXT}, {"enforced", "ENFORCED", COLUMN_TEXT},
        {"via", "VIA", COLUMN_TEXT}),
}, {
    .verb = "access",
    .summary = "List what hosts have witnessed: logins, sudo, mounts and file access",
    .details = "Rows with the action gap are periods in which something may have gone unrecorded.",
    .example = "audit access --export imagenet --user ada --since -7d",
    .options = filter_options,
    .more_options = OPTIONS(
        {"action", "ACTION", "such as login, login-refused, sudo, read, write or gap"},
        {"limit", "N|all", "only the last N events (1000 in a table; else all)"}),
    .query_call = list_access,
    .print = print_access,
    .columns = COLUMNS(
        {"time", "TIME", COLUMN_TEXT}, {"source", "SOURCE", COLUMN_TEXT}, {"login", "LOGIN", COLUMN_TEXT},
        {"node", "NODE", COLUMN_TEXT}, {"client", "FROM", COLUMN_TEXT}, {"action", "ACTION", COLUMN_TEXT},
        {"path", "PATH", COLUMN_TEXT}, {"detail", "DETAIL", COLUMN_TEXT}),
}, {
    .verb = "log",
    .summary = "List the journal: who changed what, when and why",
    .example = "audit log --user ada --since 2027-01-04",
    .options = filter_options,
    .more_options = OPTIONS(
        {"action", "ACTION", "such as user.add, or user for all of its kind"},
        {"subject", "NAME", "with exactly this subject, such as a group or a setting"},
        {"actor", "LOGIN", "by this person"},
        {"limit", "N", "only the last N"}),
    .query = spark_audit_log,
    .columns = COLUMNS(
        {"seq", "SEQ", COLUMN_NUMBER}, {"time", "TIME", COLUMN_TEXT}, {"actor", "ACTOR", COLUMN_TEXT},
        {"action", "ACTION", COLUMN_TEXT}, {"subject", "SUBJECT", COLUMN_TEXT},
        {"detail", "DETAIL", COLUMN_TEXT}, {"reason", "REASON", COLUMN_TEXT}),
}, {
    .verb = "show",
    .operands = "SEQ",
    .summary = "Show the whole change that a journal entry is part of, with its facts before and after",
    .example = "audit show 412",
    .query_one = spark_audit_show,
}, {
    .verb = "collect",
    .operands = "[HOSTS]",
    .summary = "Gather new events from the hosts, and prune those past retention",
    .details = "It asks nothing and may run from a timer. The exit status is 3 if a host could not be\n"
               "read to the present; the next run goes on where this one stopped.",
    .example = "audit collect",
    .query_one = spark_audit_collect,
    .columns = COLUMNS(
        {"host", "HOST", COLUMN_TEXT}, {"result", "RESULT", COLUMN_TEXT},
        {"events", "EVENTS", COLUMN_NUMBER}, {"gaps", "GAPS", COLUMN_NUMBER},
        {"detail", "DETAIL", COLUMN_TEXT}),
}, {
    .verb = "anchor",
    .summary = "Print the heads of the chains, to keep where this machine cannot write",
    .example = "audit anchor",
    .query = spark_audit_anchor,
    .print = print_anchor,
}, {
    .verb = "verify",
    .summary = "Check that no entry, fact or event was changed, removed or reordered",
    .example = "audit verify --anchor anchors.txt",
    .options = OPTIONS(
        {"anchor", "FILE", "also check against every anchor in this file"},
        {"accept", "SEQ,...", "these prunings were meant, though they go beyond an anchor's retention"},
        {"quick", NULL, "do not check the events' indexes"}),
    .query = spark_audit_verify,
    .print = print_verdict,
}, {
    .verb = "report",
    .summary = "Write one self-contained page for an access review",
    .example = "audit report --html review.html --since 2027-01-04",
    .options = OPTIONS(
        {"html", "FILE", "the page to write"},
        {"since", "DATE", "the start of the period (90 days before its end)"},
        {"until", "DATE", "its end (now)"}),
    .query = spark_audit_report,
})};
// clang-format on
