/*
 * Adds a user to the lab, and prints what that changed.
 *
 *     cc -o onboard onboard.c $(pkg-config --cflags --libs libspark)
 *     sudo ./onboard ada ada.pub
 */
#include <spark.h>
#include <stdio.h>
#include <stdlib.h>

static void show_notice(void *data, spark_notice kind, const char *text)
{
    (void)fprintf(data, "%s: %s\n", kind == SPARK_WARNING ? "warning" : "note", text);
}

static spark_status onboard(spark_lab *lab, const char *login, const char *key_file, char **report)
{
    const spark_option how[] = {{"reason", "onboarded"}, {0}};
    const spark_option details[] = {{"ssh-key", key_file}, {"until", "+90d"}, {0}};
    const char *const logins[] = {login, NULL};
    spark_status status = spark_begin(lab, how);

    if (status == SPARK_OK)
        status = spark_user_add(lab, logins, details);
    return status == SPARK_OK ? spark_commit(lab, report) : status;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: onboard LOGIN PUBLIC-KEY-FILE\n", stderr);
        return SPARK_INVALID;
    }

    spark_lab *lab = spark_new(NULL);
    if (!lab) {
        (void)fputs("onboard: out of memory\n", stderr);
        return SPARK_FAILED;
    }
    spark_on_notice(lab, show_notice, stderr);

    char *report = NULL;
    spark_status status = onboard(lab, argv[1], argv[2], &report);
    if (status != SPARK_OK)
        (void)fprintf(stderr, "onboard: %s\n", spark_message(lab));
    if (report && puts(report) < 0)
        status = SPARK_FAILED;
    free(report);
    spark_free(lab);
    return (int)status;
}
