/* The files of templates/, each of which a site can override, and strict substitution in them. */
#pragma once

#include "base/buffer.h"

struct template_value {
    const char *name;
    const char *text; /* already quoted for its place */
};

/* Appends the file of that name in `site_folder` if there is one, else the built-in template. */
MUST_USE spark_status template_load(const char *site_folder, const char *name, struct buffer *out,
                                    struct error *error);
/*
 * Appends the text with each {{name}} replaced. `values` ends with an entry without a name. A name
 * that is not among them is SPARK_INVALID, and `origin` then tells the reader which template.
 */
MUST_USE spark_status template_fill(const char *origin, const char *text,
                                    const struct template_value *values, struct buffer *out,
                                    struct error *error);
/* Loads and fills. */
MUST_USE spark_status template_render(const char *site_folder, const char *name,
                                      const struct template_value *values, struct buffer *out,
                                      struct error *error);
bool template_is_overridden(const char *site_folder, const char *name);
