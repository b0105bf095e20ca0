/* Reads the options that a command was given. */
#pragma once

#include "base/vector.h"

/* NULL when the option was not given. */
const char *option_text(const spark_option *options, const char *name);
const char *option_or(const spark_option *options, const char *name, const char *fallback);
bool option_flag(const spark_option *options, const char *name);
/* Every value of a repeated option, each split at any of the separators. */
spark_status option_values(const spark_option *options, const char *name, const char *separators,
                           strings *values, struct error *error);
/* Refuses any option beside `chosen` but the others, a list ended by NULL. */
spark_status options_only(const spark_option *options, const char *chosen,
                          const char *const *others, struct error *error);
