#include "views.h"

static const struct view views[] = {
    {"adopt", print_adoption, run_adopt},
    {"apply", print_report, NULL},
    {"audit access", print_access, run_audit_access},
    {"audit anchor", print_anchor, NULL},
    {"audit verify", print_verification, NULL},
    {"bench", print_bench, run_bench},
    {"config get", print_setting, NULL},
    {"db backup", print_backup, NULL},
    {"db check", print_check, NULL},
    {"db restore", print_restore, NULL},
    {"doctor", print_doctor, NULL},
    {"init", NULL, run_init},
    {"node run", print_runs, NULL},
    {"plan", print_report, NULL},
    {"quota report", print_use, NULL},
    {"status", print_status, NULL},
    {"term show", print_term, NULL},
    {"user passwd", NULL, run_passwd},
    {"why", print_why, NULL},
    {0},
};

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
