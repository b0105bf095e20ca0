/* Help, made from the command table. */
#pragma once

#include <stdio.h>

#include "command.h"

/* For a command, for a noun, or with neither for the whole program. */
void print_help(FILE *stream, const spark_noun *noun, const spark_command *command);
