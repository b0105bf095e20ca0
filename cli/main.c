/* sparklab: reads the command line, calls libspark, and shows its answer. */
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "complete.h"
#include "help.h"
#include "output.h"
#include "parse.h"
#include "report.h"
#include "terminal.h"

static spark_status make_change(struct call *call)
{
    const struct command *command = call->command;
    const char *const *operands = call->operands;

    if (command->change)
        return command->change(call->lab, call->options);
    if (command->change_one)
        return command->change_one(call->lab, operands[0], call->options);
    if (command->change_two)
        return command->change_two(call->lab, operands[0], operands[1], call->options);
    if (command->change_many)
        return command->change_many(call->lab, operands, call->options);
    if (command->change_one_many)
        return command->change_one_many(call->lab, operands[0], operands + 1, call->options);
    return command->change_call(call);
}

static spark_status call_library(struct call *call, char **json)
{
    const struct command *command = call->command;

    if (command->query)
        return command->query(call->lab, call->options, json);
    if (command->query_one)
        return command->query_one(call->lab, call->operands[0], call->options, json);
    if (command->query_text)
        return command->query_text(call->lab, call->options, json);
    if (command->query_text_one)
        return command->query_text_one(call->lab, call->operands[0], call->options, json);
    if (command->query_call)
        return command->query_call(call, json);

    spark_status status = spark_begin(call->lab, call->change_options);
    if (status == SPARK_OK)
        status = make_change(call);
    return status == SPARK_OK ? spark_commit(call->lab, json) : status;
}

static void show_answer(const struct call *call, const char *json)
{
    const struct command *command = call->command;
    json_auto_t *answer = must_have(json_loads(json, 0, NULL));

    if (call->format == FORMAT_JSON)
        print_json(answer);
    else if (call->format == FORMAT_CSV)
        print_csv(command->columns, answer);
    else if (command->columns && json_is_array(answer) && !json_array_size(answer) &&
             isatty(STDOUT_FILENO))
        put(stderr, "nothing to list\n");
    else if (command->print)
        command->print(call, answer);
    else if (command_is_change(command))
        print_report(call, answer);
    else if (command->columns)
        print_table(command->columns, answer);
    else
        print_fields(answer);
}

static spark_status run(struct invocation *invocation)
{
    struct call *call = &invocation->call;
    char *json = NULL;

    call->lab = must_have(spark_new(invocation->config_path));
    terminal_attach(call->lab);

    spark_status status = call_library(call, &json);
    clear_progress();
    if (json && command_gives_text(call->command))
        put(stdout, "%s", json);
    else if (json)
        show_answer(call, json);
    /* A command that fails without the library has said why already. */
    if (status != SPARK_OK && *spark_message(call->lab) &&
        !(status == SPARK_MISMATCH && call->command->answers_no_quietly))
        print_error(spark_message(call->lab));
    free(json);
    spark_free(call->lab);
    return status;
}

static spark_status dispatch(struct invocation *invocation)
{
    if (invocation->wants_version) {
        put(stdout, "sparklab %s\n", spark_version());
        return SPARK_OK;
    }
    if (!invocation->wants_help && invocation->call.command)
        return run(invocation);
    print_help(invocation->wants_help ? stdout : stderr, invocation->noun,
               invocation->call.command);
    return invocation->wants_help ? SPARK_OK : SPARK_INVALID;
}

int main(int argc, char **argv)
{
    struct invocation invocation = {0};

    /* All text is UTF-8 whatever the locale, and tables need to know its width. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");

    if (argc > 1 && is(argv[1], "__complete")) {
        print_completions(argv + 2);
        return 0;
    }

    spark_status status = parse_command_line(argc, argv, &invocation);
    if (status == SPARK_OK)
        status = dispatch(&invocation);
    invocation_free(&invocation);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        put(stderr, "sparklab: cannot write the output: %s\n", strerror(errno));
        status = status == SPARK_OK ? SPARK_FAILED : status;
    }
    return (int)status;
}
