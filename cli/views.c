#include "views.h"

#define FOLDING(...) (&(const struct folding){__VA_ARGS__})

const struct folding journal_folding = {
    .by = NAMES("time", "actor", "action", "reason"),
    .keeps_last = true,
};

// clang-format off
static const struct view views[] = {
    {"adopt", print_adoption, run_adopt,
     .folding = FOLDING(.by = NAMES("kind", "action"), .then_by = NAMES("detail", "flags", "name"))},
    {"apply", .print = print_report},
    {"audit access", print_access, run_audit_access,
     .folding = FOLDING(.by = NAMES("action", "source"), .then_by = NAMES("login", "path", "detail"))},
    {"audit anchor", .print = print_anchor},
    {"audit collect",
     .folding = FOLDING(.by = NAMES("result"), .then_by = NAMES("detail"),
                        .summed = NAMES("events", "gaps"))},
    {"audit log", print_history, .folding = &journal_folding},
    {"audit show", .print = print_transaction},
    {"audit verify", .print = print_verification},
    {"audit who", print_who,
     .folding = FOLDING(.by = NAMES("status", "mode"), .then_by = NAMES("through", "withdrawn"))},
    {"backup restore", .print = print_recovery},
    {"bench", print_bench, .run = run_bench},
    {"config get", .print = print_setting},
    {"config list", .print = print_settings},
    {"db backup", .print = print_backup},
    {"db check", .print = print_check},
    {"db restore", .print = print_restore},
    {"directory conflicts",
     .folding = FOLDING(.by = NAMES("kind", "accepted"), .then_by = NAMES("detail"))},
    {"doctor", .print = print_doctor},
    {"export list",
     .folding = FOLDING(.by = NAMES("kind", "server"), .then_by = NAMES("quota_bytes"),
                        .hidden = NAMES("path", "grants"))},
    {"group list",
     .folding = FOLDING(.by = NAMES("term"), .then_by = NAMES("pools", "quota_bytes"),
                        .hidden = NAMES("ldap", "members"))},
    {"group members",
     .folding = FOLDING(.by = NAMES("role", "state"), .then_by = NAMES("sources", "until"),
                        .hidden = NAMES("uid", "name"))},
    {"init", .run = run_init},
    {"keytab list", .folding = FOLDING(.by = NAMES("state"), .hidden = NAMES("principal"))},
    {"node free", .print = print_top},
    {"node list",
     .folding = FOLDING(.by = NAMES("state", "pending"), .then_by = NAMES("pools", "until", "owners"),
                        .hidden = NAMES("address", "storage_address"))},
    {"node reimage", .tells_as_it_goes = true},
    {"node replace", .tells_as_it_goes = true},
    {"node run", .print = print_runs},
    {"plan", .print = print_report},
    {"quota report", .print = print_use},
    {"snapshot list", .print = print_snapshots},
    {"snapshot restore", .print = print_restored},
    {"snapshot take",
     .folding = FOLDING(.by = NAMES("kind", "server", "new"), .hidden = NAMES("time", "id"))},
    {"status", .print = print_status},
    {"term show", .print = print_term},
    {"top", print_top, .run = run_top},
    {"user list", print_users,
     .folding = FOLDING(.by = NAMES("state", "next_step"), .then_by = NAMES("groups", "until", "quota_bytes", "due"),
                        .hidden = NAMES("uid", "name", "fingerprints"))},
    {"user passwd", .run = run_passwd},
    {"why", .print = print_why},
    {0},
};
// clang-format on

const struct view *find_view(const char *words)
{
    const struct view *view = views;

    while (view->words && !is(view->words, words))
        view++;
    return view;
}

spark_status run_command(struct call *call, char **answer)
{
    if (!command_is_change(call->command))
        return spark_call(call->lab, call->words, call->operands, call->options, answer);

    spark_status status = spark_begin(call->lab, call->change_options);
    if (status == SPARK_OK)
        status = spark_call(call->lab, call->words, call->operands, call->options, NULL);
    return status == SPARK_OK ? spark_commit(call->lab, answer) : status;
}
