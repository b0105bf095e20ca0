/* Reads the command line against the command table. */
#pragma once

#include "command.h"

struct invocation {
    const char *config_path;
    const spark_noun *noun;
    bool wants_help;
    bool wants_version;
    struct call call;
};

/* Prints what is wrong and gives SPARK_INVALID. With wants_help, noun and command may be NULL. */
spark_status parse_command_line(int argc, char **argv, struct invocation *invocation);
void invocation_free(struct invocation *invocation);
