/* Holds a call's operands and options against what its command declares. */
#pragma once

#include "store/request.h"

spark_status usage_check(const char *words, const spark_command *command,
                         const struct spark_request *request, struct error *error);
/* Either list may be NULL. */
spark_status usage_check_options(const spark_option *options, const spark_option_spec *specs,
                                 const spark_option_spec *more_specs, struct error *error);
/* Whether a FILE or DIR is given. "-" is none if the caller has given the bytes for it. */
bool usage_names_file(const spark_command *command, const struct spark_request *request,
                      bool has_input);
