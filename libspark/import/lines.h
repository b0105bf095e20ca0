/* Text read line by line, with errors that say where. */
#pragma once

#include "base/error.h"

/* The line is trimmed, not blank, and the visitor's to change. */
typedef spark_status (*line_visitor)(char *text, size_t line, void *data, struct error *error);

MUST_USE spark_status lines_visit(const char *origin, const char *text, line_visitor visitor,
                                  void *data, struct error *error);
/* Puts "origin:line: " before the message of a status that is not SPARK_OK. */
MUST_USE spark_status at_line(spark_status status, const char *origin, size_t line,
                              struct error *error);
