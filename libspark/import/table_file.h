/* A file of tables in any usual format, told by its content. */
#pragma once

#include "base/file.h"
#include "base/text.h"
#include "import/table.h"

struct table_file {
    const char *origin;           /* the path, or "standard input" */
    VECTOR(struct table) sheets;  /* at least one */
    struct buffer text;           /* the decoded file, if it is plain text */
    char encoding[ENCODING_SIZE]; /* as text_decode() gave it */
};

spark_status table_file_read(const struct input *input, const struct vocabulary *vocabulary,
                             struct table_file *file, struct error *error);
/*
 * Gives the sheet that has a header, and that header. Without one, gives the first sheet that has
 * rows, and NULL. Several sheets of records are refused, as nothing tells which is meant.
 */
spark_status table_file_choose(const struct table_file *file, const struct vocabulary *vocabulary,
                               const struct table **table, const struct table_row **header,
                               struct error *error);
/* Refuses a table that an unclosed quote cut short, or that has too many rows. */
spark_status table_file_check(const struct table_file *file, const struct table *table,
                              const struct table_row *header, struct error *error);
void table_file_free(struct table_file *file);

/* The formats. */
spark_status table_parse_delimited(const char *text, const struct vocabulary *vocabulary,
                                   struct table *table, struct error *error);
spark_status table_parse_html(const char *text, struct table *table, struct error *error);
spark_status table_parse_xlsx(const struct buffer *bytes, struct table_file *file,
                              struct error *error);
