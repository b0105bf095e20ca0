/* Reads the options that a public function was given. */
#pragma once

#include "base/vector.h"

/*
 * `allowed` lists names between spaces: "name" is a flag, "name=" takes one value, and "name*" any
 * number of them.
 */
MUST_USE spark_status options_check(const spark_option *options, const char *allowed,
                                    struct error *error);
/* NULL when the option was not given. */
const char *option_text(const spark_option *options, const char *name);
const char *option_or(const spark_option *options, const char *name, const char *fallback);
bool option_flag(const spark_option *options, const char *name);
/* Every value of a repeated option, each split at any of the separators. */
MUST_USE spark_status option_values(const spark_option *options, const char *name,
                                    const char *separators, strings *values, struct error *error);
/* Passes when the option is absent, or is one of the words in "first|second". */
MUST_USE spark_status option_check_choice(const spark_option *options, const char *name,
                                          const char *choices, struct error *error);
