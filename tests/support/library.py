"""A C program that makes several calls of the library on one handle."""

import re

from .process import CHECKOUT, run
from .program import PROGRAM

SOURCE = r"""
#include <spark.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static spark_status call(spark_lab *lab, const char *verb, const char *name, char **json)
{
    if (!strcmp(verb, "add"))
        return spark_user_add(lab, (const char *const[]){name, NULL}, NULL);
    if (!strcmp(verb, "suspend"))
        return spark_user_suspend(lab, (const char *const[]){name, NULL}, NULL);
    if (!strcmp(verb, "show"))
        return spark_user_show(lab, name, NULL, json);
    if (!strcmp(verb, "get"))
        return spark_config_get(lab, name, NULL, json);
    if (!strcmp(verb, "plan"))
        return spark_plan(lab, NULL, NULL, json);
    if (!strcmp(verb, "commit"))
        return spark_commit(lab, json);
    if (strcmp(verb, "interrupt"))
        abort();
    spark_interrupt(lab);
    return SPARK_OK;
}

int main(int argc, char **argv)
{
    spark_lab *lab = spark_new(NULL);

    for (int i = 1; i < argc; i++) {
        char *json = NULL;
        const char *verb = strtok(argv[i], " ");
        printf("%d\n", call(lab, verb, strtok(NULL, " "), &json));
        free(json);
    }
    spark_free(lab);
    return 0;
}
"""


def compile_with_library(source, header_folder, folder):
    """Links it with the libspark.so beside the program under test."""
    build = PROGRAM.parent
    sanitizers = re.search(r"^SANITIZER_CFLAGS =(.*)", (build / "Makefile").read_text(), re.MULTILINE)[1]
    run(["cc", *sanitizers.split(), f"-I{header_folder}", "-o", folder / "caller", "-x", "c", "-",
         f"-L{build}/.libs", "-lspark", f"-Wl,-rpath,{build}/.libs"], input=source)
    return folder / "caller"


def build_caller(folder):
    """The program takes calls such as "add ada" and "commit", and prints the status of each."""
    return compile_with_library(SOURCE, CHECKOUT / "libspark", folder)
