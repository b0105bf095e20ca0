/* A site's template for the export rules of a server that sparklab does not know. */
#pragma once

#include "base/template.h"
#include "policy/shares.h"

/* sparklab-server(8) describes the template. A share that it cannot describe is SPARK_INVALID. */
spark_status export_template_fill(const char *text, const shares *list,

                                  struct buffer *out, struct error *error);
/* Refuses a template that is malformed, or that would write the same for different access. */
spark_status export_template_check(const char *text, struct error *error);
