/* The files of templates/, which a site can override but for the Perl, and strict substitution in
 * them. */
#pragma once

#include "base/vector.h"

struct template_value {
    const char *name;
    const char *text; /* already quoted for its place */
};

/* Appends the file of that name in `site_folder` if there is one, else the built-in template. */
spark_status template_load(const char *site_folder, const char *name, struct buffer *out,
                           struct error *error);
/*
 * Appends the text with each {{name}} replaced. `values` ends with an entry without a name. A name
 * that is not among them is refused, and `origin` then tells the reader which template.
 */
spark_status template_fill(const char *origin, const char *text,
                           const struct template_value *values, struct buffer *out,
                           struct error *error);
/* Loads and fills. */
spark_status template_render(const char *site_folder, const char *name,
                             const struct template_value *values, struct buffer *out,
                             struct error *error);
/* Appends the names of the scripts in that folder that override nothing. */
spark_status template_list_unused(const char *site_folder, strings *names, struct error *error);

/* A {{name}}, or the {{#name}} that opens a section, which {{/name}} closes. */
struct template_tag {
    char kind; /* '#', '/', or 0 for a value */
    char name[64];
    const char *start, *end;
    const struct template_tag *outer; /* the section that it is in, or NULL */
    size_t index, count;              /* of a section: which of its repeats is being filled */
};

/* What the names mean, for a template with sections. */
struct template_source {
    /* What is wrong with the tag, or NULL. It also gets those in sections that are not shown. */
    const char *(*check)(void *data, const struct template_tag *tag);
    /* How many times a section is shown. NULL if check() lets none pass. */
    size_t (*count)(void *data, const struct template_tag *tag);
    spark_status (*add)(void *data, const struct template_tag *tag, struct buffer *out,
                        struct error *error);
    void *data;
};

spark_status template_fill_from(const char *origin, const char *text,
                                const struct template_source *source, struct buffer *out,
                                struct error *error);
/* The section of this name that the tag is in, or NULL. */
const struct template_tag *template_section(const struct template_tag *tag, const char *name);
bool template_uses(const char *text, const char *name);
