/* Finds a command by its words, checks the call against its declaration, and runs it. */
#include "apply/apply.h"
#include "base/names.h"
#include "command/command.h"
#include "command/usage.h"
#include "policy/roles.h"
#include "store/events.h"

extern const struct spark_noun init_noun, config_noun, directory_noun, server_noun, node_noun,
    pool_noun, image_noun, user_noun, group_noun, export_noun, quota_noun, snapshot_noun, term_noun,
    deadline_noun, adopt_noun, keytab_noun, sync_noun, plan_noun, apply_noun, status_noun, top_noun,
    why_noun, audit_noun, doctor_noun, bench_noun, metrics_noun, inventory_noun, backup_noun,
    db_noun;

static const struct spark_noun *const nouns[] = {
    &init_noun,  &config_noun,   &directory_noun, &server_noun, &node_noun,  &pool_noun,
    &image_noun, &user_noun,     &group_noun,     &export_noun, &quota_noun, &snapshot_noun,
    &term_noun,  &deadline_noun, &adopt_noun,     &keytab_noun, &sync_noun,  &plan_noun,
    &apply_noun, &status_noun,   &top_noun,       &why_noun,    &audit_noun, &doctor_noun,
    &bench_noun, &metrics_noun,  &inventory_noun, &backup_noun, &db_noun,    NULL,
};

const spark_noun *const *spark_nouns(void)
{
    return nouns;
}

const spark_command *spark_find_command(const char *words)
{
    for (const spark_noun *const *noun = nouns; words && *noun; noun++) {
        const char *rest = after_prefix(words, (*noun)->name);
        for (const spark_command *command = (*noun)->commands; rest && command->run; command++)
            if (command->verb ? streq(after_prefix(rest, " "), command->verb) : !*rest)
                return command;
    }
    return NULL;
}

static void begin_call(spark_lab *lab)
{
    lab->error = (struct error){0};
    lab->interrupted = 0;
}

static spark_status admit(spark_lab *lab, const char *words, const spark_command *command,
                          const struct spark_request *request)
{
    const struct caller *caller = request->caller;

    if (!role_may_run(caller->role, command->who))
        return lab_fail(lab, NOT_ALLOWED, "an %s may not run `%s`", role_name(caller->role), words);
    TRY(usage_check(words, command, request, &lab->error));
    if (!role_may_name_files(caller->role) && usage_names_file(command, request, lab->input.bytes))
        return lab_fail(lab, NOT_ALLOWED,
                        "an %s may not name a file on the controller; give its content, as '-'",
                        role_name(caller->role));
    return SPARK_OK;
}

static spark_status run(spark_lab *lab, const char *words, const spark_command *command,
                        struct spark_request *request)
{
    bool is_change = command->kind >= SPARK_CHANGES;
    bool was_open = change_is_open(lab);

    TRY(admit(lab, words, command, request));
    if (!(command->flags & SPARK_NO_RECORDS))
        TRY(is_change ? change_prepare(lab) : lab_open(lab));
    if (is_change && !(command->flags & (SPARK_SLOW | SPARK_NO_RECORDS)))
        TRY(change_start(lab));

    spark_status status = command->run(lab, request);
    /* Earlier calls of the transaction are not this one's to undo. */
    TRY(status == SPARK_REFUSED && !was_open ? suspend_despite_refusal(lab, &request->effects)
                                             : status);
    return effects_add(&lab->effects, &request->effects, &lab->error);
}

static spark_status call(spark_lab *lab, const char *words, struct spark_request *request)
{
    const spark_command *command = spark_find_command(words);

    if (!command)
        return lab_fail(lab, BAD_USAGE, "unknown command '%.100s'", words ? words : "");
    if (command->flags & SPARK_ALONE)
        TRY(lab_refuse_open_change(lab));
    change_enter_call(lab, command->kind >= SPARK_CHANGES);

    spark_status status = reads_end(lab, run(lab, words, command, request));
    if (status != SPARK_OK)
        change_fail_call(lab);
    return status;
}

spark_status spark_call(spark_lab *lab, const char *command, const char *const *operands,
                        const spark_option *options, char **answer)
{
    struct spark_request request = {
        .caller = &lab->caller,
        .operands = operands ? operands : (const char *const[]){NULL},
        .options = options,
    };

    begin_call(lab);

    spark_status status = call(lab, command, &request);
    if (answer && request.answer)
        *answer = TAKE(request.answer);
    free(request.answer);
    effects_free(&request.effects);
    spark_set_input(lab, NULL, 0);
    return status;
}

spark_status spark_set_caller(spark_lab *lab, const char *name, spark_role role)
{
    begin_call(lab);
    TRY(lab_refuse_open_change(lab));
    if (is_blank(name) || !role_name(role))
        return lab_fail(lab, BAD_VALUE, "a caller needs a name and one role");
    TRY(check_text("caller", name, &lab->error));

    char *copy = strdup(name);
    if (!copy)
        return fail_memory(&lab->error);
    /* Nothing that the last caller asked for may pass as this one's. */
    spark_rollback(lab);
    free(lab->caller.name);
    lab->caller = (struct caller){copy, role};
    return SPARK_OK;
}

spark_status spark_begin(spark_lab *lab, const spark_option *options)
{
    const char *reason = option_or(options, "reason", "");

    begin_call(lab);
    TRY(usage_check_options(options, spark_commit_options(), NULL, &lab->error));
    TRY(check_text("reason", reason, &lab->error));
    free(lab->asked.reason);
    lab->asked = (struct commit_options){
        .reason = strdup(reason),
        .dry_run = option_flag(options, "dry-run"),
        .no_apply = option_flag(options, "no-apply"),
        .strict = option_flag(options, "strict"),
        .yes = option_flag(options, "yes"),
    };
    return lab->asked.reason ? SPARK_OK : fail_memory(&lab->error);
}

const spark_option_spec *spark_commit_options(void)
{
    static const struct spark_option_spec commit_options[] = {
        {"reason", "TEXT", "why, for the journal"},
        {"dry-run", NULL, "only show what would change"},
        {"no-apply", NULL, "only record it, and leave the hosts for the next apply or sync"},
        {"strict", NULL, "exit with 3 if a node is still pending"},
        {"yes", NULL, "do not ask before data is destroyed, or people's work is ended"},
        {0},
    };

    return commit_options;
}

spark_status spark_commit(spark_lab *lab, char **json)
{
    begin_call(lab);
    if (json)
        *json = NULL;
    if (role_may_commit(lab->caller.role))
        return commit_and_apply(lab, &lab->effects, json);
    spark_rollback(lab);
    return lab_fail(lab, NOT_ALLOWED, "an %s may change nothing", role_name(lab->caller.role));
}
