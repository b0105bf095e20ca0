#include <unistd.h>

#include "views.h"

enum {
    PASSWORD_SIZE = 1024
};

static spark_status read_password(char *password)
{
    char again[PASSWORD_SIZE] = "";

    if (!isatty(STDIN_FILENO)) {
        if (!fgets(password, PASSWORD_SIZE, stdin))
            return usage_error("there is no password on standard input");
        password[strcspn(password, "\r\n")] = '\0';
        return SPARK_OK;
    }

    bool same = ask("New password: ", true, password, PASSWORD_SIZE) == 0 &&
                ask("The same again: ", true, again, sizeof(again)) == 0 &&
                strcmp(password, again) == 0;
    explicit_bzero(again, sizeof(again));
    return same ? SPARK_OK : usage_error("the passwords differ; nothing was changed");
}

spark_status run_passwd(struct call *call, char **answer)
{
    char password[PASSWORD_SIZE] = "";
    spark_status status = SPARK_OK;

    (void)setvbuf(stdin, NULL, _IONBF, 0); /* so that no copy stays in a buffer */
    if (call->operand_count == 1 && !has_option(call->options, "delete"))
        status = read_password(password);
    spark_set_input(call->lab, password, strlen(password));
    if (status == SPARK_OK)
        status = run_command(call, answer);
    explicit_bzero(password, sizeof(password));
    return status;
}
